"""`cluster-tui wait`."""

from argparse import Namespace
from collections.abc import Mapping, Sequence

from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.cli.terminal.streams import note_result_on_cluster
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import Job, JobState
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
    if arguments.grow and not arguments.retries:
        raise InputError("--grow goes with --retries")
    on_the_cluster(arguments, lambda session: wait_for(arguments, StatusReader(session), refs, {}))


async def wait_for(
    arguments: Namespace,
    statuses: StatusReader,
    refs: Sequence[Ref],
    extra_keys: Mapping[str, object],
) -> None:
    """Waits until the jobs end, and prints their outcomes. `extra_keys` are added to the JSON."""
    if arguments.retries:
        statuses.session.check_changeable()
    if statuses.session.cluster.source.fixed_time is not None:
        raise InputError("under --now the clock stands still, so no job would end")
    with Progress() as progress:
        waiter = Waiter(
            statuses,
            refs,
            retries=arguments.retries,
            delay=arguments.retry_delay,
            grows=arguments.grow,
            follows_reruns=not getattr(arguments, "exact", False),
            notify=progress.remark,
        )
        jobs = await waiter.run(lambda latest: progress.show(progress_line(latest), tally(latest)))
    if arguments.json:
        print_document(**extra_keys, jobs=list(map(outcome_document, jobs)))
    else:
        table = outcome_table(jobs, None, output.table_width(), statuses.session.now)
        output.write(table.lines(), arguments.color)
    note_result_on_cluster(tally(jobs))
    if incomplete := [job for job in jobs if job.state is not JobState.COMPLETED]:
        names = named(incomplete)
        if len(names) > _LONGEST_LIST:
            names = tally(incomplete)
        raise RefusedError(f"not completed: {names}{_explanation(incomplete)}")


def _explanation(jobs: Sequence[Job]) -> str:
    """Returns a sentence on the first job that cannot start, or else whose state is unknown."""
    for job in jobs:
        if job.stuck:
            return f". It cannot start. {job.explanation}"
    for job in jobs:
        if job.state is JobState.UNKNOWN and job.explanation:
            return f". {job.explanation}"
    return ""
