"""The user's jobs of the last days, from the scheduler and from our records."""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Ref, Report, by_number, cluster_of
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.services.jobs import finding, senders
from cluster_tui.services.jobs.merging import indexed
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.tracking import Tracking

DAYS = 7


class History(NamedTuple):
    reports: list[Report]
    unanswered: list[Record]
    """Submissions of which it is not known whether they became jobs."""
    notices: list[str]
    reruns: dict[str, str]
    """The id of the last resubmission, by the number of the job."""


class HistoryReader:
    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking
        self._accounts: list[Report] | None = None
        self._notices: list[str] = []
        self._asked_at = 0.0
        self._given_up: set[str] = set()

    def forget(self) -> bool:
        """The accounts are asked once, and again only after this; but not in quick succession."""
        interval = self._tracking.session.collector.source.settings.interval
        if is_due := time.monotonic() - self._asked_at >= interval:
            self._accounts = None
        return is_due

    async def read(self) -> History:
        tracking, session = self._tracking, self._tracking.session
        since = session.now - DAYS * DAY
        queued = await session.tracker.queued(session.run, session.user, ())
        accounted = await self._accounted(since)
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
        found: dict[str, Report] = {}
        for number in {*queue, *accounts, *records, *by_number(tracking.outcomes_seen())}:
            told = accounts.get(number, []), queue.get(number, [])
            known, submitted = tracking.merge(number, records.get(number), *told)
            gone = (r._replace(state=JobState.UNKNOWN, wait=None) for r in submitted.values())
            found |= {report.id: report for report in gone} | known
        found |= {r.id: r for r in await self._just_gone(found.values(), records) if r.id in found}
        notices = [*self._notices, *session.store.notices]
        return History(list(found.values()), unanswered, notices, _reruns(records))

    async def _accounted(self, since: int) -> list[Report]:
        session = self._tracking.session
        if (accounts := self._accounts) is None:
            self._asked_at = time.monotonic()
            try:
                accounts = await session.tracker.history(session.run, session.user, since)
                self._notices = []
            except SchedulerError as error:
                accounts, self._notices = [], [f"finished jobs: {error}"]
            self._accounts = accounts
        return accounts

    async def _just_gone(
        self, reports: Iterable[Report], records: Mapping[str, Record]
    ) -> list[Report]:
        """A job in neither list may be on its way to the accounts, or on another cluster."""
        lately = self._tracking.session.now - HOUR
        unknown = {r.number for r in reports if r.state is JobState.UNKNOWN} - self._given_up
        refs = [
            Ref(number, array=bool(records.get(number) and records[number].tasks), exact=True)
            for number in unknown
            if number not in records or records[number].time > lately or cluster_of(number)
        ]
        found = await self._tracking.look(refs, tolerant=True) if refs else []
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
