"""Hosts and their queue instances, from `qhost` or from `qstat -f`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.node import Gpus, Node, NodeState, occupancy
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import word
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.numbers import MAX_GPUS_PER_NODE
from cluster_tui.schedulers.parsing import parse_each

_CLOSED = {
    "u": "unreachable",
    "E": "in error",
    "d": "disabled",
    "D": "disabled by a calendar",
    "o": "orphaned",
    "c": "badly configured",
    **dict.fromkeys("sSC", "suspended"),
}
_ALARMS = "aA"  # busy, not broken
_MOST_SLOTS = 2**32


class Instance(NamedTuple):
    """One queue on one host. Queues share the host's cores, so their slots never add up."""

    slots: int
    used: int
    state: str
    reserved: int = 0


@dataclass
class ExecHost:
    name: str
    cores: int = 0
    load: float | None = None
    memory: int | None = None
    arch: str = ""
    slots_left: int | None = None
    memory_left: int | None = None
    gpus_left: int | None = None
    queues: dict[str, Instance] = field(default_factory=dict)


class Held(NamedTuple):
    """Counts what the jobs and the running reservations hold on a host."""

    slots: int = 0
    gpus_total: int = 0
    gpus_reserved: int = 0
    """Reservations hold these, and none of their jobs does."""
    slots_in_reservations: int = 0
    """Jobs use these inside a reservation, so they count both as used and as reserved."""


def from_qhost(records: Iterable[Element], names: Consumables) -> Parsed[ExecHost]:
    def host(element: Element) -> ExecHost:
        resources = element.findall("resourcevalue")
        facts = _by_name([*element.findall("hostvalue"), *resources])
        left = _by_name([each for each in resources if each.get("dominance") == "hc"])
        found = _host(element.attrib["name"], facts, left, names)
        for queue in element.findall("queue"):
            told = _by_name(queue.findall("queuevalue"))
            found.queues[word(queue.attrib["name"])] = Instance(
                values.whole(told["slots"], _MOST_SLOTS),
                values.whole(told["slots_used"]),
                word(told.get("state_string", "")),
            )  # its slots_resv includes future reservations
        return found

    elements = (each for each in records if each.tag == "host" and each.get("name") != "global")
    return parse_each(elements, host, "host", lambda element: element.get("name", ""))


class QueueInstances:
    """Gathers the hosts of `qstat -f` from its records, which the job list is read from too."""

    def __init__(self, names: Consumables) -> None:
        self._names = names
        self.hosts: dict[str, ExecHost] = {}

    def noting(self, records: Iterable[Element]) -> Iterator[Element]:
        for element in records:
            if element.tag == "Queue-List":
                with suppress(*BAD_RECORD):  # qhost has the host in any case
                    self.add(element)
            yield element

    def add(self, element: Element) -> None:
        queue, name = element.findtext("name", "").split("@")
        resources = element.findall("resource")
        facts = {child.tag: child.text or "" for child in element} | _by_name(resources)
        left = _by_name([each for each in resources if each.get("type") == "hc"])
        told = _host(name, facts, left, self._names)
        host = self.hosts.setdefault(told.name, told)
        if host.slots_left is None:  # each instance shows only its tightest limit
            host.slots_left = told.slots_left
        host.queues[word(queue)] = Instance(
            values.whole(facts["slots_total"], _MOST_SLOTS),
            values.whole(facts["slots_used"]),
            word(facts.get("state", "")),
            values.whole(facts.get("slots_resv")),
        )


def from_qstat(document: Element, names: Consumables) -> Parsed[ExecHost]:
    instances, elements = QueueInstances(names), document.iter("Queue-List")
    parsed = parse_each(elements, instances.add, "queue", lambda each: each.findtext("name", ""))
    return Parsed(tuple(instances.hosts.values()), parsed.notices)


def _by_name(elements: list[Element]) -> dict[str, str]:
    return {element.get("name", ""): (element.text or "").strip() for element in elements}


