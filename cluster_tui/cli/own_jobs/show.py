"""`cluster-tui show`."""

import asyncio
import shutil
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from cluster_tui.cli.learning import learn
from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document, remark
from cluster_tui.efficiency.report import Report
from cluster_tui.model.cluster_queries import JOBS, POLL
from cluster_tui.model.errors import InputError, RefusedError, SchedulerError
from cluster_tui.model.job import Causes, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.limits import LIMIT_LISTS
from cluster_tui.model.tasks import with_listed_details
from cluster_tui.model.user_queries import WaitCauses
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.why import Why, why_it_waits
from cluster_tui.render.jobs.details import job_page
from cluster_tui.render.jobs.history import report_record, sweep_record
from cluster_tui.render.jobs.report import sweep_page
from cluster_tui.services.forecast.forecasts import Forecasts, with_likely_start
from cluster_tui.services.jobs.logs import task_to_show
from cluster_tui.services.jobs.outages import is_permanent
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.use.advising import runs_to_learn_from
from cluster_tui.services.use.watch import JobWatch, is_worth_a_step

_FLAGS = {"walltime": "--walltime", "cores": "--cores", "memory": "--mem"}
_CLEAR = "\x1b[H\x1b[2J"


def run(arguments: Namespace) -> None:
    ref = named_jobs(arguments)[0]
    on_the_cluster(arguments, lambda session: _Show(arguments, session, ref).run())


