"""A job's id stands for its reruns too: the attempts at each of its tasks."""

from collections.abc import Sequence
from dataclasses import dataclass

from cluster_tui.model.job import FINAL, Job
from cluster_tui.model.job_ids import Ref
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.targets import in_rerun


@dataclass
class Lineage:
    """A job together with its reruns."""

    record: Record | None
    """This is the record of the job that was named."""
    attempts: dict[Ref, list[Job]]
    """Holds the tasks of the job that was named, and then those of each rerun in order."""

    @property
    def first(self) -> list[Job]:
        return next(iter(self.attempts.values()))

    @property
    def last(self) -> list[Job]:
        """Returns the last attempt at each task, and any earlier attempt that is still active."""
        latest: list[Job] = []
        for jobs in self.attempts.values():
            tasks = {job.task for job in jobs}
            latest = [
                earlier for earlier in latest if earlier.active or earlier.task not in tasks
            ] + jobs
        return sorted(latest, key=lambda job: job.task or 0)


class Attempts:
    """Looks up jobs with their reruns. Attempts that are over are not asked about again."""

    def __init__(self, statuses: StatusReader, *, follows_reruns: bool = True) -> None:
        self._statuses = statuses
        self._follows_reruns = follows_reruns
        self._over: dict[Ref, list[Job]] = {}

    async def of(
        self, refs: Sequence[Ref], *, thorough: bool = False, tolerant: bool = False
    ) -> dict[Ref, Lineage]:
        """Returns the lineage of each resolved id. The options are as for `look_each`."""
        statuses, store = self._statuses, self._statuses.session.store
        lineages: dict[Ref, Lineage] = {}
        reruns: dict[Ref, list[Ref]] = {}
        for ref, jobs in (await self._look(refs, thorough, tolerant)).items():
            record = statuses.record_of(jobs[0])
            lineages[ref] = Lineage(record, {ref: jobs})
            tasks = {job.task for job in jobs}
            later = store.reruns(record) if record and self._follows_reruns else ()
            reruns[ref] = list(filter(None, (in_rerun(rerun, tasks) for rerun in later)))
        all_reruns = [rerun for rerun_refs in reruns.values() for rerun in rerun_refs]
        tasks_by_rerun = await self._look(all_reruns, thorough, tolerant)
        for ref, rerun_refs in reruns.items():
            lineage = lineages[ref]
            for rerun in rerun_refs:
                record = statuses.record_of(tasks_by_rerun[rerun][0])
                # The rerun's id may have gone to another job since.
                if record and lineage.record and record.family == lineage.record.family:
                    lineage.attempts[rerun] = tasks_by_rerun[rerun]
        return lineages

    async def last(self, refs: Sequence[Ref], *, thorough: bool = False) -> list[Job]:
        lineages = (await self.of(refs, thorough=thorough)).values()
        return list({job.id: job for lineage in lineages for job in lineage.last}.values())

    async def _look(
        self, refs: Sequence[Ref], thorough: bool, tolerant: bool
    ) -> dict[Ref, list[Job]]:
        statuses = self._statuses
        asked = [ref for ref in refs if not set(statuses.resolved([ref])) <= self._over.keys()]
        tasks_by_ref = {}
        if asked:
            tasks_by_ref = await statuses.look_each(asked, thorough=thorough, tolerant=tolerant)
        for ref, tasks in tasks_by_ref.items():
            if all(task.state in FINAL for task in tasks):
                self._over[ref] = tasks
        return {ref: tasks_by_ref.get(ref) or self._over[ref] for ref in statuses.resolved(refs)}
