"""What changes seldom: queue limits, how consumables count, and reservations."""

import re
from datetime import tzinfo
from typing import NamedTuple
from xml.etree.ElementTree import Element

from cluster_tui.model.command import Reply
from cluster_tui.model.node import Partition, Reservation
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers.base import Parsed, parse_each
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.values import Consumables

_CONSUMABLE_COLUMN = 5


class Booking(NamedTuple):
    number: str
    reservation: Reservation
    gpus_now: dict[str, int]
    """By host, while it runs."""


def parse_queues(reply: Reply) -> Parsed[Partition]:
    """`qconf -sq`."""
    text = re.sub(r"\s*\\\n\s*", "", "".join(reply))
    return parse_each(
        filter(str.strip, re.split(r"^(?=qname\s)", text, flags=re.M)), _queue, "queue"
    )


def _queue(text: str) -> Partition:
    fields = dict(re.findall(r"^(\w+)[ \t]+(.*)", text, re.MULTILINE))

    def default(key: str) -> str:
        return str(fields.get(key, "NONE").partition(",[")[0].strip())  # hosts may differ

    lists = default("user_lists")
    return Partition(
        name=word(fields["qname"].strip()),
        time_limit=values.duration(fields["h_rt"].partition(",[")[0].strip()),
        access="" if lists == "NONE" else clean(f"the lists {lists}"),
        restricted=lists != "NONE",
    )


def parse_counting(reply: Reply) -> dict[str, str]:
    """`qconf -sc`: the consumables that are not taken once for each slot."""
    rows = (line.split() for line in reply if not line.startswith("#"))
    kinds = {row[0]: row[_CONSUMABLE_COLUMN] for row in rows if len(row) > _CONSUMABLE_COLUMN}
    return {name: kind for name, kind in kinds.items() if kind in ("JOB", "HOST")}


def parse_bookings(document: Element, names: Consumables, zone: tzinfo | None) -> Parsed[Booking]:
    def booking(element: Element) -> Booking:
        fields = {child.tag: (child.text or "").strip() for child in element}
        if (start := values.moment(fields["start_time"], zone)) is None:
            raise KeyError("start_time")
        slots: dict[str, int] = {}
        for grant in element.iter("granted_slots"):
            host = word(grant.attrib["queue_instance"].partition("@")[2])
            slots[host] = slots.get(host, 0) + values.whole(grant.attrib["slots"])
        asked = {each.attrib["name"]: each.get("type") for each in element.iter("resource")}
        gpus = {}
        if fields.get("state") == "r" and (gpu := names.gpu(asked)):
            taken = names.taken(gpu, values.whole(asked[gpu]), slots.values())
            gpus = dict(zip(slots, taken, strict=True))
        number = str(int(fields["id"]))
        reservation = Reservation(
            name=clean(f"{number} {fields.get('name', '')}".strip()),
            start=start,
            end=values.moment(fields["end_time"], zone),
            nodes=tuple(slots),
            whole_nodes=False,
            access=clean(f"user {fields['owner']}"),
        )
        return Booking(number, reservation, gpus)

    return parse_each(
        document.iter("ar_summary"), booking, "reservation", lambda e: e.findtext("id", "")
    )
