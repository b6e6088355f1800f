"""The limits of Slurm's QOS."""

from collections.abc import Mapping
from typing import NamedTuple

from cluster_tui.model.command import Reply
from cluster_tui.model.query import Query
from cluster_tui.schedulers.slurm import values

FIELDS = "name,maxwall,flags"


class Qos(NamedTuple):
    time_limit: int | None = None
    flags: tuple[str, ...] = ()


class QosLimits(Query[Mapping[str, Qos]]):
    """Asks for each QOS, by its name."""

    name = "QOS limits"


def parse_qos(reply: Reply) -> dict[str, Qos]:
    rows = (line.strip().split("|") for line in reply)
    return {name: Qos(values.duration(limit), values.words(flags)) for name, limit, flags in rows}
