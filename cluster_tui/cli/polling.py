"""One poll of every cluster at once, for a command that prints or saves it."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Sequence

from cluster_tui.model.errors import ClusterTuiError, NotInstalledError, SchedulerError
from cluster_tui.model.text import clean
from cluster_tui.services.collector import Collector
from cluster_tui.services.logins import logged_in
from cluster_tui.services.source import Source


def remark(words: str) -> None:
    print(f"cluster-tui: {clean(words)}", file=sys.stderr)


def poll_once(
    sources: Sequence[Source], collect: Callable[[Collector], Awaitable[object]]
) -> list[Collector]:
    """A cluster that fails keeps its place, with the cause in its snapshot, unless all do."""
    collectors = [Collector(source) for source in sources]

    async def attempt(collector: Collector) -> ClusterTuiError | None:
        try:
            await collect(collector)
        except ClusterTuiError as error:
            if collector.source.anonymizer:  # its words may name a host, or quote a reply
                return type(error)("the poll failed; run it without --anonymize to see why")
            return error
        return None

    async def attempt_all() -> list[ClusterTuiError | None]:
        return await asyncio.gather(*map(attempt, collectors))

    with logged_in(sources):
        errors = asyncio.run(attempt_all())
    if len(errors) == 1 and (error := errors[0]):
        if isinstance(error, NotInstalledError) and not sources[0].ssh:
            raise NotInstalledError(f"{error}; try --ssh HOST, --demo or --replay DIR") from error
        raise error
    if all(errors):
        causes = (
            f"{each.snapshot.name}: {error}" for each, error in zip(collectors, errors, strict=True)
        )
        raise SchedulerError(f"no cluster answered ({'; '.join(causes)})")
    return collectors
