"""The user's jobs of the last days, from the scheduler and from our records."""

from typing import NamedTuple

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.report import FINAL, Report, by_number
from cluster_tui.model.units import DAY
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

    def forget(self) -> None:
        """The accounts are asked once, and again only after this."""
        self._accounts = None

    async def read(self) -> History:
        tracking, session = self._tracking, self._tracking.session
        since = session.now - DAYS * DAY
        queue = await session.tracker.queued(session.run, session.user, ())
        if self._accounts is None:
            try:
                self._accounts = await session.tracker.history(session.run, session.user, since)
                self._notices = []
            except SchedulerError as error:
                self._accounts, self._notices = [], [f"finished jobs: {error}"]
        listed = [*self._accounts, *queue]
        unanswered = [each for each in session.store.since(since) if not each.id]
        unanswered = [each for each in unanswered if not adopt(session, each, listed)]
        records = {each.number: each for each in session.store.since(since) if each.id}
        found = {r.id: r for each in records.values() for r in tracking.expected(each)}
        found |= {r.id: r for each in records.values() for r in each.outcomes}
        found |= {r.id: r for r in tracking.last_seen()}
        found |= {r.id: r for r in indexed(self._accounts, records) if r.state in FINAL}
        for report in indexed(queue, records):
            fuller = found.get(report.id)
            if not (fuller and fuller.state is report.state and fuller.cpu_seconds is not None):
                found[report.id] = report
        jobs = {
            n: without_strays(own, records.get(n)) for n, own in by_number(found.values()).items()
        }
        for number, own in jobs.items():
            if number in records and belongs(own[0], records[number]):
                tracking.keep(records[number], own)
        reports = [report for own in jobs.values() for report in own]
        return History(reports, unanswered, [*self._notices, *session.store.notices])
