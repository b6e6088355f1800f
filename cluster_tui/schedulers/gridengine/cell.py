"""What a site has defined, on which both bookings and jobs depend."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cluster_tui.model.access import Identity
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.query import Query
from cluster_tui.model.units import MIB
from cluster_tui.schedulers.gridengine import site
from cluster_tui.schedulers.gridengine.values import Consumables

_MOST_ENVIRONMENTS = 30  # each takes a command
_ANY = "*"


@dataclass(frozen=True)
class Cell:
    """Holds what a Grid Engine cell has defined. What is unknown is left to the cell to choose."""

    names: Consumables
    complexes: frozenset[str] = frozenset()
    consumables: frozenset[str] = frozenset()
    queues: Sequence[dict[str, str]] = ()
    allocation_rules: Mapping[str, str] = field(default_factory=dict)
    """Maps each parallel environment to the way in which it spreads its slots."""

    async def with_access_lists(self, run: Runner, user: Identity) -> Identity:
        """Adds to the user those access lists of the queues that they are on."""
        keys = ("user_lists", "xuser_lists")
        settings = (queue.get(key, "") for queue in self.queues for key in keys)
        lists = {name for setting in settings for name in site.listed(setting)}
        if not lists:
            return user
        text = "".join(await run(Command(("qconf", "-su", ",".join(sorted(lists))))))
        return replace(user, memberships={**user.memberships, "list": _lists_naming(text, user)})

    @property
    def memory(self) -> str | None:
        """Returns the resource for memory. If none is consumable, a limit is the next best."""
        return self.names.memory(self.consumables) or self.names.memory(self.complexes)

    def environment(self, rules: Sequence[str], queues: Sequence[str]) -> str | None:
        """Returns a parallel environment that all the queues offer, trying the rules in order."""
        if not self.allocation_rules:
            return _ANY
        offered = [_environments(queue) for queue in self.queues if queue.get("qname") in queues]
        usable = [name for name in self.allocation_rules if all(name in each for each in offered)]
        return next(
            (name for rule in rules for name in usable if self.allocation_rules[name] == rule), None
        )

    def resources(self, slots: int, gpus: int, memory: int) -> Iterator[str]:
        """Yields the requests for these amounts on one host. Grid Engine takes most per slot."""
        names = self.names
        if gpus:
            name = names.gpu(self.consumables) or names.gpu_name or "gpu"
            yield f"{name}={_exact_share(gpus, 1 if name in names.counted else slots)}"
        if memory >= MIB and self.memory:
            divisor = 1 if self.memory in names.counted else slots
            share = memory // MIB * 10**6 // divisor / 10**6  # rounded down, so that the sum fits
            yield f"{self.memory}={f'{share:.6f}'.rstrip('0').rstrip('.')}M"


def _exact_share(total: int, slots: int) -> str:
    """Grid Engine multiplies it by the slots again, and a sum just below 1 is no GPU."""
    share = total / slots
    while share * slots < total:
        share = math.nextafter(share, math.inf)
    return str(share).removesuffix(".0")


class CellDefinition(Query[Cell]):
    name = "cell"


async def read_cell(run: Runner, names: Consumables) -> Cell:
    """Returns as much as could be read before the first command that failed."""
    cell = Cell(names)
    with suppress(SchedulerError):
        lines = list(await run(Command(("qconf", "-sc"), "qconf-sc.txt")))
        rows = [line.split() for line in lines if line.strip()]
        cell = replace(
            cell,
            complexes=frozenset(row[0] for row in rows),
            consumables=frozenset(row[0] for row in rows if len(row) > 5 and row[5] != "NO"),
        )
        queues = site.queue_settings(await run(Command(("qconf", "-sq", "*"), "qconf-sq.txt")))
        cell = replace(cell, queues=queues)
        environments = dict.fromkeys(name for queue in queues for name in _environments(queue))
        for name in list(environments)[:_MOST_ENVIRONMENTS]:
            text = "".join(await run(Command(("qconf", "-sp", name))))
            rule = "".join(re.findall(r"^allocation_rule +(\S+)", text, re.M))
            cell = replace(cell, allocation_rules={**cell.allocation_rules, name: rule})
    return cell


def _environments(queue: dict[str, str]) -> tuple[str, ...]:
    return site.listed(queue.get("pe_list", ""))


def _lists_naming(text: str, user: Identity) -> list[str]:
    """Returns the lists in a reply of `qconf -su` that name the user or one of their groups."""
    mine = {user.user, *(f"@{group}" for group in user.memberships.get("group", ()))}
    lists = re.findall(r"^name +(\S+).*?^entries +(.*?)$", text.replace("\\\n", " "), re.M | re.S)
    return [name for name, entries in lists if mine.intersection(site.listed(entries))]