class _Show:
    def __init__(self, arguments: Namespace, session: JobSession, ref: Ref) -> None:
        self._arguments, self._session, self._ref = arguments, session, ref
        self._cluster = session.cluster
        self._tasks: Sequence[Job] = ()
        self._states: set[JobState] = set()
        self._causes = Causes()
        self._why: Why | None = None

    @property
    def _job(self) -> Job:
        return task_to_show(self._tasks)

    @property
    def _runs_alone(self) -> bool:
        return len(self._tasks) == 1 and self._job.state is JobState.RUNNING

    async def run(self) -> None:
        if self._cluster.source.is_saved:
            await self._cluster.collect(POLL, (JOBS,))
            self._tasks = self._found(self._listed())
            self._print(Report(use_cause="a saved picture has no figures", nodes_cause="not saved"))
            return
        if self._arguments.follow and self._cluster.source.fixed_time is not None:
            raise InputError("under --now the clock stands still, so nothing would change")
        statuses = StatusReader(self._session)
        watch = JobWatch(statuses)
        await self._look(statuses, watch)
        if self._arguments.follow:
            await self._follow(statuses, watch)
        elif self._runs_alone and self._job.gpus:
            await watch.look_inside(self._job, lambda: False)
        self._print(watch.report)

    async def _follow(self, statuses: StatusReader, watch: JobWatch) -> None:
        """Prints the page again after each look, until the job has ended."""

        def print_and_go_on() -> bool:
            if sys.stdout.isatty():
                self._print(watch.report)
            return self._runs_alone

        pacer, failed = self._cluster.pacer(), False
        inside: asyncio.Task[None] | None = None
        try:
            while any(task.active or task.state is JobState.ENDED for task in self._tasks):
                if inside is None and self._runs_alone and is_worth_a_step(self._job):
                    inside = asyncio.create_task(watch.look_inside(self._job, print_and_go_on))
                self._print(watch.report)
                await pacer.pause(failed=failed)
                try:
                    await self._look(statuses, watch)
                    failed = False
                except SchedulerError as error:
                    if is_permanent(error):
                        raise
                    watch.report.use_cause, failed = str(error), True
        finally:
            if inside:
                inside.cancel()

    async def _look(self, statuses: StatusReader, watch: JobWatch) -> None:
        """The job list is costly, so it is asked for only when an active job has a new state."""
        before = self._states
        tasks = await statuses.look(
            [self._ref._replace(exact=True)], thorough=not before, tolerant=True
        )
        self._states = {task.state for task in tasks}
        has_changed = self._states != before
        is_unknown = all(task.state in (JobState.UNKNOWN, JobState.ENDED) for task in tasks)
        if has_changed and (is_unknown or any(task.active for task in tasks)):
            await self._cluster.collect(POLL[:-1], ())
            await self._cluster.fetch(JOBS)
        if is_unknown and not any(task.name for task in tasks):
            tasks = self._found(self._listed())
        self._tasks = self._shown(with_listed_details(tasks, self._listed()))
        if self._runs_alone:
            await watch.sample(self._job)
        if not has_changed:
            await watch.refresh(self._job)
            return
        await watch.read_facts(self._tasks)
        self._why = None
        if self._job.wait:
            await self._ask_why()
        if self._job.user == self._session.user:
            await watch.read_advice(self._tasks, await runs_to_learn_from(self._session))

    def _shown(self, tasks: Sequence[Job]) -> Sequence[Job]:
        """Leaves out the placeholder for tasks that may yet come, and all components but one."""
        tasks = [task for task in tasks if task.name] or tasks
        if len(tasks) == 1 or tasks[0].array_id:
            return tasks
        job = task_to_show(tasks, self._arguments.ids[0])
        if not self._tasks:
            others = ", ".join(task.id for task in tasks if task is not job)
            remark(f"this is one component of a heterogeneous job; it also has {others}")
        return [job]

    async def _ask_why(self) -> None:
        cluster = self._cluster
        await cluster.collect(list(filter(cluster.can_answer, LIMIT_LISTS)), ())
        if cluster.can_answer(query := WaitCauses(self._job.id)):
            with suppress(SchedulerError):
                self._causes = await cluster.ask(query)
        arguments, job = self._arguments, cluster.snapshot.job_by_id.get(self._job.id)
        if job and len(self._tasks) == 1 and not (arguments.json or arguments.follow):
            why = why_it_waits(job, LimitUse(cluster.snapshot, int(cluster.now())))
            if why.can_be_forecast:
                await learn(forecasts := Forecasts(cluster))
                self._why = with_likely_start(why, forecasts)

    def _listed(self) -> list[Job]:
        ref = self._ref
        listed = self._cluster.snapshot.jobs
        jobs = (job for job in listed if ref.number in (job.number, job.id, job.raw_id))
        return [job for job in jobs if not ref.tasks or set(ref.tasks) & set(Ref.of(job.id).tasks)]

    def _found(self, tasks: list[Job]) -> list[Job]:
        if not tasks:
            raise RefusedError(
                f"neither the queue nor accounting knows a job {self._arguments.ids[0]}"
            )
        return tasks

    def _print(self, report: Report) -> None:
        job, snapshot, now = self._job, self._cluster.snapshot, self._cluster.now()
        is_array = len(self._tasks) > 1
        if self._arguments.json:
            sweep = sweep_record(self._tasks, now) if is_array else None
            print_document(**report_record(job, report, snapshot.name, now), sweep=sweep)
        else:
            flags = " ".join(f"{_FLAGS[key]} {text}" for key, text in report.advice.texts.items())
            verb = "change" if job.wait else "resubmit"
            if is_array and all(task.state is JobState.COMPLETED for task in self._tasks):
                flags += " --all"
            if not (job.wait or report.details.directory):  # nor is its script known, then
                flags += " --script FILE"
            how = "" if self._runs_alone else f"cluster-tui {verb} {self._arguments.ids[0]} {flags}"
            width = output.table_width()
            if is_array:
                page = sweep_page(self._tasks, report, width, now, how)
            else:
                page = job_page(job, snapshot, width, now, self._causes, "", self._why, report, how)
            lines = list(page.lines())
            if self._arguments.follow:
                print(_CLEAR if sys.stdout.isatty() else "\n", end="")
                if sys.stdout.isatty() and job.active:  # the figures are at the top
                    del lines[shutil.get_terminal_size().lines - 1 :]
            output.write(lines, self._arguments.color)
        sys.stdout.flush()
