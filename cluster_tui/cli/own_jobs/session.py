"""What the commands about jobs share: one cluster, opened and closed."""

from argparse import Namespace
from collections.abc import Awaitable, Callable

from cluster_tui.cli.terminal import signals
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.errors import NotInstalledError
from cluster_tui.model.job_ids import Ref
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.jobs.finding import find_unanswered
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.logins import logged_in
from cluster_tui.services.places import only_source
from cluster_tui.services.source import Origin


def on_the_cluster(
    arguments: Namespace, work: Callable[[JobSession], Awaitable[None]], *, x11: bool = False
) -> None:
    """Logs in to the one chosen cluster, opens a job session there, and runs `work` in it."""
    source = only_source(chosen_sources(arguments))
    if x11 and source.ssh:
        source.ssh.allow_x11()

    async def opened() -> None:
        try:
            session = await JobSession.open(Cluster(source))
        except NotInstalledError as error:
            if source.ssh:
                raise error from None
            raise NotInstalledError(f"{error}; try --ssh HOST") from None
        if source.origin is Origin.DEMO:
            remark("this is a simulated demo: it runs nothing, and forgets its jobs when it ends")
        try:
            if not source.is_saved:
                await find_unanswered(session)
                remark_on_records(session)
            await work(session)
        finally:
            if not source.is_saved:
                remark_on_records(session)

    with logged_in([source]):
        signals.run(opened())


def remark_on_records(session: JobSession) -> None:
    for notice in session.store.take_notices():
        remark(notice)


def named_jobs(arguments: Namespace) -> list[Ref]:
    """Returns the jobs that the arguments name. A shell's "$(...)" can put several in one word."""
    return [Ref.of(word) for words in arguments.ids for word in words.split() or [""]]
