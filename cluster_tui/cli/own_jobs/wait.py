"""`cluster-tui wait`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence

from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.cli.terminal.streams import result_stands
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Ref, named, tally
from cluster_tui.render.jobs.outcomes import ReportTable, progress_line, report_record
from cluster_tui.services.jobs.tracking import Tracking
from cluster_tui.services.jobs.waiting import Waiting

_LONGEST_LIST = 200


def run(arguments: Namespace) -> None:
    refs = named_jobs(arguments)
    if arguments.exact and arguments.retries:
        raise InputError("--exact does not go with --retries, which makes reruns")
    on_the_cluster(arguments, lambda session: wait_for(arguments, Tracking(session), refs, {}))


async def wait_for(
    arguments: Namespace, tracking: Tracking, refs: Sequence[Ref], told: Mapping[str, object]
) -> None:
    """`told` are more keys for the JSON."""
    if arguments.retries:
        tracking.session.check_changeable()
    if tracking.session.collector.source.fixed_time is not None:
        raise InputError("under --now the clock stands still, so no job would end")
    with Progress() as progress:
        waiting = Waiting(
            tracking,
            refs,
            retries=arguments.retries,
            delay=arguments.retry_delay,
            follows_reruns=not getattr(arguments, "exact", False),
            tell=progress.tell,
        )
        reports = await waiting.run(lambda now: progress.show(progress_line(now), tally(now)))
    if arguments.json:
        print_document(**told, jobs=list(map(report_record, reports)))
    else:
        table = ReportTable(reports, output.table_width(), tracking.session.now)
        output.write(table.lines(), arguments.color)
    result_stands(tally(reports))
    if others := [report for report in reports if report.state is not JobState.COMPLETED]:
        which = named(others) if len(named(others)) <= _LONGEST_LIST else tally(others)
        stuck = next((f". It cannot start: {r.reason}" for r in others if r.stuck), "")
        unknown = (f". {r.reason}" for r in others if r.state is JobState.UNKNOWN and r.reason)
        raise RefusedError(f"not completed: {which}{stuck or next(unknown, '')}")
