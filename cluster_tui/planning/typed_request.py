"""A request as it was typed, on the command line or in the form."""

import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

from cluster_tui.model.booking import BookingOptions, NetworkCount
from cluster_tui.model.errors import FieldError, InputError, suggestion
from cluster_tui.model.units import LATEST_TIME, format_full
from cluster_tui.planning.request import (
    EVERYTHING,
    TOO_FAR_AHEAD,
    Element,
    Mode,
    PlanRequest,
    RequestError,
)
from cluster_tui.planning.spec import JobSpec
from cluster_tui.planning.typed_values import (
    LONGEST_WINDOW,
    one_line,
    parse_count,
    parse_features,
    parse_moment,
    parse_names,
    parse_options,
    parse_yes,
)

T = TypeVar("T")
_SUBNET = re.compile(r"(?:(.+):)?(slash_\d\d?)=(\d+)", re.ASCII)


@dataclass(frozen=True)
class TypedRequest:
    """A typed request holds the text of each field, not yet parsed."""

    mode: str = ""
    nodes: str = ""
    walltime: str = ""
    cores: str = ""
    memory: str = ""
    gpus: str = ""
    partition: str = ""
    qos: str = ""
    account: str = ""
    reservation: str = ""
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

    def request(self, now: int, lead: int = 0) -> PlanRequest:
        """Parses the fields, or raises RequestError.

        `lead` is how far ahead a booking must start.
        """
        try:
            spec = JobSpec().with_texts(asdict(self), now)
        except FieldError as error:
            raise RequestError(error.field, error.words) from None
        spec = replace(spec, exclusive=not spec.has_amounts)
        job_request = PlanRequest.for_job(spec, now, lead)
        start = job_request.start
        end = self._read("end", lambda text: parse_moment(text, now, start), job_request.end)
        if end > min(now + 2 * LONGEST_WINDOW, LATEST_TIME):
            raise RequestError("end", TOO_FAR_AHEAD)
        if end <= start:
            raise RequestError("end", f"{format_full(end)} is not after {format_full(start)}")
        elements = self._read("resources", _elements, _elements(""))
        mode, nodes = self._mode(elements, spec)
        return replace(
            job_request,
            end=end,
            mode=mode,
            qos=self._read("qos", one_line, ""),
            account=self._read("account", one_line, ""),
            reservation=self._read("reservation", one_line, ""),
            nodes=nodes,
            elements=tuple(Element(name, count or 0) for name, count in elements.items()),
            avoided=self._read("blacklist", parse_names, ()),
            features=self._read("features", parse_features, ()),
            ratio=self._read("ratio", _ratio, 1.0),
            charter=self._read("charter", parse_yes, False),
            vlan=self._read("vlan", parse_yes, False),
            subnets=self._read("subnet", _subnets, ()),
            details=BookingOptions(
                name=self._read("name", one_line, ""),
                program=self._read("program", one_line, ""),
                queue=self._read("queue", one_line, ""),
                options=self._read("options", parse_options, ()),
            ),
        )

    def _read(self, field: str, parse: Callable[[str], T], default: T) -> T:
        text = getattr(self, field).strip()
        try:
            return parse(text) if text else default
        except InputError as error:
            raise RequestError(field, str(error)) from None

    def _mode(self, elements: dict[str, int | None], spec: JobSpec) -> tuple[Mode, int]:
        """Returns the mode and the number of nodes for one job. Any count selects `free`."""
        counted = [name for name, count in elements.items() if count is not None]
        mode = self._read("mode", _mode, None)
        nodes = spec.nodes
        if nodes and counted:
            raise RequestError("nodes", f"{counted[0]} has a count too; give one or the other")
        if not (nodes or counted or mode or self.resources.strip() or spec.need.whole):
            nodes = 1
        if not (nodes or counted or mode is Mode.FREE):
            return mode or Mode.DATE, 0
        if not nodes and (uncounted := [name for name in elements if name not in counted]):
            raise RequestError("resources", f"{uncounted[0]} needs a count, as in {uncounted[0]}:4")
        return Mode.FREE, nodes


def _mode(text: str) -> Mode | None:
    if text.lower() not in list(Mode):
        raise InputError(f"{text} is not a mode; {suggestion(text, Mode)}")
    return Mode(text.lower())


def _elements(text: str) -> dict[str, int | None]:
    """Returns each element's count, or None if it has none. Counts of the same element add up."""
    counts: dict[str, int | None] = {}
    for item in parse_names(re.sub(r" *: *", ":", text)):
        name, colon, count = item.partition(":")
        if colon:
            counts[name] = (counts.get(name) or 0) + parse_count(count, 0)
        else:
            counts.setdefault(name, None)
    return counts or {EVERYTHING[0]: None}


def _ratio(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+|1\.", text, re.ASCII) or not 0 < float(text) <= 1:
        raise InputError(f"{text!r} is not a share above 0 and up to 1, such as 0.5")
    return float(text)


def _subnets(text: str) -> tuple[tuple[str, NetworkCount], ...]:
    subnets: dict[str, NetworkCount] = {}
    for item in parse_names(text.lower()):
        if not (match := _SUBNET.fullmatch(item)):
            raise InputError(f"{item!r} is not like slash_22=1 or SITE:slash_22=2")
        cluster, size = match[1] or "", match[2]
        before = subnets.get(cluster, NetworkCount(size, 0))
        if before.kind != size:  # large subnets are made of the small ones
            raise InputError(f"ask for subnets of one size, not {before.kind} and {size}")
        subnets[cluster] = NetworkCount(size, before.number + parse_count(match[3]))
    return tuple(subnets.items())
