"""Resolves the names in a request to nodes, and to the partitions that lead to each node."""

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
    """A member is a node that a request may use."""

    calendar: ClusterCalendar
    node_calendar: NodeCalendar
    partitions: tuple[Partition, ...]
    """A job can reach the node through these partitions, of which the default comes first."""


class Group(NamedTuple):
    """A group is the nodes that one element of the request, or one pool, stands for."""

    name: str
    members: Sequence[Member]


class Candidates:
    """The candidates are the nodes that a request names. An unknown name raises RequestError."""

    def __init__(self, calendars: Sequence[ClusterCalendar], request: PlanRequest) -> None:
        self.calendars = calendars
        self._request = request
        self._partitions = dict.fromkeys(
            name for calendar in calendars for name in calendar.snapshot.partition_by_name
        )
        named = (self._partition(name, "partition") for name in request.partitions)
        self.named_partitions = {each for name in named for each in self._reached_by(name)}
        """The user named these partitions, and so is taken to have access to them."""
        self._chosen = {calendar: self._chosen_partitions(calendar) for calendar in calendars}
        self._avoided = {
            member.node_calendar
            for name in request.avoided
            for member in self._find(name, "blacklist")
        }
        self.groups = [self._group(element.name) for element in request.elements]
        self.subnets = [
            (self._cluster_name(name) if name else "", count) for name, count in request.subnets
        ]
        self.gpu_types = self._gpu_types(request.need.gpu_type)
        self.features = [self._features(group) for group in request.features]

    @cached_property
    def pools(self) -> list[Group]:
        """Returns the groups that one job can draw on: partitions, or a cluster that mixes them."""
        pools: dict[tuple[ClusterCalendar, str], dict[NodeCalendar, Member]] = defaultdict(dict)
        # The members of a pool share one tuple of partitions, as Offers caches by its identity.
        only_partition = {
            calendar: {name: (each,) for name, each in calendar.snapshot.partition_by_name.items()}
            | {"": (NO_PARTITION,)}
            for calendar in self.calendars
        }
        for group in self.groups:
            for member in group.members:
                calendar, node_calendar, partitions = member
                if calendar.rules.timing.mixes_partitions:
                    pools[calendar, ""][node_calendar] = member
                else:
                    for partition in partitions:
                        pools[calendar, partition.name][node_calendar] = Member(
                            calendar, node_calendar, only_partition[calendar][partition.name]
                        )
        return [
            Group(name or calendar.name, list(members.values()))
            for (calendar, name), members in pools.items()
        ]

    def _chosen_partitions(self, calendar: ClusterCalendar) -> set[str] | None:
        """Returns the partitions to which the request is limited, or None if any will do.

        On a cluster whose queues are its partitions, naming a queue chooses a partition.
        """
        if (queue := self._request.details.queue) and not calendar.timing.mixes_partitions:
            if not any(other.timing.mixes_partitions for other in self.calendars):
                queue = self._partition(queue, "queue")
            if self._request.partitions and queue not in self.named_partitions:
                raise RequestError("queue", "here it is the partition, and another one is named")
            self.named_partitions.update(self._reached_by(queue))
            return self._reached_by(queue)
        return set(self.named_partitions) if self._request.partitions else None

    def _group(self, name: str) -> Group:
        members = self._find(name, "resources")
        kept = [member for member in members if member.node_calendar not in self._avoided]
        if members and not kept:
            raise RequestError("blacklist", f"it leaves nothing of {name}")
        if (only := self._request.only) is not None:
            kept = [
                member
                for member in kept
                if (member.calendar.name, member.node_calendar.node.name) in only
            ]
        return Group(name, [member for member in kept if member.partitions])

    def _find(self, name: str, field: str) -> list[Member]:
        """Reads the name as "all", a cluster, a partition or a host list, in that order."""
        if name.lower() in EVERYTHING:
            return self._in_clusters(self.calendars)
        for spelling in (name, name.lower()):
            calendars = [
                calendar
                for calendar in self.calendars
                if spelling in (calendar.name, calendar.name.lower())
            ]
            if calendars:
                return self._in_clusters(calendars)
            if partition := _match_name(spelling, self._partitions):
                if field == "resources":
                    self.named_partitions.update(self._reached_by(partition))
                return self._in_partition(partition)
        return self._in_host_list(name, field)

    def _in_clusters(self, calendars: Iterable[ClusterCalendar]) -> list[Member]:
        members = []
        for calendar in calendars:
            members += self._members(calendar, calendar.node_calendars)
        return members

    def _in_partition(self, partition: str) -> list[Member]:
        members, names = [], self._reached_by(partition)
        for calendar in self.calendars:
            inside = (n for n in calendar.node_calendars if not names.isdisjoint(n.node.partitions))
            members += self._members(calendar, inside, names)
        return members

    def _reached_by(self, name: str) -> set[str]:
        """Returns the name and, if it is that of a routing queue, those of its destinations."""
        listed = (calendar.snapshot.partition_by_name.get(name) for calendar in self.calendars)
        return {name}.union(*(partition.routes_to for partition in listed if partition))

    def _members(
        self,
        calendar: ClusterCalendar,
        node_calendars: Iterable[NodeCalendar],
        through: Collection[str] = (),
    ) -> list[Member]:
        """Pairs each node with its usable partitions, or only with those in `through`, if any."""
        chosen = self._chosen[calendar]
        usable = {}  # nodes in the same partitions share one tuple
        members = []
        for node_calendar in node_calendars:
            node = node_calendar.node
            key = node.partitions or node.pooled
            if key not in usable:
                partitions = [
                    partition
                    for partition in calendar.snapshot.partition_by_name.values()
                    if partition.name in node.partitions
                    and (not through or partition.name in through)
                ]
                if not partitions and node.pooled:
                    partitions = [NO_PARTITION]
                usable[key] = tuple(p for p in partitions if chosen is None or p.name in chosen)
            members.append(Member(calendar, node_calendar, usable[key]))
        return members

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[ClusterCalendar, NodeCalendar]]]:
        """Indexes the nodes by their full and their short names, in lower case."""
        index = defaultdict(list)
        for calendar in self.calendars:
            for node_calendar in calendar.node_calendars:
                full_name = node_calendar.node.name.lower()
                for name in {full_name, short_name(full_name)}:
                    index[name].append((calendar, node_calendar))
        return dict(index)

    def _in_host_list(self, text: str, field: str) -> list[Member]:
        try:
            names = expand_hosts(text.lower())
        except ValueError:
            raise RequestError(field, f"{text} is not a host list, such as cpu[01-04]") from None
        by_cluster = defaultdict(list)
        for name in names or ("",):
            if name not in self._by_name:
                choices = [
                    EVERYTHING[0],
                    *(calendar.name for calendar in self.calendars),
                    *self._partitions,
                ]
                hint = _hint(name, choices, self._by_name)
                raise RequestError(field, f"there is no cluster, partition or node {name}; {hint}")
            for calendar, node_calendar in self._by_name[name]:
                by_cluster[calendar].append(node_calendar)
        members = []
        for calendar, node_calendars in by_cluster.items():
            members += self._members(calendar, dict.fromkeys(node_calendars))
        return members

    def _partition(self, name: str, field: str) -> str:
        if partition := _match_name(name, self._partitions):
            return partition
        raise RequestError(field, f"there is no partition {name}; {_hint(name, self._partitions)}")

    def _cluster_name(self, name: str) -> str:
        names = [calendar.name for calendar in self.calendars]
        if cluster := _match_name(name, names):
            return cluster
        raise RequestError("subnet", f"there is no cluster {name}; {_hint(name, names)}")

    def _gpu_types(self, name: str) -> frozenset[str]:
        """Returns the types with just this name or, failing that, those that contain it.

        So "a100" also finds "A100-PCIE-40GB".
        """
        if not name:
            return frozenset()
        known = {
            gpu_type
            for calendar in self.calendars
            for node_calendar in calendar.node_calendars
            for gpu_type in node_calendar.gpus
            if gpu_type
        }
        matches = {gpu_type for gpu_type in known if gpu_type.lower() == name.lower()}
        if not matches:
            matches = {gpu_type for gpu_type in known if name.lower() in gpu_type.lower()}
        if matches:
            return frozenset(matches)
        hint = f"choose from {', '.join(sorted(known))}" if known else "no node tells its type"
        raise RequestError("gpus", f"there is no GPU of type {name}; {hint}")

    @cached_property
    def _all_features(self) -> set[str]:
        lists = {node.features for calendar in self.calendars for node in calendar.snapshot.nodes}
        return set().union(*lists)

    def _features(self, names: Sequence[str]) -> frozenset[str]:
        """Returns the nodes' features that match any of the names, in either case."""
        known = self._all_features
        matches = frozenset(
            feature for feature in known if feature.lower() in map(str.lower, names)
        )
        if not matches and "|".join(names) not in CAPABILITIES.values():
            hint = _hint(names[0], sorted(known)) if known else "no node has any"
            raise RequestError("features", f"there is no feature {names[0]}; {hint}")
        return matches


def _match_name(name: str, choices: Collection[str]) -> str | None:
    """Returns the choice with just this name or, failing that, one that differs only in case."""
    if name in choices:
        return name
    return next((choice for choice in choices if choice.lower() == name.lower()), None)


def _hint(name: str, choices: Iterable[str], unlisted: Iterable[str] = ()) -> str:
    """Suggests a close name, or else lists the first choices. `unlisted` names are never listed."""
    listed = list(choices)
    close = suggestion(name, [*listed, *unlisted])
    if close.startswith("did you"):
        return close
    hint = suggestion(name, listed[:_MOST_SUGGESTED])
    return f"{hint}, …" if len(listed) > _MOST_SUGGESTED else hint
