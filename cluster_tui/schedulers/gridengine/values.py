"""Single values as Grid Engine prints them. Anything else is a ValueError."""

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from cluster_tui.schedulers import numbers

_SIZE = re.compile(r"(\d+(?:\.\d*)?)([kKmMgGtT]?)", re.ASCII)
# Two or more spaces follow a key, or only one if the key fills its column.
_FIELD = re.compile(r"^(\w[\w -]*?):? {2,}(.*?) *$|^(\w+) (.*?) *$", re.MULTILINE)
_NOTHING = (None, "", "-", "infinity", "INFINITY")
_GPU_NAMES = ("gpu", "gpus", "ngpus", "ngpu", "gpu_card", "nvidia_gpu")
_MEMORY_NAMES = ("h_vmem", "m_mem_free", "mem_free", "virtual_free", "h_rss")


@dataclass(frozen=True)
class Consumables:
    """Names the resources that count GPUs and memory, which each site chooses for itself."""

    gpu_name: str = ""
    memory_name: str = ""
    counted: Mapping[str, str] = field(default_factory=dict)
    """JOB or HOST for each consumable that is not taken once for each slot."""

    def gpu(self, among: Container[str]) -> str | None:
        return _first((self.gpu_name,) if self.gpu_name else _GPU_NAMES, among)

    def memory(self, among: Container[str]) -> str | None:
        return _first((self.memory_name,) if self.memory_name else _MEMORY_NAMES, among)

    def taken(self, name: str, amount: float, slots: Iterable[int]) -> list[int]:
        """Returns what a request takes on each host, given its slots. Half a GPU is valid."""
        counted = self.counted.get(name, "")
        return [
            round(amount * {"JOB": int(position == 0), "HOST": 1}.get(counted, count))
            for position, count in enumerate(slots)
        ]


def _first(names: tuple[str, ...], among: Container[str]) -> str | None:
    return next((name for name in names if name in among), None)


def size(text: str | None) -> int | None:
    """Upper case is binary, lower case decimal. An overdrawn consumable has nothing left."""
    if text is None or text in _NOTHING:
        return None
    if not (match := _SIZE.fullmatch(text.strip().removeprefix("-"))):
        raise ValueError(f"{text[:20]!r} is not a size")
    base = 1024 if match[2].isupper() else 1000
    unit: int = base ** " kmgt".index(match[2].lower() or " ")
    return 0 if text.startswith("-") else round(float(match[1]) * unit)


def number(text: str | None) -> float | None:
    """Reads "2.000000", or Univa's "2(gpu0 gpu1)"."""
    if text is None or text in _NOTHING:
        return None
    return 0 if text.startswith("-") else numbers.quantity(text.partition("(")[0])


def whole(text: str | None, most: int = numbers.MAX_CORES_PER_NODE) -> int:
    return numbers.count(str(int(number(text) or 0)), most)


def duration(text: str | None) -> int | None:
    return (
        None if text is None or text in _NOTHING else numbers.clock_seconds(text.partition(".")[0])
    )


def moment(text: str | None, zone: tzinfo | None) -> int | None:
    return numbers.epoch(datetime.fromisoformat(text.strip()), zone) if text else None


def printed_time(text: str) -> int | None:
    """Reads a time in plain text. Univa writes 12/25/2026 11:52:11.123, and others ISO dates."""
    if text.startswith("-"):
        return None
    text = re.sub(r"^(\d\d)/(\d\d)/(\d{4})", r"\3-\1-\2", text)
    return moment(text, UTC) if text[0].isdigit() else numbers.calendar_time(text, UTC)


def fields(text: str) -> dict[str, str]:
    """Reads the lines of `qstat -j` or `qacct`, each of which is a key and its value.

    Keys have _ for a space, as Open Cluster Scheduler writes them.
    """
    return {
        (key or long_key).replace(" ", "_"): value or long_value
        for key, value, long_key, long_value in _FIELD.findall(text)
    }
