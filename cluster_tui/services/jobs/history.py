"""The user's jobs of the last days, from the scheduler and from our records."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cluster_tui.efficiency.period import USUAL_DAYS
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref, cluster_of
from cluster_tui.model.tasks import by_number
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.model.user_queries import JobHistory, QueuedJobs
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.jobs import finding, senders
from cluster_tui.services.jobs.merging import indexed
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.statuses import StatusReader


class History(NamedTuple):
    tasks: list[Job]
    unanswered: list[Record]
    """These submissions may or may not have become jobs."""
    notices: list[str]
    reruns: dict[str, str]
    """Maps the number of each resubmitted job to the id of its last rerun."""


def history_queries(cluster: Cluster) -> tuple[QueuedJobs, JobHistory]:
    """Returns the queries for the history.

    The period starts at a full hour, so that a view which is opened again asks the same.
    """
    since = int(cluster.now() - USUAL_DAYS * DAY) // HOUR * HOUR
    return QueuedJobs(cluster.user), JobHistory(cluster.user, since)


class HistoryReader:
    def __init__(self, statuses: StatusReader) -> None:
        self._statuses = statuses
        self._given_up: set[str] = set()

    async def read(self, queued: list[Job], accounted: list[Job], since: int) -> History:
        """Merges the answers to `history_queries` with each other and with our records."""
        statuses, session = self._statuses, self._statuses.session
        unanswered = []
        for record in reversed(session.store.unanswered()):
            if record.time < since or senders.runs_here(record):
                continue
            if not record.closed:
                search = await finding.adopt_among(session, record, accounted + queued)
                if search.found:
                    continue
            unanswered.append(record)
        records = {record.number: record for record in session.store.since(since) if record.id}
        queue = by_number(indexed(queued, records.values(), session.tracker))
        accounting = by_number(indexed(accounted, records.values(), session.tracker))
        jobs: dict[str, Job] = {}
        to_merge = {*queue, *records, *by_number(statuses.outcomes_seen())}
        for number in accounting.keys() - to_merge:
            jobs |= {job.id: job for job in accounting[number] if job.has_ended}
        for number in to_merge:
            known, submitted = statuses.merge(
                number, records.get(number), accounting.get(number, []), queue.get(number, [])
            )
            for job in submitted.values():
                jobs[job.id] = job.after_the_queue(JobState.UNKNOWN)
            jobs |= known
        for job in await self._look_up_unlisted(jobs.values(), records):
            if job.id in jobs:
                jobs[job.id] = job
        notices = list(session.store.notices)
        return History(list(jobs.values()), unanswered, notices, _reruns(records))

    async def _look_up_unlisted(
        self, jobs: Iterable[Job], records: Mapping[str, Record]
    ) -> list[Job]:
        """A job in neither list may be on its way to accounting, or on another cluster."""
        lately = self._statuses.session.now - HOUR
        unknown = {job.number for job in jobs if job.state is JobState.UNKNOWN and not job.end}
        unknown -= self._given_up
        refs = [
            Ref(number, array=bool(records.get(number) and records[number].tasks), exact=True)
            for number in unknown
            if number not in records or records[number].time > lately or cluster_of(number)
        ]
        looked_up = await self._statuses.look(refs, tolerant=True) if refs else []
        self._given_up |= {job.number for job in looked_up if job.state is JobState.UNKNOWN}
        return looked_up


def _reruns(records: Mapping[str, Record]) -> dict[str, str]:
    """Finds the last rerun of each job. The records must be in order, the oldest first."""
    in_turn = sorted(records.values(), key=lambda record: record.turn)
    last = {record.family: record for record in in_turn if not record.part}
    return {
        number: later.id
        for number, record in records.items()
        if (later := last.get(record.family)) and later.batch != record.batch
    }
