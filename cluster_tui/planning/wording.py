"""A request as it was typed, on the command line or in the form."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from cluster_tui.model.booking import Details, Extra, Need
from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.units import HOUR, LATEST_TIME, format_full
from cluster_tui.planning.request import EVERYTHING, WINDOW, Element, Mode, Request, RequestError
from cluster_tui.planning.typed import (
    LONGEST_WINDOW,
    one_line,
    parse_count,
    parse_gpus,
    parse_memory,
    parse_moment,
    parse_options,
    parse_walltime,
    parse_yes,
)

T = TypeVar("T")
_MOST_ELEMENTS = 1_000
_ITEM = re.compile(r"(?:[^,\s\[]|\[[^\]]*\]?)+")  # a host list has commas inside its brackets
_SUBNET = re.compile(r"(?:(.+):)?(slash_\d\d?)=(\d+)", re.ASCII)


@dataclass(frozen=True)
class Wording:
    mode: str = ""
    nodes: str = ""
    walltime: str = ""
    cores: str = ""
    memory: str = ""
    gpus: str = ""
    partition: str = ""
    features: str = ""
    resources: str = ""
    blacklist: str = ""
    start: str = ""
    end: str = ""
    ratio: str = ""
    charter: str = ""
    vlan: str = ""
    subnet: str = ""
    queue: str = ""
    name: str = ""
    program: str = ""
    options: str = ""

    def request(self, now: int, lead: int = 0) -> Request:
        """`lead` is how far ahead a booking must start."""
        start = max(now, self._read("start", lambda text: parse_moment(text, now, now), now + lead))
        walltime = self._read("walltime", parse_walltime, HOUR)
        usual_end = start + min(max(WINDOW, 2 * walltime), LONGEST_WINDOW)
        end = self._read("end", lambda text: parse_moment(text, now, start), usual_end)
        if start > now + LONGEST_WINDOW or end > min(now + 2 * LONGEST_WINDOW, LATEST_TIME):
            late = "start" if start > now + LONGEST_WINDOW else "end"
            raise RequestError(late, "a slot can start a year ahead at most, and end two ahead")
        if end <= start:
            raise RequestError("end", f"{format_full(end)} is not after {format_full(start)}")
        gpu_type, gpus = self._read("gpus", parse_gpus, ("", 0))
        cores, memory = self._read("cores", parse_count, 0), self._read("memory", parse_memory, 0)
        need = Need(cores or int(bool(memory or gpus)), memory, gpus, gpu_type)
        elements = self._read("resources", _elements, _elements(""))
        mode, nodes = self._mode(elements, need)
        return Request(
            start=start,
            end=end,
            walltime=walltime,
            mode=mode,
            nodes=nodes,
            need=need,
            elements=tuple(Element(name, count or 0) for name, count in elements.items()),
            avoided=self._read("blacklist", _items, ()),
            partitions=self._read("partition", _items, ()),
            features=self._read("features", _features, ()),
            ratio=self._read("ratio", _ratio, 1.0),
            charter=self._read("charter", parse_yes, False),
            vlan=self._read("vlan", parse_yes, False),
            subnets=self._read("subnet", _subnets, ()),
            details=Details(
                name=self._read("name", one_line, ""),
                program=self._read("program", one_line, ""),
                queue=self._read("queue", one_line, ""),
                options=self._read("options", parse_options, ()),
            ),
            soonest=now + lead,
        )

    def _read(self, field: str, parse: Callable[[str], T], default: T) -> T:
        text = getattr(self, field).strip()
        try:
            return parse(text) if text else default
        except InputError as error:
            raise RequestError(field, str(error)) from None

    def _mode(self, elements: dict[str, int | None], need: Need) -> tuple[Mode, int]:
        """A count selects `free`."""
        counted = [name for name, count in elements.items() if count is not None]
        mode = self._read("mode", _mode, None)
        nodes = self._read("nodes", parse_count, 0)
        if nodes and counted:
            raise RequestError("nodes", f"{counted[0]} has a count too; give one or the other")
        if not (nodes or counted or mode or self.resources.strip() or need.whole):
            nodes = 1
        if not (nodes or counted or mode is Mode.FREE):
            return mode or Mode.DATE, 0
        if not nodes and (bare := [name for name in elements if name not in counted]):
            raise RequestError("resources", f"{bare[0]} needs a count, as in {bare[0]}:4")
        return Mode.FREE, nodes


def _mode(text: str) -> Mode | None:
    if text.lower() not in list(Mode):
        raise InputError(f"{text} is not a mode; {suggestion(text, Mode)}")
    return Mode(text.lower())


def _items(text: str) -> tuple[str, ...]:
    if len(items := _ITEM.findall(one_line(text))) > _MOST_ELEMENTS:
        raise InputError(f"more than {_MOST_ELEMENTS:,} names; write a range, as in cpu[01-64]")
    return tuple(items)


def _elements(text: str) -> dict[str, int | None]:
    """An element that is named twice has the sum of its counts."""
    found: dict[str, int | None] = {}
    for item in _items(re.sub(r" *: *", ":", text)):
        name, colon, count = item.partition(":")
        found[name] = (found.get(name) or 0) + parse_count(count, 0) if colon else found.get(name)
    return found or {EVERYTHING[0]: None}


def _features(text: str) -> tuple[tuple[str, ...], ...]:
    groups = filter(None, re.split(r"[,&\s]+", re.sub(r" *\| *", "|", one_line(text))))
    return tuple(names for group in groups if (names := tuple(filter(None, group.split("|")))))


def _ratio(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+|1\.", text, re.ASCII) or not 0 < float(text) <= 1:
        raise InputError(f"{text!r} is not a share above 0 and up to 1, such as 0.5")
    return float(text)


def _subnets(text: str) -> tuple[tuple[str, Extra], ...]:
    found: dict[str, Extra] = {}
    for item in _items(text.lower()):
        if not (match := _SUBNET.fullmatch(item)):
            raise InputError(f"{item!r} is not like slash_22=1 or SITE:slash_22=2")
        site, size = match[1] or "", match[2]
        before = found.get(site, Extra(size, 0))
        if before.kind != size:  # the large ones are made of the small ones
            raise InputError(f"ask for subnets of one size, not {before.kind} and {size}")
        found[site] = Extra(size, before.number + parse_count(match[3]))
    return tuple(found.items())
