"""Smaller requests: those that start sooner, and the nearest that fits at all."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.text import counted
from cluster_tui.model.units import GIB, MIB, MINUTE, spell_duration
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.request import WINDOW, PlanRequest
from cluster_tui.planning.search import SlotSearch
from cluster_tui.planning.slot import Slot

_WORTH_WAITING = 5 * MINUTE


class Alternative(NamedTuple):
    words: str
    """How it differs."""
    changes: Mapping[str, str]
    """To the fields of `Wording`."""
    slot: Slot


class _Dimension(NamedTuple):
    size: int
    """In whole units; at 1 there is nothing to give up."""
    resized: Callable[[PlanRequest, int], PlanRequest]
    words: Callable[[int], str]
    changes: Callable[[int], dict[str, str]]


def _dimensions(asked: PlanRequest) -> Iterator[_Dimension]:
    """What users give up first comes first."""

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
        yield _counts(asked)
    need = asked.need
    prefix = need.gpu_type and f"{need.gpu_type}:"
    unit, letter = (GIB, "G") if need.memory >= 2 * GIB else (MIB, "M")
    yield _of_need("gpus", need.gpus, 1, lambda n: counted(n, "GPU"), lambda n: f"{prefix}{n}")
    yield _of_need("cores", need.cores, 1, lambda n: counted(n, "core"), str)
    yield _of_need("memory", need.memory, unit, lambda n: f"{n}{letter}", lambda n: f"{n}{letter}")


def _counts(asked: PlanRequest) -> _Dimension:
    def capped(request: PlanRequest, most: int) -> PlanRequest:
        elements = (each._replace(wanted=min(each.wanted, most)) for each in asked.elements)
        return replace(request, elements=tuple(elements))

    def spelt(most: int) -> str:
        return ",".join(f"{name}:{count}" for name, count in capped(asked, most).elements)

    largest = max(each.wanted for each in asked.elements)
    return _Dimension(largest, capped, spelt, lambda most: {"resources": spelt(most)})


def _of_need(
    field: str, amount: int, unit: int, words: Callable[[int], str], spelt: Callable[[int], str]
) -> _Dimension:
    def resized(request: PlanRequest, size: int) -> PlanRequest:
        return replace(request, need=request.need._replace(**{field: size * unit}))  # type: ignore[arg-type]

    return _Dimension(
        -(-amount // unit), resized, lambda n: f"{words(n)} a node", lambda n: {field: spelt(n)}
    )


def _largest(
    scope: Candidates, request: PlanRequest, dimension: _Dimension, least: int, by: int | None
) -> Alternative | None:
    """The most of it, below what was asked, that has a slot which starts by then."""
    found = {}

    def fails(size: int) -> bool:
        smaller = dimension.resized(request, size)
        if by is not None:
            smaller = replace(smaller, end=min(smaller.end, by + smaller.walltime))
        found[size] = SlotSearch(scope, smaller).first()
        return found[size] is None

    if least >= dimension.size or fails(least):
        return None
    size = least + bisect_left(range(least + 1, dimension.size), True, key=fails)
    slot = found[size]
    return slot and Alternative(dimension.words(size), dimension.changes(size), slot)


def trade_offs(scope: Candidates, request: PlanRequest, slot: Slot) -> Iterator[Alternative | None]:
    """None for each try that came to nothing, so that the caller can give up in between."""
    if slot.start - request.start < _WORTH_WAITING:
        return
    for position, dimension in enumerate(_dimensions(request)):
        # A tenth of the time is another job; a tenth of the nodes may do.
        least = max(1, dimension.size // 10) if position == 0 else 1
        at_once = _largest(scope, request, dimension, least, request.start)
        if at_once and position == 0:
            at_once = _with_time_to_decide(scope, request, dimension, at_once)
        half = (dimension.size + 1) // 2
        if at_once or half >= dimension.size:
            yield at_once
            continue
        sooner = SlotSearch(scope, dimension.resized(request, half)).first()
        worth_it = sooner and slot.start - sooner.start >= _WORTH_WAITING
        yield (
            _largest(scope, request, dimension, half, sooner.start) if sooner and worth_it else None
        )


def _with_time_to_decide(
    scope: Candidates, request: PlanRequest, walltime: _Dimension, longest: Alternative
) -> Alternative:
    """The very longest that starts now would no longer fit a minute later."""
    length, later = longest.slot.end - longest.slot.start, request.start + _WORTH_WAITING
    if SlotSearch(
        scope, replace(request, walltime=length, start=later, end=later + length)
    ).first():
        return longest
    minutes = (length - _WORTH_WAITING) // MINUTE
    slot = SlotSearch(scope, walltime.resized(request, minutes)).first() if minutes > 0 else None
    return (
        Alternative(walltime.words(minutes), walltime.changes(minutes), slot) if slot else longest
    )


def nearest(scope: Candidates, request: PlanRequest) -> Iterator[Alternative | None]:
    """Changes of one thing; failing those, of several."""
    dimensions = [each for each in _dimensions(request) if each.size > 1]
    found = False
    usual_end = min([request.start + WINDOW, *(calendar.horizon for calendar in scope.calendars)])
    if request.end < usual_end and (
        slot := SlotSearch(scope, replace(request, end=usual_end)).first()
    ):
        found = True
        yield Alternative("a later end", {"end": ""}, slot)
    for dimension in dimensions:
        yield (alternative := _largest(scope, request, dimension, 1, None))
        found = found or bool(alternative)
    if not found and len(dimensions) > 1:
        yield _from_the_least(scope, request, dimensions)


def _from_the_least(
    scope: Candidates, request: PlanRequest, dimensions: list[_Dimension]
) -> Alternative | None:
    """Each grows back in turn, the node's size first."""
    sizes = [1] * len(dimensions)

    def built() -> PlanRequest:
        smaller = request
        for dimension, size in zip(dimensions, sizes, strict=True):
            smaller = smaller if size == dimension.size else dimension.resized(smaller, size)
        return smaller

    if not SlotSearch(scope, built()).first():
        return None
    for index in reversed(range(len(dimensions))):

        def fails(size: int, index: int = index) -> bool:
            sizes[index] = size
            return SlotSearch(scope, built()).first() is None

        sizes[index] = 1 + bisect_left(range(2, dimensions[index].size + 1), True, key=fails)
    changed = [(each, n) for each, n in zip(dimensions, sizes, strict=True) if n < each.size]
    changes = {key: text for each, n in changed for key, text in each.changes(n).items()}
    slot = SlotSearch(scope, built()).first()
    return slot and Alternative(" and ".join(each.words(n) for each, n in changed), changes, slot)
