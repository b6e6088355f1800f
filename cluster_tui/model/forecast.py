"""What a forecast is made from, and what it says."""

from typing import NamedTuple

from cluster_tui.model.job import Job
from cluster_tui.model.units import DAY

LONGEST_LIMIT = 30 * DAY
"""A job without a time limit counts as having this one."""


class QueuedJob(NamedTuple):
    """A job as a forecast sees it: past, present or only planned."""

    id: str
    submit: float
    """From then on it was ready to start."""
    size: int
    """It counts GPUs in a pool of GPUs, and else cores."""
    limit: float
    user: str = ""
    queue: str = ""
    pool: str = ""
    """Only the jobs of one pool compete with each other."""
    start: float | None = None
    end: float | None = None
    """A job with an end and no start was withdrawn then."""
    is_recorded: bool = True
    """A trace may lack a job's wait. That job is forecast, and then left out."""

    @classmethod
    def of(cls, job: Job) -> "QueuedJob":
        start = None if job.wait else job.start
        submit = job.eligible or job.submit or start or 0
        return cls(
            job.id,
            min(submit, start or submit),
            job.gpus or job.cores or 1,
            job.time_limit or LONGEST_LIMIT,
            job.user,
            job.qos,
            pool_of(next(iter(job.partitions), ""), job.gpus),
            start,
            None if job.active else job.end,
        )


def pool_of(partition: str, gpus: int) -> str:
    return f"{partition} GPUs" if gpus else partition


class Range(NamedTuple):
    """One, five and nine jobs in ten start by these: waits in seconds, or else moments."""

    p10: int
    p50: int
    p90: int


class Likely(NamedTuple):
    """Holds a forecast of a start, or why there is none."""

    starts: Range | None = None
    remark: str = ""
    typical_waits: tuple[float | None, ...] = ()
    """Has the median wait of past jobs for each stretch of the week, from Monday at 00:00."""


class Score(NamedTuple):
    """Says how forecasts have fared. Each was made from what was known at the submission."""

    jobs: int = 0
    error: float = 0
    """It is the mean of |ln((p50 + 60) / (wait + 60))|."""
    within_double: float = 0
    """This share of the errors is within a factor of 2."""
    within: tuple[float, float, float] = (0, 0, 0)
    """These shares of the jobs started within p10, p50 and p90."""
