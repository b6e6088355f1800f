"""`cluster-tui workload run`."""

from argparse import Namespace
from collections.abc import Sequence

from cluster_tui.cli.own_jobs.session import on_the_cluster
from cluster_tui.cli.terminal import output, signals
from cluster_tui.cli.terminal.asking import agreed, can_ask, fact_lines
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.model.cluster_queries import NODES, PARTITIONS
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState, Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import tally
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import format_duration
from cluster_tui.render import workloads
from cluster_tui.render.layout import styles
from cluster_tui.services.jobs import actions
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.workload_run import MOST_SLEEPERS, WorkloadRun
from cluster_tui.workload.entries import Workload
from cluster_tui.workload.files import read_workload
from cluster_tui.workload.scaling import Routes, fit

_LATE = 5  # seconds


def run(arguments: Namespace) -> None:
    workload = read_workload(arguments.file).between(arguments.skip, arguments.first)
    workload = workload.on(workload.machine)
    if (count := len(workload.entries)) > MOST_SLEEPERS:
        raise InputError(
            f"{workload.name} has {count:,} jobs, and a run takes up to {MOST_SLEEPERS:,}; "
            "choose some with --first and --skip"
        )
    command = _RunCommand(arguments, workload)
    # Here these flags are about the workload, not about a demo that stands in for the cluster.
    on_the_cluster(Namespace(**vars(arguments) | {"speed": None, "skip": 0}), command.start)
    if command.interrupted:
        signals.stop(command.interrupted)


def _by_class(flag: str, values: Sequence[str]) -> dict[str, str]:
    """Reads NAME and CLASS=NAME values into a name for each job class; "" is any other class."""
    names: dict[str, str] = {}
    for value in (value for listed in values for value in listed.split(",")):
        job_class, _, name = (word.strip() for word in value.rpartition("="))
        if not name:
            raise InputError(f"{flag}: {value!r} is neither NAME nor CLASS=NAME")
        if names.setdefault(job_class, name) != name:
            raise InputError(f"{flag}: {job_class or 'the other classes'} cannot have two")
    return names


