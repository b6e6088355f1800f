"""One poll of every cluster at once, for a command that prints or saves it."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from cluster_tui.cli.terminal import signals
from cluster_tui.cli.terminal.output import remark
from cluster_tui.model.errors import ClusterTuiError, NotInstalledError, SchedulerError
from cluster_tui.render.documents import all_notices
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.logins import logged_in
from cluster_tui.services.source import Origin, Source


def remark_on(clusters: Sequence[Cluster]) -> None:
    """Prints the clusters' notices, and says which of them are demos."""
    for cluster in clusters:
        if cluster.source.origin is Origin.DEMO:
            name = cluster.snapshot.name if len(clusters) > 1 else "this"
            remark(f"{name} is a simulated demo")
    for notice in all_notices([cluster.snapshot for cluster in clusters]):
        remark(notice)


def poll_once(
    sources: Sequence[Source], collect: Callable[[Cluster], Awaitable[object]]
) -> list[Cluster]:
    with logged_in(sources):
        return poll_all(sources, collect)


def poll_all(
    sources: Sequence[Source], collect: Callable[[Cluster], Awaitable[object]]
) -> list[Cluster]:
    """Polls the clusters at the same time, and raises only if all of them fail.

    A cluster that fails keeps its place in the result, with the cause in its snapshot.
    """
    clusters = [Cluster(source) for source in sources]

    async def attempt(cluster: Cluster) -> ClusterTuiError | None:
        try:
            await collect(cluster)
        except ClusterTuiError as error:
            if cluster.source.anonymizer:  # the message may name a host, or quote a reply
                return type(error)("the poll failed; run it without --anonymize to see why")
            return error
        return None

    async def attempt_all() -> list[ClusterTuiError | None]:
        return await asyncio.gather(*map(attempt, clusters))

    errors = signals.run(attempt_all())
    if len(errors) == 1 and (error := errors[0]):
        if isinstance(error, NotInstalledError) and not sources[0].ssh:
            raise NotInstalledError(f"{error}; try --ssh HOST, --demo or --replay DIR") from error
        raise error
    if all(errors):
        causes = (
            f"{cluster.snapshot.name}: {error}"
            for cluster, error in zip(clusters, errors, strict=True)
        )
        raise SchedulerError(f"no cluster answered ({'; '.join(causes)})")
    return clusters
