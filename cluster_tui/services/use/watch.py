"""Gathering the report on one job: once for its facts, and again and again while it runs."""

import re
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress

from cluster_tui.efficiency.report import Report
from cluster_tui.efficiency.sweep import Sweep
from cluster_tui.model import clock
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.model.text import clean
from cluster_tui.model.units import MIB
from cluster_tui.model.use import LiveAnswer
from cluster_tui.model.user_queries import JobDetails, LiveUse, RunningJob
from cluster_tui.services.jobs.logs import Log, task_to_show
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.use import advising

_TAIL = 2**16
_MOST_CAUSES = 5
_FIRST_PAUSE, _PAUSE = 2, 5  # seconds between two looks at the nodes
_BETWEEN_LISTINGS = 120  # seconds; a job may start a step every second
_ROOM_FOR_A_STEP = 50 * MIB
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_ERROR = re.compile(
    r"error|exception|fatal|failed (to|with)|killed|abort|fault|not found|no such|denied|cannot",
    re.IGNORECASE,
)
_ECHO = re.compile(r"srun: |slurmstepd.*\*\*\* ")  # these only repeat that the job has failed


class JobWatch:
    def __init__(self, statuses: StatusReader) -> None:
        self.report = Report()
        self._statuses, self._session = statuses, statuses.session
        self._logs: list[Log] = []
        self._steps: set[str] | None = None
        self._next_listing = 0.0

    async def read_facts(self, tasks: Sequence[Job]) -> None:
        """Reads what does not change while the tasks stay in their states."""
        job, report = task_to_show(tasks), self.report
        await self._read_details(job)
        self._logs = [Log(self._statuses, job)]
        await self._look_at_logs()
        first = self._logs[0]
        report.is_log_guessed = first.is_guess
        report.output = "" if first.is_guess and not first.window.modified else first.path
        if report.output and not self._logs[0].joined:
            self._logs.append(self._logs[0].other_stream())
            await self._look_at_logs()
            report.errors = self._logs[1].path
        causes = Sweep.of(tasks, self._session.now).by_cause.values()
        for task in [failed[0] for failed in causes][:_MOST_CAUSES]:
            with suppress(ClusterTuiError):
                log = self._logs[-1] if task is job else Log(self._statuses, task, error=True)
                await log.last(_TAIL)
                report.error_lines[task.id] = last_error_line(log.whole_lines)

    async def _read_details(self, job: Job) -> None:
        with suppress(ClusterTuiError):
            self.report.details = await self._session.cluster.ask(JobDetails(job))
        if record := self._statuses.record_of(job):
            details = self.report.details
            self.report.details = details._replace(
                directory=details.directory or clean(record.working_directory),
                script=clean(record.settled.get("script", "")) or details.script,
            )

    async def refresh(self, job: Job) -> None:
        """Looks at the logs again, and lists the steps if other ones run than before."""
        samples = self.report.series.samples
        steps = {step.id for step in samples[-1].steps} if samples else self._steps
        if self._steps is None:
            self._steps = steps
        elif steps != self._steps and clock.monotonic() >= self._next_listing:
            self._steps, self._next_listing = steps, clock.monotonic() + _BETWEEN_LISTINGS
            await self._read_details(job)
        await self._look_at_logs()

    async def _look_at_logs(self) -> None:
        for log in self._logs:
            with suppress(ClusterTuiError):  # the path is known even if the file cannot be read
                await log.last(1)
        times = (log.window.modified for log in self._logs)
        self.report.written_at = max(filter(None, times), default=None)

    async def read_advice(self, tasks: Sequence[Job], runs: Sequence[Job]) -> None:
        advice = self.report.advice = await advising.advice_for(self._session, tasks, runs)
        self.report.sooner = await advising.seconds_sooner(
            self._session, task_to_show(tasks), advice
        )

    async def sample(self, job: Job) -> None:
        try:
            self.add(job, await self._session.cluster.ask(LiveUse((RunningJob.of(job),))))
        except ClusterTuiError as error:
            self.report.use_cause = clean(str(error))

    def add(self, job: Job, answer: LiveAnswer) -> None:
        sample = answer[job.id]
        self.report.use_cause = sample if isinstance(sample, str) else ""
        if not isinstance(sample, str):
            self.report.series.add(sample)

    async def look_inside(self, job: Job, goes_on: Callable[[], bool]) -> None:
        """Samples the nodes from one step in the job. `goes_on` is called after each sample."""
        cluster, report, pause = self._session.cluster, self.report, _FIRST_PAUSE
        report.nodes_cause = self._why_not_inside(job)
        if report.nodes_cause:
            return
        looks = self._session.tracker.node_samples(
            job, cluster.snapshot.about, cluster.source.channel
        )
        try:
            async with aclosing(looks):
                async for samples in looks:
                    report.nodes.add(samples)
                    report.nodes_cause = self._why_not_inside(job)
                    if report.nodes_cause or not goes_on():
                        return
                    await clock.sleep(pause)
                    pause = _PAUSE
        except ClusterTuiError as error:
            report.nodes_cause = clean(str(error))

    def _why_not_inside(self, job: Job) -> str:
        if job.user != self._session.user:
            return "only its owner can look inside a job"
        if self._session.cluster.settings.read_only:
            return "read-only mode starts no step in a job"
        if (left := self.report.memory_left(job)) is not None and left < _ROOM_FOR_A_STEP:
            return "a step that looks could push the job over its memory"
        return ""


def is_worth_a_step(job: Job) -> bool:
    """The scheduler's own figures say all about a job that has one node and no GPU."""
    return bool(job.gpus) or len(job.nodes) > 1


def last_error_line(data: bytes) -> str:
    """Returns the last line that reads like an error, or else the last line of all."""
    text = _ESCAPE.sub("", data.decode(errors="replace"))
    lines = list(filter(None, map(str.strip, text.splitlines())))[-200:]
    own = [line for line in lines if not _ECHO.match(line)]
    found = list(filter(_ERROR.search, own)) or own or lines
    return clean(found[-1])[:300] if found else ""
