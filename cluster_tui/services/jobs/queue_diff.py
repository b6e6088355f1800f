"""Noticing that one of the user's jobs has started or ended, from the polls that run anyway."""

from collections.abc import Iterable
from typing import NamedTuple

from cluster_tui.model.job import ACTIVE, ON_NODES, Job, JobState
from cluster_tui.model.job_ids import number_of


class Changes(NamedTuple):
    started: list[Job]
    ended: list[str]
    """These jobs and arrays have left the queue. How they ended is still to be asked."""


class QueueDiff:
    def __init__(self) -> None:
        self._started: dict[str, bool] = {}
        """Says for each active job or array, by its number, whether it has started."""
        self._ids: dict[str, str] = {}
        self._expected: dict[str, float] = {}
        self._first = True

    def expect(self, job_id: str, now: float) -> None:
        """Notes a job that was just submitted, since it may be over before any poll sees it."""
        self._expected[job_id] = now

    def see(self, jobs: Iterable[Job], user: str, taken_at: float) -> Changes:
        """Compares a job list with the one before, and returns the changes to the user's jobs."""
        for job_id in [id for id, time in self._expected.items() if time < taken_at]:
            del self._expected[job_id]
            number = number_of(job_id)
            self._started.setdefault(number, False)
            self._ids.setdefault(number, job_id)
        before, self._started = self._started, {}
        started = []
        for job in jobs:
            if job.user == user and job.state in ACTIVE:
                number = number_of(job.array_id or job.id)
                had_started = self._started.get(number) or before.get(number, False)
                if job.state is JobState.RUNNING and not (had_started or self._first):
                    started.append(job)
                self._started[number] = had_started or job.state in ON_NODES
                if job.array_id or number not in self._ids:
                    self._ids[number] = job.array_id or job.id
        self._first = False
        return Changes(started, [self._ids.pop(number) for number in before.keys() - self._started])
