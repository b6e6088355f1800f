"""The core-hours and GPU-hours that finished jobs have held, and how many of them they used."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from cluster_tui.model.job import Job
from cluster_tui.model.units import HOUR
from cluster_tui.model.usage import Grouping


@dataclass(slots=True)
class Hours:
    held: float = 0
    measured: float = 0
    """These are the held hours of the jobs whose use is known."""
    used: float = 0

    @property
    def idle(self) -> float | None:
        return max(0, self.measured - self.used) if self.measured else None

    @property
    def share(self) -> float | None:
        return self.used / self.measured if self.measured else None


@dataclass(slots=True)
class Totals:
    name: str
    jobs: int
    cores: Hours
    gpus: Hours
    active: int = 0

    @classmethod
    def of(cls, jobs: Iterable[Job], name: str = "") -> "Totals":
        """A job that is still active counts as a job, but has no hours yet."""
        count, active, cores, gpus = 0, 0, Hours(), Hours()
        for job in jobs:
            count += job.tasks
            active += job.tasks if job.active else 0
            if not (job.start and job.end) or job.active:
                continue
            hours, use = job.seconds_run / HOUR, job.use
            cores.held += job.cores * hours
            gpus.held += job.gpus * hours
            if use and use.cpu_seconds is not None and not use.is_cpu_partial:
                cores.measured += job.cores * hours
                cores.used += use.cpu_seconds / HOUR
            for gpu in use.gpus if use else ():
                if gpu.load is not None:
                    gpus.measured += hours
                    gpus.used += gpu.load * hours
        return cls(name, count, cores, gpus, active)

    @classmethod
    def of_rows(cls, rows: Sequence["Totals"]) -> "Totals":
        cores, gpus = _added([row.cores for row in rows]), _added([row.gpus for row in rows])
        return cls("", sum(row.jobs for row in rows), cores, gpus)


def _added(parts: Sequence[Hours]) -> Hours:
    return Hours(*map(sum, zip(*map(astuple, parts), strict=True)))


def totals_by(jobs: Iterable[Job], by: Grouping) -> list[Totals]:
    groups = defaultdict(list)
    for job in jobs:
        groups[getattr(job, by.value)].append(job)
    return [Totals.of(members, name) for name, members in groups.items()]
