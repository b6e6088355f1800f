"""What changes seldom: queue limits, how consumables count, and reservations."""

import re
from collections.abc import Iterator
from datetime import tzinfo
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cluster_tui.model.command import Reply
from cluster_tui.model.job import Share
from cluster_tui.model.node import Partition, Reservation, Rule
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.parsing import parse_each

_CONSUMABLE_COLUMN = 5
_SETTING = re.compile(r"^(\w+)[ \t]+(.*)", re.MULTILINE)


class AdvanceReservation(NamedTuple):
    number: str
    reservation: Reservation
    gpus_now: dict[str, int]
    """The GPUs that the reservation holds on each host, if it is running."""


def queue_settings(reply: Reply) -> list[dict[str, str]]:
    """Reads each queue's values from `qconf -sq`.

    Exceptions for some hosts are left out, but for the parallel environments that they add.
    """
    text = re.sub(r"\s*\\\n\s*", "", "".join(reply))
    blocks = filter(str.strip, re.split(r"^(?=qname\s)", text, flags=re.MULTILINE))
    return [{key: _setting(key, value) for key, value in _SETTING.findall(b)} for b in blocks]


def _setting(key: str, value: str) -> str:
    if key == "pe_list":
        return re.sub(r"\[[^=\]]*=|\]", " ", value).strip()
    return value.partition(",[")[0].strip()


def listed(text: str) -> tuple[str, ...]:
    return tuple(word(name) for name in re.split(r"[\s,]+", text) if name not in ("", "NONE"))


def parse_queues(reply: Reply) -> Parsed[Partition]:
    return parse_each(queue_settings(reply), _queue, "queue", lambda each: each.get("qname", ""))


def _queue(fields: dict[str, str]) -> Partition:
    allowed, denied = (listed(fields.get(key, "")) for key in ("user_lists", "xuser_lists"))
    rules = Rule("list", allowed), Rule("list", denied, deny=True)
    return Partition(
        name=word(fields["qname"]),
        time_limit=values.duration(fields["h_rt"]),
        access=f"the lists {' '.join(allowed)}" if allowed else "",
        restricted=bool(allowed),
        rules=tuple(rule for rule in rules if rule.names),
    )


def parse_counting(reply: Reply) -> dict[str, str]:
    """Reads from `qconf -sc` the consumables that are not taken once for each slot."""
    rows = (line.split() for line in reply if not line.startswith("#"))
    kinds = {row[0]: row[_CONSUMABLE_COLUMN] for row in rows if len(row) > _CONSUMABLE_COLUMN}
    return {name: kind for name, kind in kinds.items() if kind in ("JOB", "HOST")}


def parse_reservations(
    document: Element, names: Consumables, zone: tzinfo | None
) -> Parsed[AdvanceReservation]:
    def booking(element: Element) -> AdvanceReservation:
        fields = {child.tag: (child.text or "").strip() for child in element}
        if (start := values.moment(fields["start_time"], zone)) is None:
            raise KeyError("start_time")
        slots: dict[str, int] = {}
        for instance, count in _granted(element):
            host = word(instance.partition("@")[2])
            slots[host] = slots.get(host, 0) + values.whole(count)
        asked = {each.attrib["name"]: each.get("type") for each in element.iter("resource")}
        gpu, memory = names.gpu(asked) or "", names.memory(asked) or ""
        gpus = names.taken(gpu, values.number(asked.get(gpu)) or 0, slots.values())
        sizes = names.taken(memory, values.size(asked.get(memory)) or 0, slots.values())
        each = zip(slots.values(), gpus, sizes, strict=True)
        number = str(int(fields["id"]))
        reservation = Reservation(
            name=clean(f"{number} {fields.get('name', '')}".strip()),
            start=start,
            end=values.moment(fields["end_time"], zone),
            nodes=tuple(slots),
            whole_nodes=False,
            id=number,
            owners=(word(fields["owner"]),),
            shares=tuple(Share(cores, count, memory=size) for cores, count, size in each),
            access=clean(f"user {fields['owner']}"),
        )
        running = fields.get("state") == "r"
        return AdvanceReservation(
            number, reservation, dict(zip(slots, gpus, strict=True)) if running else {}
        )

    return parse_each(
        document.iter("ar_summary"), booking, "reservation", lambda e: e.findtext("id", "")
    )


def _granted(reservation: Element) -> Iterator[tuple[str, str]]:
    """Yields each queue instance with its slots. Open Cluster Scheduler 9.1 has its own tags."""
    for grant in reservation.iter("granted_slots"):
        yield grant.attrib["queue_instance"], grant.attrib["slots"]
    for grant in reservation.iter("exec_queue"):
        yield grant.findtext("queue_instance", ""), grant.findtext("slots", "")
