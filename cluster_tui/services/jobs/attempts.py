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
    record: Record | None
    """The record of the job that was named."""
    attempts: dict[Ref, list[Job]]
    """The job that was named, and then its reruns, in their order."""

    @property
    def first(self) -> list[Job]:
        return next(iter(self.attempts.values()))

    @property
    def last(self) -> list[Job]:
        """The last attempt at each task; but one that is active is never left out."""
        found: list[Job] = []
        for reports in self.attempts.values():
            tasks = {report.task for report in reports}
            found = [each for each in found if each.active or each.task not in tasks] + reports
        return sorted(found, key=lambda report: report.task or 0)


class Attempts:
    """It remembers which attempts are over, so that a poll asks only about the others."""

    def __init__(self, statuses: StatusReader, *, follows_reruns: bool = True) -> None:
        self._statuses = statuses
        self._follows_reruns = follows_reruns
        self._over: dict[Ref, list[Job]] = {}

    async def of(
        self, refs: Sequence[Ref], *, thorough: bool = False, tolerant: bool = False
    ) -> dict[Ref, Lineage]:
        """By the resolved ids. The options are those of `Tracking.look_each`."""
        statuses, store = self._statuses, self._statuses.session.store
        lineages: dict[Ref, Lineage] = {}
        reruns: dict[Ref, list[Ref]] = {}
        for ref, reports in (await self._look(refs, thorough, tolerant)).items():
            record = statuses.record_of(reports[0])
            lineages[ref], tasks = Lineage(record, {ref: reports}), {each.task for each in reports}
            later = store.reruns(record) if record and self._follows_reruns else ()
            reruns[ref] = list(filter(None, (in_rerun(rerun, tasks) for rerun in later)))
        found = await self._look(
            [each for own in reruns.values() for each in own], thorough, tolerant
        )
        for ref, own in reruns.items():
            lineage = lineages[ref]
            for rerun in own:  # unless its id has gone to another job since
                record = statuses.record_of(found[rerun][0])
                if record and lineage.record and record.family == lineage.record.family:
                    lineage.attempts[rerun] = found[rerun]
        return lineages

    async def last(self, refs: Sequence[Ref], *, thorough: bool = False) -> list[Job]:
        lineages = (await self.of(refs, thorough=thorough)).values()
        return list({report.id: report for each in lineages for report in each.last}.values())

    async def _look(
        self, refs: Sequence[Ref], thorough: bool, tolerant: bool
    ) -> dict[Ref, list[Job]]:
        statuses = self._statuses
        asked = [ref for ref in refs if not set(statuses.resolved([ref])) <= self._over.keys()]
        found = {}
        if asked:
            found = await statuses.look_each(asked, thorough=thorough, tolerant=tolerant)
        self._over |= {r: own for r, own in found.items() if all(e.state in FINAL for e in own)}
        return {ref: found.get(ref) or self._over[ref] for ref in statuses.resolved(refs)}
