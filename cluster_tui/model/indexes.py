"""The indexes of an array's tasks, as in 1-9:2,20."""

import re
from collections.abc import Iterable, Sequence

MOST_TASKS = 100_000
_HIGHEST_INDEX = 999_999_999
_RANGE = re.compile(r"(\d{1,30})(?:-(\d{1,30})(?::(\d{1,30}))?)?", re.ASCII)


def parse_indexes(text: str) -> tuple[int, ...]:
    """Returns the indexes in order, each once. Raises ValueError."""
    indexes: set[int] = set()
    listed_count = 0
    for part in text.split(","):
        if not (match := _RANGE.fullmatch(part)):
            raise ValueError(f"{text[:30]!r} is not a list of tasks, such as 1-100 or 2,5,10-20:2")
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        if last < first or not step:
            raise ValueError(f"{part} names no task")
        tasks = range(first, last + 1, step)[: MOST_TASKS + 1]
        indexes.update(tasks)
        listed_count += len(tasks)
        if len(indexes) > MOST_TASKS or listed_count > 10 * MOST_TASKS:  # ranges may overlap
            raise ValueError(f"an array can have {MOST_TASKS:,} tasks at most")
        if tasks[-1] > _HIGHEST_INDEX:
            raise ValueError(f"a task's index can be {_HIGHEST_INDEX:,} at most")
    return tuple(sorted(indexes))


def progressions(indexes: Iterable[int]) -> list[range]:
    """Returns a few ranges, each with its own step, that hold exactly these indexes."""
    ranges: list[range] = []
    for index in sorted(indexes):
        if ranges and len(last := ranges[-1]) == 1:
            ranges[-1] = range(last.start, index + 1, index - last.start)
        elif ranges and index == ranges[-1][-1] + ranges[-1].step:
            ranges[-1] = range(ranges[-1].start, index + 1, ranges[-1].step)
        else:
            ranges.append(range(index, index + 1))
    return ranges


def spell_indexes(indexes: Iterable[int]) -> str:
    return ",".join(map(_spell, progressions(indexes)))


def _spell(run: range) -> str:
    if len(run) == 1 or (len(run) <= 3 and run.step > 1):
        return ",".join(map(str, run))
    step = f":{run.step}" if run.step > 1 else ""
    return f"{run[0]}-{run[-1]}{step}"


def spell_array(indexes: Sequence[int], throttle: int | str) -> str:
    """Spells the field `array`, with its throttle unless that is empty or 0."""
    return f"{spell_indexes(indexes)}%{throttle}" if throttle else spell_indexes(indexes)
