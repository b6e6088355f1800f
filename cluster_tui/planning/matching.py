"""Assigns nodes to elements that overlap, so that no node counts twice."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

H = TypeVar("H", bound=Hashable)


def assign(
    wanted: Sequence[int],
    choices: Sequence[Sequence[H]],
    in_order: Callable[[list[H]], Iterable[H]] = list,
) -> list[list[H]] | None:
    """Gives each taker the number of its choices that it wants, or returns None if it cannot.

    The taker with the fewest choices is served first. One that wants 0 comes last, and gets all
    that are left. `in_order` ranks the choices that are still free when a taker's turn comes.
    """
    matching = _Matching(choices)
    owner = matching.owner
    for taker in sorted(range(len(wanted)), key=lambda i: (not wanted[i], len(choices[i]))):
        free = [item for item in choices[taker] if item not in owner]
        matching.free[taker] = iter(in_order(free))
        if not wanted[taker]:
            owner.update(dict.fromkeys(matching.free[taker], taker))
        elif not all(matching.give_one(taker, {taker}) for _ in range(wanted[taker])):
            return None
    return [
        [item for item in items if owner.get(item) == taker] for taker, items in enumerate(choices)
    ]


class _Matching(Generic[H]):
    """A bipartite matching grows by one augmenting path at a time."""

    def __init__(self, choices: Sequence[Sequence[H]]) -> None:
        self._choices = choices
        self.owner: dict[H, int] = {}
        self.free: dict[int, Iterator[H]] = {}

    def give_one(self, taker: int, visited: set[int]) -> bool:
        """Gives the taker one more item: a free one, or one whose owner can be given another."""
        for item in self.free[taker]:
            if item not in self.owner:
                self.owner[item] = taker
                return True
        for item in self._choices[taker]:
            if (other := self.owner[item]) not in visited:
                visited.add(other)
                if self.give_one(other, visited):
                    self.owner[item] = taker
                    return True
        return False
