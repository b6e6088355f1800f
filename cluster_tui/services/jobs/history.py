"""The user's jobs of the last days, from the scheduler and from our records."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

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

DAYS = 7


class History(NamedTuple):
    reports: list[Job]
    unanswered: list[Record]
    """Submissions of which it is not known whether they became jobs."""
    notices: list[str]
    reruns: dict[str, str]
    """The id of the last resubmission, by the number of the job."""


def history_queries(cluster: Cluster) -> tuple[QueuedJobs, JobHistory]:
    """The period starts at a full hour, so that a view which is opened again asks the same."""
    since = int(cluster.now() - DAYS * DAY) // HOUR * HOUR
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
            if (
                record.closed
                or not (await finding.adopt_among(session, record, accounted + queued)).found
            ):
                unanswered.append(record)
        records = {each.number: each for each in session.store.since(since) if each.id}
        queue, accounts = (
            by_number(indexed(reports, records.values(), session.tracker))
            for reports in (queued, accounted)
        )
        found: dict[str, Job] = {}
        for number in {*queue, *accounts, *records, *by_number(statuses.outcomes_seen())}:
            told = accounts.get(number, []), queue.get(number, [])
            known, submitted = statuses.merge(number, records.get(number), *told)
            gone = (
                r._replace(state=JobState.UNKNOWN, wait=None, label="") for r in submitted.values()
            )
            found |= {report.id: report for report in gone} | known
        found |= {r.id: r for r in await self._just_gone(found.values(), records) if r.id in found}
        notices = list(session.store.notices)
        return History(list(found.values()), unanswered, notices, _reruns(records))

    async def _just_gone(self, reports: Iterable[Job], records: Mapping[str, Record]) -> list[Job]:
        """A job in neither list may be on its way to the accounts, or on another cluster."""
        lately = self._statuses.session.now - HOUR
        unknown = {r.number for r in reports if r.state is JobState.UNKNOWN} - self._given_up
        refs = [
            Ref(number, array=bool(records.get(number) and records[number].tasks), exact=True)
            for number in unknown
            if number not in records or records[number].time > lately or cluster_of(number)
        ]
        found = await self._statuses.look(refs, tolerant=True) if refs else []
        self._given_up |= {report.number for report in found if report.state is JobState.UNKNOWN}
        return found


def _reruns(records: Mapping[str, Record]) -> dict[str, str]:
    """The records are oldest first."""
    in_turn = sorted(records.values(), key=lambda record: record.turn)
    last = {record.family: record for record in in_turn if not record.part}
    return {
        number: later.id
        for number, record in records.items()
        if (later := last.get(record.family)) and later.batch != record.batch
    }
