"""Finding out which scheduler is behind a runner."""

import asyncio
from collections.abc import Iterator

from cluster_tui.model.cluster_queries import PARTITIONS
from cluster_tui.model.command import Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError, SlowError
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.base import Options, Scheduler
from cluster_tui.schedulers.registry import SCHEDULERS

_PATIENCE = 4  # seconds; a client without a server can take ten or sixty to give up
_AT_ONCE = 0.5


async def detect(run: Runner, options: Options) -> Scheduler:
    """The first that is set up and answers.

    If several are set up and none answers, the first of them: its polls will say what is wrong.
    """
    set_up: list[Scheduler] = []
    causes = []
    for scheduler in candidates(options):
        error = await probe(scheduler, run)
        if isinstance(error, NotInstalledError):
            causes.append(str(error))
        elif not (error or set_up) and await _answers(scheduler, run, _AT_ONCE):
            return scheduler  # the other probes can take longer than a poll
        else:
            set_up.append(scheduler)
    if not set_up:
        raise NotInstalledError(f"no scheduler found ({'; '.join(dict.fromkeys(causes))})")
    for scheduler in set_up if len(set_up) > 1 else ():
        if await _answers(scheduler, run, _PATIENCE):
            return scheduler
    return set_up[0]


def candidates(options: Options) -> Iterator[Scheduler]:
    return (entry.load(options) for entry in SCHEDULERS.values() if not entry.on_the_web)


async def probe(scheduler: Scheduler, run: Runner) -> SchedulerError | None:
    """Any error but NotInstalledError means that it is there, but unwell."""
    try:
        async with asyncio.timeout(_PATIENCE):
            await scheduler.probe(run)
    except SchedulerError as error:
        return error
    except TimeoutError:
        return SlowError(f"it gave no answer in {_PATIENCE} s")
    return None


async def _answers(scheduler: Scheduler, run: Runner, patience: float) -> bool:
    try:
        async with asyncio.timeout(patience):
            await DirectConnection(run, scheduler).need(PARTITIONS)
    except (SchedulerError, TimeoutError) as error:
        return isinstance(error, MissingError)  # a refusal is an answer
    return True
