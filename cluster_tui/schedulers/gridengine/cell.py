"""What a site has defined, on which both bookings and jobs depend."""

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
    """What a Grid Engine cell has defined. With nothing known, commands leave it the choices."""

    names: Consumables
    complexes: frozenset[str] = frozenset()
    consumables: frozenset[str] = frozenset()
    queues: Sequence[dict[str, str]] = ()
    allocation_rules: Mapping[str, str] = field(default_factory=dict)
    """The way in which each parallel environment spreads its slots."""

    async def with_access_lists(self, run: Runner, user: Identity) -> Identity:
        """The user, with those of the queues' access lists that they are on."""
        keys = ("user_lists", "xuser_lists")
        lists = {name for q in self.queues for key in keys for name in site.listed(q.get(key, ""))}
        if not lists:
            return user
        text = "".join(await run(Command(("qconf", "-su", ",".join(sorted(lists))))))
        return replace(user, memberships={**user.memberships, "list": _own(text, user)})

    @property
    def memory(self) -> str | None:
        """Where none is consumable, a limit is the next best."""
        return self.names.memory(self.consumables) or self.names.memory(self.complexes)

    def environment(self, rules: Sequence[str], queues: Sequence[str]) -> str | None:
        """One that all of these queues offer, by the first of the rules that there is one for."""
        if not self.allocation_rules:
            return _ANY
        offered = [_environments(queue) for queue in self.queues if queue.get("qname") in queues]
        usable = [name for name in self.allocation_rules if all(name in each for each in offered)]
        return next(
            (name for rule in rules for name in usable if self.allocation_rules[name] == rule), None
        )

    def resources(self, slots: int, gpus: int, memory: int) -> Iterator[str]:
        """The amounts are for one host, but Grid Engine takes them for each slot."""
        names = self.names
        for name, amount, unit in (
            (names.gpu(self.consumables) or names.gpu_name or "gpu", gpus, ""),
            (self.memory, memory // MIB, "M"),
        ):
            if name and amount:
                share = amount * 10**6 // (1 if name in names.counted else slots) / 10**6
                yield f"{name}={f'{share:.6f}'.rstrip('0').rstrip('.')}{unit}"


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


def _own(text: str, user: Identity) -> list[str]:
    """Of `qconf -su`: the lists that name the user, or one of their groups."""
    mine = {user.user, *(f"@{group}" for group in user.memberships.get("group", ()))}
    lists = re.findall(r"^name +(\S+).*?^entries +(.*?)$", text.replace("\\\n", " "), re.M | re.S)
    return [name for name, entries in lists if mine.intersection(site.listed(entries))]
