"""What a job uses: in all, and from one moment to the next."""

from collections.abc import Mapping
from typing import NamedTuple


class GpuUse(NamedTuple):
    node: str
    number: int
    """This is the GPU's index on its node."""
    load: float | None
    """From 0 to 1."""
    memory: int | None
    memory_total: int | None = None


class Use(NamedTuple):
    """Measures how much of its resources a job has used. Amounts are for all of its nodes."""

    cpu_seconds: float | None = None
    peak_memory: int | None = None
    is_cpu_partial: bool = False
    """Some time may be missing, such as that of the child processes of a job that was killed."""
    is_memory_partial: bool = False
    """The true peak may be higher, as for a job so short that it was hardly sampled."""
    is_virtual: bool = False
    """The memory is address space, of which less may have been in use."""
    processes: int = 1
    """Its widest step had so many tasks."""
    has_unseen_nodes: bool = False
    """No step ran on some of its nodes, so whatever ran there is uncounted."""
    suspended: int = 0
    """The job was suspended for so many seconds."""
    gpu_peak: float | None = None
    """The highest loads of its tasks, added up. One busy moment makes it 1, so it is no mean."""
    gpus: tuple[GpuUse, ...] = ()
    """Each has its mean load and its peak memory."""
    cores_busy: float | None = None
    memory: int | None = None
    """These two are how a running job is doing now."""


class StepSample(NamedTuple):
    """One part of a running job, as the scheduler last measured it."""

    id: str
    start: int
    cpu_seconds: float | None
    memory: int | None
    peak_memory: int | None = None
    nodes: tuple[str, ...] = ()


class UseSample(NamedTuple):
    at: float
    steps: tuple[StepSample, ...]
    lag: int = 1
    """The processor times can be so many seconds behind."""
    is_virtual: bool = False


LiveAnswer = Mapping[str, UseSample | str]
"""Maps the id of each job to its sample, or to the cause why there is none."""


class NodeSample(NamedTuple):
    """What a job's processes and GPUs are doing on one node, as seen from inside the job."""

    node: str
    at: float
    """This is on a clock of the node's own."""
    cpu_seconds: float
    memory: int
    gpus: tuple[GpuUse, ...] = ()
    gpu_cause: str = ""
    """Says why a GPU, or one of its figures, is missing."""


class Step(NamedTuple):
    id: str
    name: str
    state: str
    exit_code: int | None
    seconds: int | None
    nodes: str
    cpu_seconds: float | None
    peak_memory: int | None


class Details(NamedTuple):
    """Holds what a scheduler reports only when it is asked about that one job."""

    directory: str = ""
    script: str = ""
    submit_line: str = ""
    cancelled_by: str = ""
    steps: tuple[Step, ...] = ()
