"""How much of each limited resource a job has or asks for."""

from typing import NamedTuple

from cluster_tui.model import limits
from cluster_tui.model.job import Job
from cluster_tui.model.limits import Limit, Measure
from cluster_tui.planning.spans import FOREVER

ENDLESS = FOREVER // 2**22
"""A job without a time limit has this walltime."""
TIMED = (Measure.JOB_TIME, Measure.RUNNING_TIME, Measure.BUDGET)


class Amounts(NamedTuple):
    """The totals of one job, or of one task of an array."""

    nodes: int
    cores: int
    memory: int | None
    gpus: int
    gpu_type: str
    walltime: int
    licences: tuple[tuple[str, int], ...] = ()
    most_nodes: int = 0
    """The scheduler may spread the job over this many nodes, if that is more than `nodes`."""
    billing: int = 0
    generic: tuple[tuple[str, int], ...] = ()
    submitted: int = 1
    """Counts the tasks that are submitted together."""

    @classmethod
    def of(cls, job: Job) -> "Amounts":
        gpu_type = job.gpu_types[0] if len(job.gpu_types) == 1 else ""
        walltime = job.time_limit or ENDLESS
        nodes = job.node_count or 1
        most_nodes = job.cores if job.wait and not job.stuck else 0  # the list has the minimum
        more = job.licences, most_nodes, job.billing, job.generic
        return cls(nodes, job.cores, job.memory, job.gpus, gpu_type, walltime, *more)

    def of_resource(self, resource: str) -> int | None:
        """Returns None for a resource that we do not count, such as energy."""
        if resource.startswith(limits.GENERIC):
            return dict(self.generic).get(resource, 0)
        match resource.partition(":"):
            case limits.GPUS, _, gpu_type:
                return self.gpus if gpu_type in ("", self.gpu_type) else 0
            case limits.LICENCE, _, name:
                return dict(self.licences).get(name, 0)
            case limits.JOBS, _, _:
                return 1
            case limits.SUBMITTED, _, _:
                return self.submitted
            case (
                limits.CORES | limits.MEMORY | limits.NODES | limits.WALLTIME | limits.BILLING,
                _,
                _,
            ):
                amount: int | None = getattr(self, resource)
                return amount
        return None

    def against(self, limit: Limit) -> int | None:
        """Returns what the job holds against the limit, in its measure."""
        if not limit.is_countable or (amount := self.of_resource(limit.resource)) is None:
            return None
        if limit.measure is Measure.NODE:
            return amount // max(self.nodes, self.most_nodes)
        return amount * self.walltime if limit.measure in TIMED else amount


def is_counted(limit: Limit) -> bool:
    return Amounts(1, 1, 1, 1, "", 1).against(limit) is not None
