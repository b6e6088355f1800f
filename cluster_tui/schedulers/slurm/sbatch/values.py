"""The values of sbatch's options, in its own units. Each function raises ValueError with advice."""

import re
from math import ceil

from cluster_tui.batch.effective import UNLIMITED
from cluster_tui.model.units import DAY, HOUR, MIB, MINUTE

_TIME = re.compile(r"(?:(\d{1,9})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", re.ASCII)
_MEMORY = re.compile(r"(\d{1,15})(?:([kmgt])(?:i?b)?)?", re.ASCII | re.IGNORECASE)
_COUNT = re.compile(r"\+?(\d{1,9})([km]?)", re.ASCII | re.IGNORECASE)
_MULTIPLES = {"": 1, "k": 2**10, "m": 2**20}


def walltime(text: str) -> int:
    """Returns the seconds. Slurm counts in whole minutes, and takes 0 for no limit."""
    if text.upper() in ("-1", "INFINITE", "UNLIMITED"):
        return UNLIMITED
    if not (match := _TIME.fullmatch(text)):
        raise ValueError("write minutes, MM:SS, HH:MM:SS or D-HH:MM")
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] is None and match[4] is None:
        seconds = first * MINUTE + second
    else:
        seconds = days * DAY + first * HOUR + second * MINUTE + third
    return min(ceil(seconds / MINUTE) * MINUTE or UNLIMITED, UNLIMITED)


def memory(text: str) -> int:
    """Returns the bytes. A number without a unit counts megabytes."""
    if not (match := _MEMORY.fullmatch(text)):
        raise ValueError("write a whole number with K, M, G or T, as in 1500M")
    size: int = int(match[1]) * 1024 ** " kmgt".index((match[2] or "m").lower())
    return ceil(size / MIB) * MIB


def count(text: str) -> int:
    if not (match := _COUNT.fullmatch(text)):
        raise ValueError("write a whole number")
    return int(match[1]) * _MULTIPLES[match[2].lower()]


def node_range(text: str) -> tuple[int, int]:
    """Returns the least and the most of `2`, `2-4`, or a list such as `1,2,4` or `2-8:2`."""
    try:
        counts = [count(part) for part in re.split("[,-]", re.sub(r":\d+", "", text))]
    except ValueError:
        raise ValueError("write a number, or a range such as 2-4") from None
    if "," not in text and counts != sorted(counts):
        raise ValueError("write the smaller number first")
    return min(counts), max(counts)


def gpus(text: str) -> tuple[str, int]:
    """Returns the type and the number of `2`, `a100:2` or `a100`. Several types count as any."""
    types, total = set(), 0
    for item in text.split(","):
        kind, _, number = item.rpartition(":")
        if not _COUNT.fullmatch(number):
            kind, number = item, "1"
        types.add(kind)
        total += count(number)
    return types.pop() if len(types) == 1 else "", total


def split_gres(text: str) -> tuple[str, list[str]]:
    """Returns the GPUs of a --gres as `gpus` reads them, or nothing, and its other items."""
    found, others = [], []
    for item in text.split(","):
        name, _, rest = re.sub("^gres[:/]", "", item).replace("=", ":").partition(":")
        if name == "gpu":
            found.append(rest or "1")
        elif name and name.lower() != "none":
            others.append(item)
    return ",".join(found), others
