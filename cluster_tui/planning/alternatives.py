"""Smaller requests: those that start sooner, and the nearest that fits at all."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.forecast import Range
from cluster_tui.model.text import counted
from cluster_tui.model.units import GIB, MIB, MINUTE, spell_duration
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.request import WINDOW, PlanRequest
from cluster_tui.planning.search import SlotSearch
from cluster_tui.planning.slot import Slot

_WORTH_WAITING = 5 * MINUTE


class Alternative(NamedTuple):
    """An alternative is a changed request, with the slot that it would get."""

    words: str
    """These words say how the alternative differs from the request."""
    changes: Mapping[str, str]
    """These fields of `TypedRequest` get new texts."""
    slot: Slot
    likely: Range | None = None

    @property
    def likely_end(self) -> int:
        """Without a forecast, it is the end of the slot."""
        return (
            self.slot.end - self.slot.start + (self.likely.p50 if self.likely else self.slot.start)
        )


class _Dimension(NamedTuple):
    """A dimension is one amount of a request that can be reduced, such as its walltime."""

    size: int
    """The request asks for this many whole units; at 1 there is nothing to give up."""
    resized: Callable[[PlanRequest, int], PlanRequest]
    words: Callable[[int], str]
    changes: Callable[[int], dict[str, str]]


def _dimensions(asked: PlanRequest) -> Iterator[_Dimension]:
    """Yields the dimensions in the order in which users give them up, the walltime first."""

    def shorter(minutes: int) -> str:
        less = spell_duration(asked.walltime - minutes * MINUTE)
        return f"{less} shorter ({spell_duration(minutes * MINUTE)})"

    yield _Dimension(
        -(-asked.walltime // MINUTE),
        lambda request, minutes: replace(request, walltime=minutes * MINUTE),
        shorter,
        lambda minutes: {"walltime": spell_duration(minutes * MINUTE)},
    )
    if asked.nodes:
        yield _Dimension(
            asked.nodes,
            lambda request, nodes: replace(request, nodes=nodes),
            lambda nodes: counted(nodes, "node"),
            lambda nodes: {"nodes": str(nodes)},
        )
    else:
        yield _element_dimension(asked)
    need = asked.need
    prefix = f"{need.gpu_type}:" if need.gpu_type else ""
    unit, letter = (GIB, "G") if need.memory >= 2 * GIB else (MIB, "M")
    yield _need_dimension(
        "gpus", need.gpus, 1, lambda n: counted(n, "GPU"), lambda n: f"{prefix}{n}"
    )
    yield _need_dimension("cores", need.cores, 1, lambda n: counted(n, "core"), str)
    yield _need_dimension(
        "memory", need.memory, unit, lambda n: f"{n}{letter}", lambda n: f"{n}{letter}"
    )


def _element_dimension(asked: PlanRequest) -> _Dimension:
    """Returns the dimension that caps the count of every element."""

    def capped(request: PlanRequest, most: int) -> PlanRequest:
        elements = (
            element._replace(wanted=min(element.wanted, most)) for element in asked.elements
        )
        return replace(request, elements=tuple(elements))

    def as_typed(most: int) -> str:
        return ",".join(f"{name}:{count}" for name, count in capped(asked, most).elements)

    largest = max(element.wanted for element in asked.elements)
    return _Dimension(largest, capped, as_typed, lambda most: {"resources": as_typed(most)})


def _need_dimension(
    field: str, amount: int, unit: int, words: Callable[[int], str], as_typed: Callable[[int], str]
) -> _Dimension:
    """Returns the dimension for one field of the need on each node."""

    def resized(request: PlanRequest, size: int) -> PlanRequest:
        return replace(request, need=request.need._replace(**{field: size * unit}))  # type: ignore[arg-type]

    return _Dimension(
        -(-amount // unit), resized, lambda n: f"{words(n)} a node", lambda n: {field: as_typed(n)}
    )


def _largest(
    candidates: Candidates,
    request: PlanRequest,
    dimension: _Dimension,
    least: int,
    latest_start: int | None,
) -> Alternative | None:
    """Bisects for the largest size, below the requested one, that has a slot early enough."""
    slots = {}

    def fails(size: int) -> bool:
        smaller = dimension.resized(request, size)
        if latest_start is not None:
            smaller = replace(smaller, end=min(smaller.end, latest_start + smaller.walltime))
        slots[size] = SlotSearch(candidates, smaller).first()
        return slots[size] is None

    if least >= dimension.size or fails(least):
        return None
    size = least + bisect_left(range(least + 1, dimension.size), True, key=fails)
    slot = slots[size]
    return Alternative(dimension.words(size), dimension.changes(size), slot) if slot else None


def trade_offs(
    candidates: Candidates, request: PlanRequest, slot: Slot
) -> Iterator[Alternative | None]:
    """Yields smaller requests that start sooner than the slot.

    A try that finds nothing yields None, so that the caller can give up between tries.
    """
    if slot.start - request.start < _WORTH_WAITING:
        return
    for position, dimension in enumerate(_dimensions(request)):
        is_walltime = position == 0
        # Less than a tenth of the time makes it another job; so few of the nodes may still do.
        least = max(1, dimension.size // 10) if is_walltime else 1
        at_once = _largest(candidates, request, dimension, least, request.start)
        if at_once and is_walltime:
            at_once = _with_time_to_decide(candidates, request, dimension, at_once)
        half = (dimension.size + 1) // 2
        if at_once or half >= dimension.size:
            yield at_once
            continue
        sooner = SlotSearch(candidates, dimension.resized(request, half)).first()
        if sooner and slot.start - sooner.start >= _WORTH_WAITING:
            yield _largest(candidates, request, dimension, half, sooner.start)
        else:
            yield None


def _with_time_to_decide(
    candidates: Candidates, request: PlanRequest, walltime: _Dimension, longest: Alternative
) -> Alternative:
    """Shortens the longest walltime that starts now, if it would not fit a few minutes later."""
    length = longest.slot.end - longest.slot.start
    later = request.start + _WORTH_WAITING
    delayed = replace(request, walltime=length, start=later, end=later + length)
    if SlotSearch(candidates, delayed).first():
        return longest
    minutes = (length - _WORTH_WAITING) // MINUTE
    if minutes > 0 and (slot := SlotSearch(candidates, walltime.resized(request, minutes)).first()):
        return Alternative(walltime.words(minutes), walltime.changes(minutes), slot)
    return longest


def nearest(candidates: Candidates, request: PlanRequest) -> Iterator[Alternative | None]:
    """Yields requests that have a slot and differ in one thing or, failing that, in several.

    A try that finds nothing yields None, as in `trade_offs`.
    """
    dimensions = [dimension for dimension in _dimensions(request) if dimension.size > 1]
    found = False
    horizons = [calendar.horizon for calendar in candidates.calendars]
    usual_end = min([request.start + WINDOW, *horizons])
    if request.end < usual_end:
        slot = SlotSearch(candidates, replace(request, end=usual_end)).first()
        if slot:
            found = True
            yield Alternative("a later end", {"end": ""}, slot)
    for dimension in dimensions:
        alternative = _largest(candidates, request, dimension, 1, None)
        found = found or alternative is not None
        yield alternative
    if not found and len(dimensions) > 1:
        yield _grown_from_smallest(candidates, request, dimensions)


def _grown_from_smallest(
    candidates: Candidates, request: PlanRequest, dimensions: list[_Dimension]
) -> Alternative | None:
    """Shrinks every dimension to 1, and grows each back in turn, the size of a node first."""
    sizes = [1] * len(dimensions)

    def resized_request() -> PlanRequest:
        smaller = request
        for dimension, size in zip(dimensions, sizes, strict=True):
            if size != dimension.size:
                smaller = dimension.resized(smaller, size)
        return smaller

    if not SlotSearch(candidates, resized_request()).first():
        return None
    for index in reversed(range(len(dimensions))):

        def fails(size: int, index: int = index) -> bool:
            sizes[index] = size
            return SlotSearch(candidates, resized_request()).first() is None

        sizes[index] = 1 + bisect_left(range(2, dimensions[index].size + 1), True, key=fails)
    words = []
    changes: dict[str, str] = {}
    for dimension, size in zip(dimensions, sizes, strict=True):
        if size < dimension.size:
            words.append(dimension.words(size))
            changes |= dimension.changes(size)
    slot = SlotSearch(candidates, resized_request()).first()
    return Alternative(" and ".join(words), changes, slot) if slot else None
