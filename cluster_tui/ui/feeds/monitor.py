"""The user's jobs on one cluster: the session for them, and messages when they start or end."""

import asyncio
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.shells import NEARLY_OVER, time_left_in_shell
from cluster_tui.model.units import format_duration
from cluster_tui.render.jobs.outcomes import ending_words
from cluster_tui.services.jobs.queue_diff import QueueDiff
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window

if TYPE_CHECKING:  # they load pydantic, which a user who only looks never needs
    from cluster_tui.services.jobs.session import JobSession
    from cluster_tui.services.jobs.statuses import StatusReader

_MOST_ANNOUNCED = 3  # more jobs than this share one message
_SECOND_POLL_DELAY = 6  # seconds


class JobMonitor:
    def __init__(self, feed: Feed, window: Window, *, prefix: bool) -> None:
        """Starts each message with the cluster's name if `prefix` is set."""
        self.feed = feed
        self.on_change: Callable[[], None] = lambda: None
        """This is called whenever we learn that one of the jobs has changed."""
        self._window = window
        self._prefix = prefix
        self._queue_diff = QueueDiff()
        self._seen_at: float | None = None
        self._ended: list[Ref] = []
        self._cancelled: set[str] = set()
        self._warned: set[str] = set()
        self._session: JobSession | None = None
        self._statuses: StatusReader | None = None
        self._past_runs: list[Job] | None = None
        self._opening = asyncio.Lock()

    async def session(self) -> "JobSession":
        async with self._opening:
            if self._session is None:
                session_class = await asyncio.to_thread(_session_class)
                self._session = await session_class.open(self.feed.cluster)
        return self._session

    async def statuses(self) -> "StatusReader":
        session = await self.session()
        from cluster_tui.services.jobs.finding import find_unanswered
        from cluster_tui.services.jobs.statuses import StatusReader

        self._statuses = self._statuses or StatusReader(session)
        await find_unanswered(session)
        return self._statuses

    async def past_runs(self) -> list[Job]:
        """Returns the jobs that advice learns from. They are fetched again once a job has ended."""
        session = await self.session()
        from cluster_tui.services.use.advising import runs_to_learn_from

        if self._past_runs is None:
            self._past_runs = await runs_to_learn_from(session)
        return self._past_runs

    def changed(self, submitted: tuple[str, ...] = ()) -> None:
        """Notes that we have submitted or changed jobs ourselves, and polls early."""
        for job_id in submitted:
            self._queue_diff.expect(job_id, self.feed.cluster.now())
        self.on_change()
        delay = self.feed.cluster.refresh()
        if submitted:  # the first poll comes before the scheduler has considered the job
            asyncio.get_running_loop().call_later(
                delay + _SECOND_POLL_DELAY, self.feed.cluster.refresh
            )

    def skip_announcing(self, cancelled: Iterable[str]) -> None:
        """Suppresses the message at the end of jobs that the user has seen being cancelled."""
        self._cancelled.update(cancelled)

    def announce_changes(self) -> None:
        """Compares a new job list with the last one, and announces what started or ended."""
        cluster, snapshot = self.feed.cluster, self.feed.index.snapshot
        taken_at = snapshot.reading(JOBS).taken_at
        followed = Capability.FOLLOW in cluster.capabilities
        if not followed or taken_at is None or taken_at == self._seen_at:
            return
        self._seen_at = taken_at
        self._warn_of_shells()
        started, ended = self._queue_diff.see(snapshot.jobs, cluster.user, taken_at)
        if started:
            self.on_change()
        if len(started) > _MOST_ANNOUNCED:
            self._notify(f"{len(started)} of your jobs have started")
        else:
            for job in started:
                self._notify(f"{job.short_id} {job.name} has started")
        if ended:
            self._past_runs = None
        if ended and not self._ended:
            self._window.start(self._look_up_endings())
        self._ended += (Ref.of(job_id, exact=True) for job_id in ended)

    def _warn_of_shells(self) -> None:
        cluster = self.feed.cluster
        user, now = cluster.user, cluster.now()
        for job in self.feed.index.snapshot.jobs:
            left = time_left_in_shell(job, now) if job.user == user else None
            if left is not None and left <= NEARLY_OVER and job.id not in self._warned:
                self._warned.add(job.id)
                self._notify(f"Your shell {job.id} ends in {format_duration(left)}", bad=True)

    async def _look_up_endings(self) -> None:
        """Asks in one query how the jobs ended, and asks again while accounting lags."""
        pacer = self.feed.cluster.pacer()
        while refs := list(self._ended):
            try:
                statuses = await self.statuses()
                tasks_by_ref = await statuses.look_each(refs)
            except ClusterTuiError as error:
                self._notify(f"A job of yours has left the queue; how is not known: {error}")
                tasks_by_ref = {ref: [] for ref in refs}
            known = {ref: jobs for ref, jobs in tasks_by_ref.items() if all(map(_is_known, jobs))}
            self._ended = [ref for ref in self._ended if ref not in known]
            self._announce_endings([jobs for jobs in known.values() if _have_ended(jobs)])
            if known:
                self.on_change()
            self._window.work_done()
            if self._ended:
                await pacer.pause()

    def _announce_endings(self, endings: list[list[Job]]) -> None:
        def failed(tasks: list[Job]) -> bool:
            return any(task.state in FAILURES for task in tasks)

        def was_cancelled(tasks: list[Job]) -> bool:
            return not failed(tasks) and any(task.state is JobState.CANCELLED for task in tasks)

        endings = [jobs for jobs in endings if any(job.id not in self._cancelled for job in jobs)]
        if len(endings) > _MOST_ANNOUNCED:
            failures = sum(map(failed, endings))
            cancelled = sum(map(was_cancelled, endings))
            words = f"{len(endings)} of your jobs have ended"
            words += f", {failures} failed" if failures else ""
            words += f", {cancelled} cancelled" if cancelled else ""
            words += "; see My jobs"
            self._notify(words, bad=bool(failures))
        else:
            for tasks in endings:
                self._notify(ending_words(tasks), bad=failed(tasks))

    def _notify(self, words: str, *, bad: bool = False) -> None:
        if self._prefix:
            words = f"{self.feed.index.snapshot.name}: {words}"
        self._window.show_message(words, "error" if bad else "information")


def _session_class() -> "type[JobSession]":
    """Imports `JobSession`. Call it in a thread: loading pydantic takes a quarter of a second."""
    from cluster_tui.services.jobs.session import JobSession

    return JobSession


def _have_ended(tasks: list[Job]) -> bool:
    return bool(tasks) and not any(task.active for task in tasks)


def _is_known(job: Job) -> bool:
    return job.state not in (JobState.ENDED, JobState.COMPLETING)
