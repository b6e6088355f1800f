"""How a command is attached to a job, and the shells that outlive their terminal."""

from typing import NamedTuple

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.units import MINUTE

KEPT_NAME = "kept-shell"
"""The name of such a job ends in this, so that it is known on any machine."""
NEARLY_OVER = 10 * MINUTE
FIELDS = (
    *("name", "walltime", "nodes", "tasks", "cores", "memory", "gpus", "exclusive", "partition"),
    *("account", "qos", "constraint", "hosts", "reservation", "directory", "extra"),
)
"""The other fields of a request are for batch jobs only."""


class Attachment(NamedTuple):
    shell: str
    """This is the user's shell."""
    command: tuple[str, ...] = ()
    """It runs in place of the shell."""
    has_terminal: bool = True
    x11: bool = False
    is_helper: bool = False
    """The command only serves us, so it counts in no figure of the job."""

    @property
    def program(self) -> tuple[str, ...]:
        return self.command or (self.shell,)


def is_kept_shell(job: Job) -> bool:
    return job.name.endswith(KEPT_NAME)


def time_left_in_shell(job: Job, now: float) -> float | None:
    """Returns None unless the job is a kept shell that runs and has a time limit."""
    if not (is_kept_shell(job) and job.state is JobState.RUNNING and job.time_limit):
        return None
    return max(0, job.time_limit - (job.time_used(now) or 0))
