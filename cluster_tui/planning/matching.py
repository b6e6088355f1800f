"""Dealing nodes to elements that overlap, so that no node counts twice."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

H = TypeVar("H", bound=Hashable)


def assign(
    wanted: Sequence[int],
    choices: Sequence[Sequence[H]],
    in_order: Callable[[list[H]], Iterable[H]] = list,
) -> list[list[H]] | None:
    """That many of its choices for each, the narrowest served first; for 0, all that are left.

    None if it cannot be done. `in_order` ranks what is still free when one's turn comes.
    """
    owner: dict[H, int] = {}
    free: dict[int, Iterator[H]] = {}

    def gain(taker: int, asked: set[int]) -> bool:
        """One more: a free one, or one whose owner can gain another."""
        for item in free[taker]:
            if item not in owner:
                owner[item] = taker
                return True
        for item in choices[taker]:
            if (other := owner[item]) not in asked:
                asked.add(other)
                if gain(other, asked):
                    owner[item] = taker
                    return True
        return False

    turns = sorted(range(len(wanted)), key=lambda i: (not wanted[i], len(choices[i])))
    for taker in turns:
        free[taker] = iter(in_order([item for item in choices[taker] if item not in owner]))
        if not wanted[taker]:
            owner.update(dict.fromkeys(free[taker], taker))
        elif not all(gain(taker, {taker}) for _ in range(wanted[taker])):
            return None
    return [[item for item in own if owner.get(item) == i] for i, own in enumerate(choices)]
