"""`cluster-tui cancel`, and `hold` and `release`, which differ only in the verb."""

from argparse import Namespace

from cluster_tui.cli.own_jobs.session import named_jobs, on_the_cluster
from cluster_tui.cli.terminal.output import print_document
from cluster_tui.cli.terminal.streams import note_result_on_cluster
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job import Verb
from cluster_tui.model.job_ids import without_cluster
from cluster_tui.model.tasks import named
from cluster_tui.services.jobs import actions
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


def cancel(arguments: Namespace) -> None:
    _change(arguments, Verb.CANCEL)


def hold(arguments: Namespace) -> None:
    _change(arguments, Verb.HOLD)


def release(arguments: Namespace) -> None:
    _change(arguments, Verb.RELEASE)


def _change(arguments: Namespace, verb: Verb) -> None:
    refs = named_jobs(arguments)

    async def act(session: JobSession) -> None:
        session.check_changeable()
        action, (done, missed) = await actions.act_without_asking(
            StatusReader(session), verb, refs, follows_reruns=not arguments.exact
        )
        if arguments.json:
            print_document(**{actions.DONE[verb]: [without_cluster(job.id) for job in done]})
        else:
            print(actions.DONE[verb], named(done))
        note_result_on_cluster(f"{actions.DONE[verb]} {named(done)}")
        if left_out := [*action.skipped, *missed]:
            raise RefusedError(f"not {actions.DONE[verb]}: {'; '.join(left_out)}")

    on_the_cluster(arguments, act)
