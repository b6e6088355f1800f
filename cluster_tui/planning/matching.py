"""Dealing nodes to elements that overlap, so that no node counts twice."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

H = TypeVar("H", bound=Hashable)


def assign(
    wanted: Sequence[int],
    choices: Sequence[Sequence[H]],
    in_order: Callable[[list[H]], Iterable[H]] = list,
) -> list[list[H]] | None:
    """That many of its choices for each, the narrowest served first; for 0, all that are left.

    None if it cannot be done. `in_order` ranks what is still free when one's turn comes.
    """
    deal = _Deal(choices)
    for taker in sorted(range(len(wanted)), key=lambda i: (not wanted[i], len(choices[i]))):
        deal.free[taker] = iter(
            in_order([item for item in choices[taker] if item not in deal.owner])
        )
        if not wanted[taker]:
            deal.owner.update(dict.fromkeys(deal.free[taker], taker))
        elif not all(deal.gain(taker, {taker}) for _ in range(wanted[taker])):
            return None
    return [[item for item in own if deal.owner.get(item) == i] for i, own in enumerate(choices)]


class _Deal(Generic[H]):
    def __init__(self, choices: Sequence[Sequence[H]]) -> None:
        self._choices = choices
        self.owner: dict[H, int] = {}
        self.free: dict[int, Iterator[H]] = {}

    def gain(self, taker: int, asked: set[int]) -> bool:
        """One more: a free one, or one whose owner can gain another."""
        for item in self.free[taker]:
            if item not in self.owner:
                self.owner[item] = taker
                return True
        for item in self._choices[taker]:
            if (other := self.owner[item]) not in asked:
                asked.add(other)
                if self.gain(other, asked):
                    self.owner[item] = taker
                    return True
        return False
