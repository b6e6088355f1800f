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
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import named, tally
from cluster_tui.render.jobs.outcomes import outcome_document, progress_line
from cluster_tui.render.jobs.table import outcome_table
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.waiting import Waiter

_LONGEST_LIST = 200


def run(arguments: Namespace) -> None:
    refs = named_jobs(arguments)
    if arguments.exact and arguments.retries:
        raise InputError("--exact does not go with --retries, which makes reruns")
    on_the_cluster(arguments, lambda session: wait_for(arguments, StatusReader(session), refs, {}))


async def wait_for(
    arguments: Namespace, statuses: StatusReader, refs: Sequence[Ref], told: Mapping[str, object]
) -> None:
    """`told` are more keys for the JSON."""
    if arguments.retries:
        statuses.session.check_changeable()
    if statuses.session.cluster.source.fixed_time is not None:
        raise InputError("under --now the clock stands still, so no job would end")
    with Progress() as progress:
        waiting = Waiter(
            statuses,
            refs,
            retries=arguments.retries,
            delay=arguments.retry_delay,
            follows_reruns=not getattr(arguments, "exact", False),
            tell=progress.tell,
        )
        reports = await waiting.run(lambda now: progress.show(progress_line(now), tally(now)))
    if arguments.json:
        print_document(**told, jobs=list(map(outcome_document, reports)))
    else:
        table = outcome_table(reports, None, output.table_width(), statuses.session.now)
        output.write(table.lines(), arguments.color)
    result_stands(tally(reports))
    if others := [report for report in reports if report.state is not JobState.COMPLETED]:
        which = named(others) if len(named(others)) <= _LONGEST_LIST else tally(others)
        stuck = next((f". It cannot start: {r.explanation}" for r in others if r.stuck), "")
        unknown = (
            f". {r.explanation}" for r in others if r.state is JobState.UNKNOWN and r.explanation
        )
        raise RefusedError(f"not completed: {which}{stuck or next(unknown, '')}")