class _RunCommand:
    def __init__(self, arguments: Namespace, workload: Workload) -> None:
        self.interrupted = 0
        """This is the number of the signal that stopped the run, or 0."""
        self._arguments, self._workload = arguments, workload
        self._routes = Routes(
            _by_class("--partition", arguments.partition), _by_class("--qos", arguments.qos)
        )
        self._progress = Progress()

    async def start(self, session: JobSession) -> None:
        arguments, speed = self._arguments, self._arguments.speed or 1
        if not arguments.dry_run:
            session.check_changeable()
            if session.cluster.source.fixed_time is not None:
                raise InputError("under --now the clock stands still, so no job would end")
        snapshot = await session.cluster.collect((PARTITIONS, NODES), (NODES,))
        fitted = fit(self._workload, snapshot, self._routes, speed, arguments.scale)
        workload_run = WorkloadRun(session, fitted, arguments.account)
        first = await workload_run.check(force=arguments.force)
        if not arguments.json:
            self._describe(workload_run, first, snapshot.name)
        elif arguments.dry_run:
            jobs = workloads.sleeper_records(fitted, workload_run.tag)
            output.print_document(tag=workload_run.tag, scale=fitted.scale, planned=jobs)
        if arguments.dry_run:
            return
        if not arguments.yes:
            if arguments.json or not can_ask():
                raise InputError("nothing was submitted: there is no way to ask, so give -y")
            if not agreed(f"\nSubmit {counted(len(fitted.sleepers), 'job')}?"):
                raise RefusedError("nothing was submitted")
        statuses = StatusReader(session)
        await self._play(workload_run, statuses)
        try:
            await _tidy_up(workload_run, statuses)
        finally:
            self._print_summary(workload_run)
        completed = sum(job.state is JobState.COMPLETED for job in workload_run.tasks)
        if completed < len(fitted.sleepers) and not self.interrupted:
            raise RefusedError(f"only {completed:,} of {len(fitted.sleepers):,} jobs completed")

    def _describe(self, workload_run: WorkloadRun, first: Draft, cluster: str) -> None:
        fitted, workload = workload_run.fitted, self._workload
        jobs = counted(len(fitted.sleepers), "sleeping job")
        facts = (
            ("Workload", f"{workload.name}, as {jobs} on {cluster}", styles.BOLD),
            ("Skipped", workloads.count_words(workload.skipped), styles.WARNING),
            ("Named", f"{workload_run.tag}-1 and so on", styles.PLAIN),
            *workloads.fitted_facts(fitted, workload.machine, self._arguments.speed or 1),
            ("Sent with", clean(first.commands[0]), styles.ACCENT),
        )
        lines = [*fact_lines(facts), *workloads.route_lines(fitted, output.table_width())]
        if self._arguments.dry_run:
            lines += workloads.schedule_lines(fitted, workload_run.tag, output.table_width())
        output.write(lines, self._arguments.color)

    async def _play(self, workload_run: WorkloadRun, statuses: StatusReader) -> None:
        total = len(workload_run.fitted.sleepers)

        def show() -> None:
            jobs = workload_run.tasks
            words = workloads.progress_words(jobs, len(workload_run.sent), total)
            ended = sum(not job.active for job in jobs) + workload_run.refused
            self._progress.show(workloads.progress_line(ended / total, words), words)

        def interrupt(number: int) -> None:
            self.interrupted = number
            workload_run.stop()

        with signals.diverted(interrupt), self._progress:
            await workload_run.run(statuses, show, self._progress.remark)

    def _print_summary(self, workload_run: WorkloadRun) -> None:
        outcome, total = workload_run.outcome(), len(workload_run.fitted.sleepers)
        ran = len(outcome.served) if outcome else 0
        if self._arguments.json:
            output.print_document(
                tag=workload_run.tag,
                scale=workload_run.fitted.scale,
                jobs=ran,
                skipped=sum(self._workload.skipped.values()),
                ids=list(workload_run.sent),
                refused=workload_run.refused,
                completed=sum(job.state is JobState.COMPLETED for job in workload_run.tasks),
                lateness=workload_run.lateness,
                **workloads.outcome_record(outcome),
            )
            return
        progress = workloads.progress_words(workload_run.tasks, len(workload_run.sent), total)
        facts = [("Jobs", progress, styles.PLAIN)]
        if workload_run.lateness >= _LATE:
            late = format_duration(workload_run.lateness)
            facts.append(
                ("Late", f"submissions were up to {late} behind their time", styles.WARNING)
            )
        if 0 < ran < total:
            facts.append(("Measured", f"only the {ran:,} that ran to their end", styles.WARNING))
        if outcome:
            facts += workloads.outcome_facts(outcome)
        charts = workloads.outcome_lines(outcome, output.screen_width()) if outcome else ()
        output.write([[], *fact_lines(facts), *charts], self._arguments.color)


async def _tidy_up(workload_run: WorkloadRun, statuses: StatusReader) -> None:
    """Offers to cancel the jobs that are left. If nobody can be asked, the run's -y covers this."""
    if left := await workload_run.leftovers():
        question = f"Cancel the {counted(len(left), 'job')} of {workload_run.tag} ({tally(left)})?"
        if can_ask() and not agreed(question):
            remark(f"they stay; to list them: cluster-tui jobs --filter name:{workload_run.tag}")
        else:
            remark(await _cancel(statuses, [Ref.of(job.id, exact=True) for job in left]))
    await workload_run.look_again(statuses)


async def _cancel(statuses: StatusReader, refs: Sequence[Ref]) -> str:
    try:
        action = await actions.prepare(statuses, Verb.CANCEL, refs)
        done, missed = await actions.carry_out(statuses, action)
    except RefusedError as error:  # the jobs may have ended while the user was being asked
        return str(error)
    return "; ".join([f"cancelled {counted(len(done), 'job')}", *action.skipped, *missed])
