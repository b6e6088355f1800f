"""What a scheduler reports about itself, and what it can do besides listing nodes and jobs."""

from enum import Enum
from typing import NamedTuple

from cluster_tui.model.node import DefaultMemory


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


class Capability(Enum):
    """Each value is the subject of the message "... is not possible on this scheduler"."""

    PLAN = "planning"
    SUBMIT = "submitting"
    FOLLOW = "following or changing jobs"


ALL_CAPABILITIES = frozenset(Capability)
