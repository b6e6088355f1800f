"""Finding out which scheduler is behind a runner."""

import asyncio

from cluster_tui.model.command import Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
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
    for entry in SCHEDULERS.values():
        if entry.on_the_web:
            continue
        scheduler = entry.load(options)
        try:
            async with asyncio.timeout(_PATIENCE):
                await scheduler.probe(run)
        except NotInstalledError as error:
            causes.append(str(error))
            continue
        except (SchedulerError, TimeoutError):
            pass  # it is there, but unwell
        else:
            if not set_up and await _answers(scheduler, run, _AT_ONCE):
                return scheduler  # the other probes can take longer than a poll
        set_up.append(scheduler)
    if not set_up:
        raise NotInstalledError(f"no scheduler found ({'; '.join(dict.fromkeys(causes))})")
    for scheduler in set_up if len(set_up) > 1 else ():
        if await _answers(scheduler, run, _PATIENCE):
            return scheduler
    return set_up[0]


async def _answers(scheduler: Scheduler, run: Runner, patience: float) -> bool:
    try:
        async with asyncio.timeout(patience):
            await scheduler.partitions(run)
    except (SchedulerError, TimeoutError) as error:
        return isinstance(error, MissingError)  # a refusal is an answer
    return True
