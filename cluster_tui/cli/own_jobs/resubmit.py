"""`cluster-tui resubmit`."""

from argparse import Namespace

from cluster_tui.cli.own_jobs.fields import errors_by_flag, given_changes
from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.own_jobs.submit import carry_out
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.services.jobs import rerun
from cluster_tui.services.jobs.arrivals import StillActiveError
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


def run(arguments: Namespace) -> None:
    refs = named_jobs(arguments)[:1]

    async def resubmit(session: JobSession) -> None:
        if not arguments.dry_run:
            session.check_changeable()
        statuses = StatusReader(session)
        prepared = await rerun.prepare(
            statuses,
            refs,
            await given_changes(arguments, session),
            everything=arguments.all,
            copy=arguments.copy,
            grows=arguments.grow,
        )
        if (offer := prepared.offer).words:
            words = f"It ended with: {offer.evidence}. --grow gives it {offer.words}."
            prepared.draft.remarks.append(words)
        if prepared.tasks:
            prepared.draft.remarks.insert(
                0, f"Tasks to run again: {spell_indexes(prepared.tasks)}."
            )
        await carry_out(arguments, session, prepared.draft)

    try:
        with errors_by_flag(arguments):
            on_the_cluster(arguments, resubmit)
    except StillActiveError as error:
        raise RefusedError(f"not resubmitted: {error}; --copy submits a second copy") from error