def _host(name: str, facts: dict[str, str], left: dict[str, str], names: Consumables) -> ExecHost:
    cores = values.whole(facts.get("num_proc"))
    load = values.number(facts.get("load_avg"))
    if load is None and (per_core := values.number(facts.get("np_load_avg"))) is not None:
        load = per_core * cores
    gpu, memory = names.gpu(left), names.memory(left)
    return ExecHost(
        name=word(name),
        cores=cores,
        load=load,
        memory=values.size(facts.get("mem_total")),
        arch=word(facts.get("arch_string", facts.get("arch", "")).strip("-")),
        slots_left=values.whole(left["slots"], _MOST_SLOTS) if "slots" in left else None,
        memory_left=values.size(left[memory]) if memory else None,
        gpus_left=values.whole(left[gpu], MAX_GPUS_PER_NODE) if gpu else None,
    )


def merged(host: ExecHost, from_jobs: ExecHost | None) -> ExecHost:
    """Only `qstat` reports running reservations, and `qhost` without -q lists no queues."""
    if from_jobs is None:
        return host
    queues = {
        name: queue._replace(
            reserved=from_jobs.queues[name].reserved if name in from_jobs.queues else 0
        )
        for name, queue in host.queues.items()
    }
    return replace(host, queues=queues or from_jobs.queues)


def as_node(host: ExecHost, held: Held | None) -> Node:
    """`held` is None without the job list."""
    queues = host.queues.values()
    cores = host.cores or min(max((queue.slots for queue in queues), default=0), 1_024)
    used = sum(queue.used for queue in queues) or (held.slots if held else 0)
    idle = max(0, cores - used)
    open_slots = idle if host.slots_left is None else min(idle, host.slots_left)
    capped = idle - open_slots
    booked = sum(queue.reserved for queue in queues) - (held.slots_in_reservations if held else 0)
    open_slots = max(0, open_slots - max(0, booked))
    closed = {name: _closure(queue.state) for name, queue in host.queues.items()}
    state = occupancy(used, cores)
    if closed and all("u" in queue.state for queue in queues):
        state = NodeState.DOWN
    elif closed and all(closed.values()):
        state = NodeState.DRAINING if used else NodeState.DRAINED
    elif not host.cores and not closed:
        state = NodeState.UNKNOWN

    # A consumable tells what is left; the total is that and what the jobs hold.
    left = host.gpus_left or 0
    taken = max(0, held.gpus_total - left) if held else 0
    gpus = Gpus("", left + taken, taken, blocked=min(left, held.gpus_reserved if held else 0))
    memory = max(host.memory or 0, host.memory_left or 0) or None
    return Node(
        name=host.name,
        state=state,
        native_state=" ".join(f"{name}:{q.state}" for name, q in host.queues.items() if q.state)
        or state,
        partitions=tuple(host.queues),
        room=tuple(max(0, _quota(queue) - queue.used) for queue in queues),
        quotas=tuple(map(_quota, queues)),
        cores_out=capped,
        cores_total=cores,
        cores_allocated=used,
        cores_blocked=idle - open_slots,
        use_known=bool(closed) or held is not None,
        memory_total=memory,
        memory_allocated=None if host.memory_left is None else (memory or 0) - host.memory_left,
        load=host.load,
        gpus=(gpus,) if gpus.total else (),
        gpu_use_known=held is not None or not used,
        gpu_total_known=held is not None or not used or host.gpus_left is None,
        features=(host.arch,) if host.arch else (),
        reason=", ".join(f"{name} {why}" for name, why in closed.items() if why),
    )


def _quota(queue: Instance) -> int:
    return 0 if _closure(queue.state) or set(queue.state) & set(_ALARMS) else queue.slots


def _closure(letters: str) -> str:
    return next((why for letter, why in _CLOSED.items() if letter in letters), "")
