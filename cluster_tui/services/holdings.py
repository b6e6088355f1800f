"""What the user has booked on a cluster, and giving it up."""

import asyncio

from cluster_tui.model.booking import Holding, find_holding, holdings
from cluster_tui.model.errors import ClusterTuiError, RefusedError
from cluster_tui.services.planner import Planner

_PAUSES = (0, 0.5, 1, 2, 4, 8)  # between looks at whether it is gone


def mine(planner: Planner) -> list[Holding]:
    return holdings(planner.collector.snapshot, planner.collector.user)


def release_commands(planner: Planner, holding: Holding) -> list[str]:
    return list(map(planner.desk.shown, planner.desk.releases(holding, planner.customs.identity)))


async def release(planner: Planner, holding: Holding) -> None:
    """Returns once it is no longer listed, under any owner."""
    planner.check_live()
    refusal = None
    try:
        for command in planner.desk.releases(holding, planner.customs.identity):
            await planner.desk.release(planner.collector.source.run, command)
    except ClusterTuiError as error:  # perhaps because it is gone already
        refusal = error
    for pause in _PAUSES[:1] if refusal else _PAUSES:
        await asyncio.sleep(pause)
        await planner.refresh_list(as_job=holding.as_job)
        found = find_holding(planner.collector.snapshot, holding.id, as_job=holding.as_job)
        if found is None or found.over:
            return
    raise RefusedError(str(refusal or f"{holding.id} is still listed"))
