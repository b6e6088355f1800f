"""The user's jobs of the last days, from the scheduler and from our records."""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FINAL, Ref, Report, by_number
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.services.jobs.sending import adopt
from cluster_tui.services.jobs.store import Record
from cluster_tui.services.jobs.tracking import Tracking, belongs, indexed, without_strays

DAYS = 7


class History(NamedTuple):
    reports: list[Report]
    unanswered: list[Record]
    """Submissions of which it is not known whether they became jobs."""
    notices: list[str]


class Chronicler:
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
        queue = await session.tracker.queued(session.run, session.user, ())
        if self._accounts is None:
            self._asked_at = time.monotonic()
            try:
                self._accounts = await session.tracker.history(session.run, session.user, since)
                self._notices = []
            except SchedulerError as error:
                self._accounts, self._notices = [], [f"finished jobs: {error}"]
        listed = [*self._accounts, *queue]
        unanswered = [each for each in session.store.since(since) if not each.id]
        unanswered = [each for each in unanswered if not adopt(session, each, listed)]
        records = {each.number: each for each in session.store.since(since) if each.id}
        known = {report.number for report in listed}
        found = {
            report.id: report
            for number, each in records.items()
            for report in tracking.expected(each, known=number in known)
        }
        found |= {r.id: r for each in records.values() for r in each.outcomes}
        found |= {r.id: r for r in tracking.last_seen()}
        found |= {r.id: r for r in indexed(self._accounts, records) if r.state in FINAL}
        for report in indexed(queue, records):
            fuller = found.get(report.id)
            if not (fuller and fuller.state is report.state and fuller.cpu_seconds is not None):
                found[report.id] = report
        found |= {r.id: r for r in await self._just_gone(found.values(), records)}
        jobs = {
            n: without_strays(own, records.get(n)) for n, own in by_number(found.values()).items()
        }
        for number, own in jobs.items():
            if number in records and belongs(own[0], records[number]):
                tracking.keep(records[number], own)
        reports = [report for own in jobs.values() for report in own]
        return History(reports, unanswered, [*self._notices, *session.store.notices])

    async def _just_gone(
        self, reports: Iterable[Report], records: Mapping[str, Record]
    ) -> list[Report]:
        """Recent jobs that are in neither list may only be on their way to the accounts."""
        lately = self._tracking.session.now - HOUR
        unknown = {r.number for r in reports if r.state is JobState.UNKNOWN} - self._given_up
        numbers = [n for n in unknown if n in records and records[n].time > lately]
        if not numbers:
            return []
        found = await self._tracking.look(
            [Ref(n, array=bool(records[n].tasks), exact=True) for n in numbers]
        )
        self._given_up |= {report.number for report in found if report.state is JobState.UNKNOWN}
        return found
