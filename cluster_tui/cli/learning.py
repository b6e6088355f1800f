"""Bringing forecasts up to date for a command, whose user waits meanwhile."""

from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.render.layout.line import span
from cluster_tui.services.forecast.forecasts import Forecasts

_PATIENCE = 5  # seconds; the rest of the history comes with later fetches


async def learn(forecasts: Forecasts) -> None:
    if forecasts.is_due:
        with Progress() as progress:
            progress.show(span(" Looking at the cluster's history…"))
            await forecasts.update(_PATIENCE)
