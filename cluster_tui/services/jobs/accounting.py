"""Asking how jobs ended, for as long as there is hope of an answer."""

from collections.abc import Collection, Mapping

from cluster_tui.model import clock
from cluster_tui.model.errors import LoginError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.tasks import by_number
from cluster_tui.model.user_queries import AccountedJobs
from cluster_tui.services.jobs.merging import SAME_SUBMISSION, first_submitted
from cluster_tui.services.jobs.outages import is_for_good, is_outage
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.session import JobSession

_PATIENCE, _TRIES = 15, 3  # seconds and tries, for a failure that does not read as an outage


class Accounting:
    def __init__(self, session: JobSession) -> None:
        self.closed_by = ""
        """Why the last question was given up on, if it was."""
        self._session = session
        self._failed_at: list[float] = []

    async def ask(
        self, numbers: Collection[str], records: Mapping[str, Record]
    ) -> dict[str, list[Job]] | None:
        """The reports by their job's number. None if there is no accounting that may be asked."""
        session = self._session
        if not numbers:
            return {}
        times = [records[number].time - SAME_SUBMISSION for number in numbers if number in records]
        since = min(times) if len(times) == len(numbers) else None
        try:
            reports = await session.cluster.ask(AccountedJobs(session.user, tuple(numbers), since))
        except SchedulerError as error:
            if isinstance(error, LoginError) or not self._is_hopeless(error):
                raise
            self.closed_by = str(error)
            return None
        self.closed_by, self._failed_at = "", []
        if reports is None:
            return None
        found = by_number(reports)
        for task in (each for each in reports if each.array_id and each.raw_id != each.number):
            # Slurm gives each task a number of its own too, which another job may have had.
            if (task.submit or 0) > (first_submitted(found.get(task.raw_id, ())) or -1) + 1:
                found[task.raw_id] = [task]
        return found

    def _is_hopeless(self, error: SchedulerError) -> bool:
        if is_for_good(error):
            return True
        if is_outage(error):
            return False
        self._failed_at.append(clock.monotonic())
        has_lasted = self._failed_at[-1] - self._failed_at[0] >= _PATIENCE
        return has_lasted and len(self._failed_at) >= _TRIES
