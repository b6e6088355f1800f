"""The limits of Slurm's QOS."""

from collections.abc import Mapping

from cluster_tui.model.command import Reply
from cluster_tui.model.query import Query
from cluster_tui.schedulers.slurm import values


class QosTimeLimits(Query[Mapping[str, int | None]]):
    """Asks for the longest walltime of each QOS."""

    name = "QOS limits"


def parse_time_limits(reply: Reply) -> dict[str, int | None]:
    rows = (line.strip().split("|") for line in reply)
    return {name: values.duration(limit) for name, limit in rows}
