"""Opening and closing the SSH connections, around the work that uses them."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from cluster_tui.model.errors import LoginError, SchedulerError
from cluster_tui.services.source import Source
from cluster_tui.transport.ssh import SshRunner

_CONNECT_SECONDS = 1.5


@contextmanager
def logged_in(sources: Sequence[Source]) -> Iterator[None]:
    """Logs in over SSH for the length of the block.

    Any prompts come here, before a screen opens. Among several clusters, one that is down is
    skipped.
    """
    links = [source.ssh for source in sources if source.ssh]
    try:
        if len(sources) == 1:
            for link in links:
                link.log_in()
        elif links:
            for link in asyncio.run(_needing_prompts(links)):
                with suppress(SchedulerError):  # its polls will report the error
                    link.log_in()
        yield
    finally:
        for link in links:
            link.close()


async def _needing_prompts(links: Sequence[SshRunner]) -> list[SshRunner]:
    """Tries all connections at once, and returns those that need the user to log in."""

    async def needs_prompt(link: SshRunner) -> bool:
        try:
            await asyncio.wait_for(link.connect(), _CONNECT_SECONDS)
        except (SchedulerError, TimeoutError) as error:
            return isinstance(error, LoginError)
        return False

    answers = await asyncio.gather(*map(needs_prompt, links))
    return [link for link, answer in zip(links, answers, strict=True) if answer]
