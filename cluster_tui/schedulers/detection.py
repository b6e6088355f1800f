"""Finding out which scheduler is behind a runner."""

import asyncio
from collections.abc import Iterator

from cluster_tui.model.cluster_queries import PARTITIONS
from cluster_tui.model.command import Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError, SlowError
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.base import Options, Scheduler
from cluster_tui.schedulers.registry import SCHEDULERS

_TIMEOUT = 4  # seconds; a client without a server can take ten or sixty to give up
_QUICK_TIMEOUT = 0.5


async def detect(run: Runner, options: Options) -> Scheduler:
    """Returns the first scheduler that is set up and responds.

    If several are set up and none responds, the first is returned: its polls will say what is
    wrong.
    """
    set_up: list[Scheduler] = []
    causes = []
    for scheduler in candidates(options):
        error = await probe(scheduler, run)
        if isinstance(error, NotInstalledError):
            causes.append(str(error))
        elif not (error or set_up) and await _responds(scheduler, run, _QUICK_TIMEOUT):
            return scheduler  # the other probes can take longer than a poll
        else:
            set_up.append(scheduler)
    if not set_up:
        raise NotInstalledError(f"no scheduler found ({'; '.join(dict.fromkeys(causes))})")
    if len(set_up) > 1:
        for scheduler in set_up:
            if await _responds(scheduler, run, _TIMEOUT):
                return scheduler
    return set_up[0]


def candidates(options: Options) -> Iterator[Scheduler]:
    return (entry.load(options) for entry in SCHEDULERS.values() if not entry.on_the_web)


async def probe(scheduler: Scheduler, run: Runner) -> SchedulerError | None:
    """Returns the probe's error, if any.

    Any error but NotInstalledError means that the scheduler is installed, but does not work.
    """
    try:
        async with asyncio.timeout(_TIMEOUT):
            await scheduler.probe(run)
    except SchedulerError as error:
        return error
    except TimeoutError:
        return SlowError(f"it gave no answer in {_TIMEOUT} s")
    return None


async def _responds(scheduler: Scheduler, run: Runner, seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            await DirectConnection(run, scheduler).need(PARTITIONS)
    except (SchedulerError, TimeoutError) as error:
        return isinstance(error, MissingError)  # a refusal is an answer
    return True
