"""Asking how jobs ended, for as long as there is hope of an answer."""

from collections.abc import Collection, Mapping

from cluster_tui.model import clock
from cluster_tui.model.errors import LoginError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.tasks import by_number
from cluster_tui.model.user_queries import AccountedJobs
from cluster_tui.services.jobs.merging import SAME_SUBMISSION, first_submitted
from cluster_tui.services.jobs.outages import is_outage, is_permanent
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.session import JobSession

# A failure that does not read as an outage is given up on after both of these.
_GIVE_UP_SECONDS = 15
_GIVE_UP_TRIES = 3


class Accounting:
    def __init__(self, session: JobSession) -> None:
        self.give_up_cause = ""
        """Says why the last query was given up on, if it was."""
        self._session = session
        self._failed_at: list[float] = []

    async def ask(
        self, numbers: Collection[str], records: Mapping[str, Record]
    ) -> dict[str, list[Job]] | None:
        """Returns the tasks of each job number, or None if accounting cannot be asked."""
        session = self._session
        if not numbers:
            return {}
        times = [records[number].time - SAME_SUBMISSION for number in numbers if number in records]
        since = min(times) if len(times) == len(numbers) else None
        try:
            jobs = await session.cluster.ask(AccountedJobs(session.user, tuple(numbers), since))
        except SchedulerError as error:
            if isinstance(error, LoginError) or not self._is_hopeless(error):
                raise
            self.give_up_cause = str(error)
            return None
        self.give_up_cause, self._failed_at = "", []
        if jobs is None:
            return None
        tasks_by_number = by_number(jobs)
        for task in (job for job in jobs if job.array_id and job.raw_id != job.number):
            # Slurm gives each task a number of its own too, which another job may have had.
            if (task.submit or 0) > (
                first_submitted(tasks_by_number.get(task.raw_id, ())) or -1
            ) + 1:
                tasks_by_number[task.raw_id] = [task]
        return tasks_by_number

    def _is_hopeless(self, error: SchedulerError) -> bool:
        if is_permanent(error):
            return True
        if is_outage(error):
            return False
        self._failed_at.append(clock.monotonic())
        has_lasted = self._failed_at[-1] - self._failed_at[0] >= _GIVE_UP_SECONDS
        return has_lasted and len(self._failed_at) >= _GIVE_UP_TRIES
