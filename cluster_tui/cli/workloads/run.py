"""`cluster-tui workload run`."""

from argparse import Namespace
from collections.abc import Sequence

from cluster_tui.cli.own_jobs.session import on_the_cluster
from cluster_tui.cli.terminal import output, signals
from cluster_tui.cli.terminal.asking import agreed, can_ask, fact_lines
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Ref, Verb, tally
from cluster_tui.model.snapshot import Part
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import format_duration
from cluster_tui.render import workloads
from cluster_tui.render.layout import styles
from cluster_tui.services.jobs import actions
from cluster_tui.services.jobs.composing import Draft
from cluster_tui.services.jobs.playing import MOST_SLEEPERS, Playing
from cluster_tui.services.jobs.session import Session
from cluster_tui.services.jobs.tracking import Tracking
from cluster_tui.workload.entries import Workload
from cluster_tui.workload.files import read_workload
from cluster_tui.workload.scaling import Routes, fit

_LATE = 5


def run(arguments: Namespace) -> None:
    workload = read_workload(arguments.file).between(arguments.skip, arguments.first)
    workload = workload.on(workload.machine)
    if (count := len(workload.entries)) > MOST_SLEEPERS:
        raise InputError(
            f"{workload.name} has {count:,} jobs, and a run takes up to {MOST_SLEEPERS:,}; "
            "choose some with --first and --skip"
        )
    command = _Run(arguments, workload)
    # Here these flags are about the workload, not about a demo that stands in for the cluster.
    on_the_cluster(Namespace(**vars(arguments) | {"speed": None, "skip": 0}), command.start)
    if command.interrupted:
        signals.stop(command.interrupted)


def _by_class(flag: str, values: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for value in (value for listed in values for value in listed.split(",")):
        job_class, _, name = (word.strip() for word in value.rpartition("="))
        if not name:
            raise InputError(f"{flag}: {value!r} is neither NAME nor CLASS=NAME")
        if names.setdefault(job_class, name) != name:
            raise InputError(f"{flag}: {job_class or 'the other classes'} cannot have two")
    return names


class _Run:
    def __init__(self, arguments: Namespace, workload: Workload) -> None:
        self.interrupted = 0
        """The signal that stopped the run, if one did."""
        self._arguments, self._workload = arguments, workload
        self._routes = Routes(
            _by_class("--partition", arguments.partition), _by_class("--qos", arguments.qos)
        )
        self._progress = Progress()

    async def start(self, session: Session) -> None:
        arguments, speed = self._arguments, self._arguments.speed or 1
        if not arguments.dry_run:
            session.check_changeable()
            if session.collector.source.fixed_time is not None:
                raise InputError("under --now the clock stands still, so no job would end")
        snapshot = await session.collector.collect((Part.PARTITIONS, Part.NODES), (Part.NODES,))
        fitted = fit(self._workload, snapshot, self._routes, speed, arguments.scale)
        playing = Playing(session, fitted, arguments.account)
        first = await playing.check(force=arguments.force)
        if not arguments.json:
            self._state(playing, first, snapshot.name)
        elif arguments.dry_run:
            jobs = workloads.sleeper_records(fitted, playing.tag)
            output.print_document(tag=playing.tag, scale=fitted.scale, planned=jobs)
        if arguments.dry_run:
            return
        if not arguments.yes:
            if arguments.json or not can_ask():
                raise InputError("nothing was submitted: there is no way to ask, so give -y")
            if not agreed(f"\nSubmit {counted(len(fitted.sleepers), 'job')}?"):
                raise RefusedError("nothing was submitted")
        tracking = Tracking(session)
        await self._play(playing, tracking)
        try:
            await _tidy_up(playing, tracking)
        finally:
            self._sum_up(playing)
        completed = sum(report.state is JobState.COMPLETED for report in playing.reports)
        if completed < len(fitted.sleepers) and not self.interrupted:
            raise RefusedError(f"only {completed:,} of {len(fitted.sleepers):,} jobs completed")

    def _state(self, playing: Playing, first: Draft, cluster: str) -> None:
        fitted, workload = playing.fitted, self._workload
        jobs = counted(len(fitted.sleepers), "sleeping job")
        facts = (
            ("Workload", f"{workload.name}, as {jobs} on {cluster}", styles.BOLD),
            ("Skipped", workloads.count_words(workload.skipped), styles.WARNING),
            ("Named", f"{playing.tag}-1 and so on", styles.PLAIN),
            *workloads.fitted_facts(fitted, workload.machine, self._arguments.speed or 1),
            ("Sent with", clean(first.commands[0]), styles.ACCENT),
        )
        lines = [*fact_lines(facts), *workloads.route_lines(fitted, output.table_width())]
        if self._arguments.dry_run:
            lines += workloads.schedule_lines(fitted, playing.tag, output.table_width())
        output.write(lines, self._arguments.color)

    async def _play(self, playing: Playing, tracking: Tracking) -> None:
        total = len(playing.fitted.sleepers)

        def show() -> None:
            reports = playing.reports
            words = workloads.progress_words(reports, len(playing.sent), total)
            ended = sum(not report.active for report in reports) + playing.refused
            self._progress.show(workloads.progress_line(ended / total, words), words)

        def interrupt(number: int) -> None:
            self.interrupted = number
            playing.stop()

        with signals.diverted(interrupt), self._progress:
            await playing.run(tracking, show, self._progress.tell)

    def _sum_up(self, playing: Playing) -> None:
        outcome, total = playing.outcome(), len(playing.fitted.sleepers)
        ran = len(outcome.served) if outcome else 0
        if self._arguments.json:
            output.print_document(
                tag=playing.tag,
                scale=playing.fitted.scale,
                jobs=ran,
                skipped=sum(self._workload.skipped.values()),
                ids=list(playing.sent),
                refused=playing.refused,
                completed=sum(each.state is JobState.COMPLETED for each in playing.reports),
                lateness=playing.lateness,
                **workloads.outcome_record(outcome),
            )
            return
        late = f"submissions were up to {format_duration(playing.lateness)} behind their time"
        facts = (
            (
                "Jobs",
                workloads.progress_words(playing.reports, len(playing.sent), total),
                styles.PLAIN,
            ),
            ("Late", late * (playing.lateness >= _LATE), styles.WARNING),
            (
                "Measured",
                f"only the {ran:,} that ran to their end" * (0 < ran < total),
                styles.WARNING,
            ),
            *(workloads.outcome_facts(outcome) if outcome else ()),
        )
        charts = workloads.outcome_lines(outcome, output.screen_width()) if outcome else ()
        output.write([[], *fact_lines(facts), *charts], self._arguments.color)


async def _tidy_up(playing: Playing, tracking: Tracking) -> None:
    """Where nobody can be asked, the -y that started the run covers this too."""
    if left := await playing.leftovers():
        question = f"Cancel the {counted(len(left), 'job')} of {playing.tag} ({tally(left)})?"
        if can_ask() and not agreed(question):
            remark(f"they stay; to list them: cluster-tui jobs --filter name:{playing.tag}")
        else:
            remark(await _cancel(tracking, [Ref.of(each.id, exact=True) for each in left]))
    await playing.look_again(tracking)


async def _cancel(tracking: Tracking, refs: Sequence[Ref]) -> str:
    try:
        action = await actions.prepare(tracking, Verb.CANCEL, refs)
        done, missed = await actions.carry_out(tracking, action)
    except RefusedError as error:  # they may have ended while the question stood
        return str(error)
    return "; ".join([f"cancelled {counted(len(done), 'job')}", *action.skipped, *missed])
