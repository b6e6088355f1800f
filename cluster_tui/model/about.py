"""What a scheduler reports about itself, and what it can do besides listing nodes and jobs."""

from enum import Enum
from typing import NamedTuple

from cluster_tui.model.limits import PriorityWeights
from cluster_tui.model.node import DefaultMemory, GpuDefaults


class About(NamedTuple):
    name: str = ""
    version: str = ""
    hidden: frozenset[str] | None = None
    """The names of the lists in which users see only their own records; None if it is unknown."""
    product: str = ""
    """The member of a family of schedulers, such as Torque or OpenPBS."""
    default_memory: DefaultMemory | None = None
    array_size: int | None = None
    """The index of an array's task must be below this."""
    enforced: frozenset[str] = frozenset()
    """Names what is known to be checked of a job: `associations`, `qos` or `limits`."""
    rewrites_jobs: bool = False
    """A plugin of the site can change any job as it is submitted."""
    max_memory_per_core: int = 0
    """A job that asks for more than this is given more cores."""
    adds_whole_tasks: bool = False
    """Those cores are rounded down to whole tasks, unless the job names its tasks on a node."""
    admits_subaccounts: bool = False
    """A partition that is for an account is for those below it too."""
    gpu_defaults: GpuDefaults | None = None
    priority: PriorityWeights | None = None
    """This is None where jobs go in the order of their submission, or that is not known."""
    preemption: str = ""
    """A job may preempt others by its `qos`, or by the tier of its `partition`."""
    preempt_mode: str = ""
    preempt_exempt: int = 0
    """A job is not preempted before it has run for so many seconds, unless its QOS says so."""
    max_memory_per_node: int = 0
    sample_interval: int = 0
    """The memory of a job is measured every so many seconds. It is 0 if that is not known."""
    hides_usage: bool = False
    """Users are not shown the limits of their accounts."""


class Capability(Enum):
    """Each value is the subject of the message "... is not possible on this scheduler"."""

    PLAN = "planning"
    SUBMIT = "submitting"
    LIMITS = "showing limits"
    FOLLOW = "following or changing jobs"
    SHELL = "starting a shell"
    ENTER = "entering a running job"


ALL_CAPABILITIES = frozenset(Capability)
