"""The names in a request, resolved to nodes and the partitions through which each can be had."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from cluster_tui.model.errors import suggestion
from cluster_tui.model.hosts import expand_hosts, short_name
from cluster_tui.model.node import Partition
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.request import CAPABILITIES, EVERYTHING, PlanRequest, RequestError

NO_PARTITION = Partition("")
_MOST_SUGGESTED = 12


class Member(NamedTuple):
    calendar: ClusterCalendar
    host: NodeCalendar
    routes: tuple[Partition, ...]
    """The default first."""


class Group(NamedTuple):
    name: str
    members: Sequence[Member]


class Candidates:
    """Raises RequestError for a name that is not known."""

    def __init__(self, calendars: Sequence[ClusterCalendar], request: PlanRequest) -> None:
        self.calendars = calendars
        self._request = request
        self._partitions = dict.fromkeys(p for s in calendars for p in s.snapshot.partition_by_name)
        self.named = {self._partition(name, "partition") for name in request.partitions}
        """Partitions that the user chose, and so is taken to have access to."""
        self._routes = {calendar: self._chosen_partitions(calendar) for calendar in calendars}
        self._avoided = {m.host for name in request.avoided for m in self._find(name, "blacklist")}
        self.groups = [self._group(element.name) for element in request.elements]
        self.subnets = [(name and self._calendar(name), extra) for name, extra in request.subnets]
        self.gpu_types = self._gpu_types(request.need.gpu_type)
        self.features = [self._features(group) for group in request.features]

    @cached_property
    def pools(self) -> list[Group]:
        """What one job can draw on: a partition, or a cluster that mixes them."""
        pools: dict[tuple[ClusterCalendar, str], dict[NodeCalendar, Member]] = defaultdict(dict)
        alone = {
            calendar: {name: (each,) for name, each in calendar.snapshot.partition_by_name.items()}
            | {"": (NO_PARTITION,)}
            for calendar in self.calendars
        }
        for group in self.groups:
            for member in group.members:
                calendar, host, routes = member
                if calendar.rules.timing.mixes_partitions:
                    pools[calendar, ""][host] = member
                else:
                    for route in routes:
                        pools[calendar, route.name][host] = Member(
                            calendar, host, alone[calendar][route.name]
                        )
        return [
            Group(name or calendar.name, list(m.values())) for (calendar, name), m in pools.items()
        ]

    def _chosen_partitions(self, calendar: ClusterCalendar) -> set[str] | None:
        """Where queues are nothing but partitions, naming a queue chooses one."""
        if (queue := self._request.details.queue) and not calendar.timing.mixes_partitions:
            mixed = any(each.timing.mixes_partitions for each in self.calendars)
            queue = queue if mixed else self._partition(queue, "queue")
            if self._request.partitions and queue not in self.named:
                raise RequestError("queue", "here it is the partition, and another one is named")
            self.named.add(queue)
            return {queue}
        return set(self.named) if self._request.partitions else None

    def _group(self, name: str) -> Group:
        found = self._find(name, "resources")
        kept = [member for member in found if member.host not in self._avoided]
        if found and not kept:
            raise RequestError("blacklist", f"it leaves nothing of {name}")
        if (only := self._request.only) is not None:
            kept = [
                member for member in kept if (member.calendar.name, member.host.node.name) in only
            ]
        return Group(name, [member for member in kept if member.routes])

    def _find(self, name: str, field: str) -> list[Member]:
        if name.lower() in EVERYTHING:
            return [
                member
                for calendar in self.calendars
                for member in self._members(calendar, calendar.hosts)
            ]
        for spelling in (name, name.lower()):
            calendars = [
                calendar
                for calendar in self.calendars
                if spelling in (calendar.name, calendar.name.lower())
            ]
            if calendars:
                return [
                    member
                    for calendar in calendars
                    for member in self._members(calendar, calendar.hosts)
                ]
            if partition := _spelt(spelling, self._partitions):
                if field == "resources":
                    self.named.add(partition)
                return [
                    member
                    for calendar in self.calendars
                    for member in self._of(calendar, partition)
                ]
        return self._listed(name, field)

    def _of(self, calendar: ClusterCalendar, partition: str) -> list[Member]:
        hosts = (host for host in calendar.hosts if partition in host.node.partitions)
        return self._members(calendar, hosts, partition)

    def _members(
        self, calendar: ClusterCalendar, hosts: Iterable[NodeCalendar], through: str = ""
    ) -> list[Member]:
        chosen, known = self._routes[calendar], {}
        members = []
        for host in hosts:
            key = host.node.partitions or host.node.pooled
            if key not in known:
                routes = [
                    partition
                    for partition in calendar.snapshot.partition_by_name.values()
                    if partition.name in host.node.partitions and through in ("", partition.name)
                ] or [NO_PARTITION] * host.node.pooled
                known[key] = tuple(p for p in routes if chosen is None or p.name in chosen)
            members.append(Member(calendar, host, known[key]))
        return members

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[ClusterCalendar, NodeCalendar]]]:
        found = defaultdict(list)
        for calendar in self.calendars:
            for host in calendar.hosts:
                for name in {(full := host.node.name.lower()), short_name(full)}:
                    found[name].append((calendar, host))
        return dict(found)

    def _listed(self, text: str, field: str) -> list[Member]:
        try:
            names = expand_hosts(text.lower())
        except ValueError:
            raise RequestError(field, f"{text} is not a host list, such as cpu[01-04]") from None
        hosts = defaultdict(list)
        for name in names or ("",):
            if name not in self._by_name:
                choices = [
                    EVERYTHING[0],
                    *(calendar.name for calendar in self.calendars),
                    *self._partitions,
                ]
                hint = _hint(name, choices, self._by_name)
                raise RequestError(field, f"there is no cluster, partition or node {name}; {hint}")
            for calendar, host in self._by_name[name]:
                hosts[calendar].append(host)
        return [
            m
            for calendar, own in hosts.items()
            for m in self._members(calendar, dict.fromkeys(own))
        ]

    def _partition(self, name: str, field: str) -> str:
        if found := _spelt(name, self._partitions):
            return found
        raise RequestError(field, f"there is no partition {name}; {_hint(name, self._partitions)}")

    def _calendar(self, name: str) -> str:
        if found := _spelt(name, names := [calendar.name for calendar in self.calendars]):
            return found
        raise RequestError("subnet", f"there is no cluster {name}; {_hint(name, names)}")

    def _gpu_types(self, name: str) -> frozenset[str]:
        """a100 also finds "A100-PCIE-40GB", unless some type has just that name."""
        if not name:
            return frozenset()
        known = {
            kind
            for calendar in self.calendars
            for host in calendar.hosts
            for kind in host.gpus
            if kind
        }
        found = {kind for kind in known if kind.lower() == name.lower()}
        if found := found or {kind for kind in known if name.lower() in kind.lower()}:
            return frozenset(found)
        hint = f"choose from {', '.join(sorted(known))}" if known else "no node tells its type"
        raise RequestError("gpus", f"there is no GPU of type {name}; {hint}")

    @cached_property
    def _all_features(self) -> set[str]:
        lists = {node.features for calendar in self.calendars for node in calendar.snapshot.nodes}
        return set().union(*lists)

    def _features(self, names: Sequence[str]) -> frozenset[str]:
        known = self._all_features
        found = frozenset(each for each in known if each.lower() in map(str.lower, names))
        if not found and "|".join(names) not in CAPABILITIES.values():
            hint = _hint(names[0], sorted(known)) if known else "no node has any"
            raise RequestError("features", f"there is no feature {names[0]}; {hint}")
        return found


def _spelt(name: str, choices: Collection[str]) -> str | None:
    if name in choices:
        return name
    return next((choice for choice in choices if choice.lower() == name.lower()), None)


def _hint(name: str, choices: Iterable[str], more: Iterable[str] = ()) -> str:
    """Of `more`, only a close one is named."""
    listed = list(choices)
    if (close := suggestion(name, [*listed, *more])).startswith("did you"):
        return close
    return suggestion(name, listed[:_MOST_SUGGESTED]) + ", …" * (len(listed) > _MOST_SUGGESTED)
