"""The demo's hardware, and the kinds of job that its users submit."""

from typing import NamedTuple

from cluster_tui.model.node import NodeState, Partition, Rule
from cluster_tui.model.units import DAY, HOUR, MINUTE

USER = "demo"
"""This user's jobs count as "mine"."""


class Family(NamedTuple):
    """The nodes of a family have the same hardware and partition."""

    prefix: str
    numbers: range
    partition: str
    cores: int
    gigabytes: int
    features: tuple[str, ...]
    gpus: int = 0
    gpu_type: str = ""

    @property
    def names(self) -> list[str]:
        digits = max(2, len(str(self.numbers[-1])))
        return [f"{self.prefix}{number:0{digits}}" for number in self.numbers]


class JobKind(NamedTuple):
    """Describes jobs that one user submits. Memory, cores and GPUs are per node."""

    name: str
    user: str
    family: Family
    nodes: tuple[int, ...]
    cores: tuple[int, ...]
    gigabytes_per_core: int
    limits: tuple[int, ...]
    gpus: int = 0
    busy: float = 1.0
    """Each allocated core adds this much load."""
    tasks: int = 1
    """An array has more than one task."""
    exit_code: int = 0
    qos: str = ""


PARTITIONS = (
    Partition("batch", default=True, time_limit=2 * DAY),
    Partition("gpu", time_limit=DAY),
    Partition(
        "bigmem",
        time_limit=3 * DAY,
        access="accounts genomics, astro",
        restricted=True,
        rules=(Rule("account", ("genomics", "astro")),),
    ),
    Partition("debug", time_limit=30 * MINUTE, max_nodes=2),
)
CPU = Family("cpu", range(1, 29), "batch", 24, 96, ("intel", "avx2", "ib"))
MPI = Family("mpi", range(1, 13), "batch", 64, 256, ("amd", "avx512", "ib"))
A100 = Family("gpu", range(1, 10), "gpu", 32, 256, ("amd", "nvlink", "ib", "vram40"), 4, "a100")
H100 = Family("gpu", range(10, 14), "gpu", 48, 768, ("intel", "nvlink", "ib", "vram80"), 8, "h100")
FAT = Family("fat", range(1, 3), "bigmem", 128, 2048, ("amd", "avx512"))
DEBUG = Family("dbg", range(1, 6), "debug", 16, 64, ("intel", "avx2"))
FAMILIES = (CPU, MPI, A100, H100, FAT, DEBUG)
OUT_OF_SERVICE = {
    "cpu11": (NodeState.DRAINED, "bad DIMM"),
    "cpu22": (NodeState.DOWN, "power supply"),
    "gpu09": (NodeState.DRAINED, "GPU 2 fell off the bus"),
}
ACCOUNTS = {
    "maya": "astro",
    "ingrid": "astro",
    "tomas": "genomics",
    "akira": "genomics",
    "noor": "ml",
    "lucas": "ml",
    "wei": "climate",
    "sofia": "chem",
    USER: "chem",
}


def _hours(*hours: int) -> tuple[int, ...]:
    return tuple(hour * HOUR for hour in hours)


_SHORT = (2 * MINUTE, 5 * MINUTE)
BACKGROUND = (
    JobKind("nbody", "maya", CPU, (2, 3, 5), (24,), 2, _hours(8, 12, 24), busy=0.97),
    JobKind("lensing", "ingrid", CPU, (1,), (6, 8, 12), 3, _hours(6, 12, 20), busy=0.8),
    JobKind("align", "tomas", CPU, (1,), (4,), 4, _hours(6, 8), busy=0.7, tasks=12),
    JobKind("relax", USER, CPU, (1,), (8, 16), 2, _hours(8, 12), busy=0.95),
    JobKind("variants", "akira", CPU, (1,), (6,), 16, _hours(10), busy=0.5),
    JobKind("basis-scan", "sofia", CPU, (1,), (4, 8), 2, _hours(6, 16), busy=2.2),
    JobKind("ocean", "wei", MPI, (3, 4, 5), (64,), 2, _hours(12, 24, 48)),
    JobKind("md-equil", "sofia", MPI, (1,), (16, 32, 48), 2, _hours(8, 24), busy=0.9),
    JobKind("mhd", "maya", MPI, (1, 2), (40, 64), 3, _hours(10, 18), busy=0.85),
    JobKind("finetune", "noor", A100, (1,), (8, 12), 8, _hours(8, 20), gpus=2, busy=0.6),
    JobKind("fold", "akira", A100, (1,), (6,), 8, _hours(6, 10), gpus=1, busy=0.5),
    JobKind("ml-potential", USER, A100, (1,), (8,), 4, _hours(12), gpus=1, busy=0.75),
    JobKind("diffusion", "lucas", A100, (2, 3), (24,), 8, _hours(12, 24), gpus=4, busy=0.5),
    JobKind("pretrain", "lucas", H100, (2,), (48,), 12, _hours(16, 24), gpus=8, busy=0.6),
    JobKind("ablation", "noor", H100, (1,), (12,), 12, _hours(8, 12), gpus=3, busy=0.7),
    JobKind("assembly", "tomas", FAT, (1,), (32, 48), 16, _hours(24, 48), busy=0.6),
    JobKind("halo-finder", "ingrid", FAT, (1,), (64, 96), 12, _hours(12, 36), busy=0.9),
)
"""Each family always has a few of these long jobs waiting."""
FOREGROUND = (
    JobKind("test", USER, DEBUG, (1,), (2, 4), 2, _SHORT),
    JobKind("compile", "wei", DEBUG, (1,), (8,), 1, _SHORT, busy=0.8),
    JobKind("mpi-check", "maya", DEBUG, (2,), (8,), 1, _SHORT),
    JobKind("plot", "ingrid", CPU, (1,), (1, 2, 4), 2, _SHORT, busy=0.9),
    JobKind("qc", "tomas", CPU, (1,), (4, 8), 2, _SHORT, busy=0.6),
    JobKind("eval", "noor", A100, (1,), (4,), 4, _SHORT, gpus=1, busy=0.5),
)
"""These quick jobs slip into the gaps, so that something moves while one watches."""
