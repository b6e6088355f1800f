"""Turns a properties file and job descriptions into prepared copies and their job.ctl."""

import math
import os
import random
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.workload.ducc import COMPRESSIONS, GIGABYTES, entry_of
from cluster_tui.workload.entries import LONGEST, MOST_NODES
from cluster_tui.workload.lines import beside
from cluster_tui.workload.properties import Properties

_LISTS = {"class": "scheduling.classes", "memory": "job.memory", "services": "job.services"}
_OVERRIDES = {
    "memory": "scheduling.maxmem",
    "machines": "scheduling.maxproc",
    "type": "scheduling.type",
}
_PLAIN_KEYS = ("src.dir", "dest.dir", "random.seed", "submission.spread", "compression")
_LARGEST_WEIGHT = 10**12
_PAUSE_STEPS = 20  # pauses get decimals until they have this many values to take


class ValueCount(NamedTuple):
    """A value with this weight is given to this many jobs."""

    value: str
    weight: float
    jobs: int


class Prepared(NamedTuple):
    """A prepared workload holds the texts of its files, none of which is written yet."""

    control: Path
    folder: Path
    files: dict[Path, str]
    seed: int
    tallies: dict[str, list[ValueCount]]
    """Each key of a job description maps to how many jobs get each of its values."""
    span: float
    """This many seconds pass from the first submission to the last."""
    notices: list[str]

    @property
    def jobs(self) -> int:
        return len(self.files) - 1


def prepare(path: Path, out: Path | None) -> Prepared:
    settings = Properties(path)
    source, home = beside(path, settings.text("src.dir")), out or path.parent
    destination = _destination(settings, moved=out is not None)
    if (home / destination).resolve() == source.resolve():
        raise settings.fault("dest.dir", "it is src.dir, whose files would be overwritten")
    seed = _seed(settings)
    spread = settings.number("submission.spread", 0, LONGEST)
    compression = settings.get("compression") or "1"
    settings.checked("compression", compression, *COMPRESSIONS)
    weights = {
        field: _weights(settings, key)
        for field, key in _LISTS.items()
        if field != "services" or settings.get(key)
    }
    for value in weights["memory"]:
        settings.checked(_LISTS["memory"], value, *GIGABYTES)
    overrides = {name: _overrides(settings, name) for name in weights["class"]}

    jobs, rng = _jobs(settings, source), random.Random(seed)
    tallies = {
        field: apportioned(field_weights, len(jobs)) for field, field_weights in weights.items()
    }
    for field, shares in tallies.items():
        deck = [share.value for share in shares for _ in range(share.jobs)]
        rng.shuffle(deck)
        for job, value in zip(jobs, deck, strict=True):
            job.values[field] = value
    files = {}
    for job in jobs:
        job.values |= overrides[job.values["class"]]
        entry_of(job)  # so that what is written can be run
        lines = [*job.heading, *(f"{key} = {value}" for key, value in job.values.items())]
        files[home / destination / job.path.name] = "".join(f"{line}\n" for line in lines)
    pauses = _pauses(2 * spread / len(jobs), len(jobs), rng)
    control = home / "job.ctl"
    files[control] = "".join(
        f"s -c {compression} {destination / job.path.name}\n[sleep {pause}S]\n\n"
        for job, pause in zip(jobs, pauses, strict=True)
    )
    span = sum(map(float, pauses[:-1]))
    notices = list(_unused(settings, list(overrides)))
    return Prepared(control, home / destination, files, seed, tallies, span, notices)


def write(prepared: Prepared) -> None:
    """Writes the files.

    The old job.ctl is removed first and the new one is written last, so that neither lists a wrong
    job.
    """
    try:
        prepared.folder.mkdir(parents=True, exist_ok=True)
        prepared.control.unlink(missing_ok=True)
        for path, text in prepared.files.items():
            path.unlink(missing_ok=True)  # it could be a link to its source
            path.write_text(text, encoding="utf-8", errors="surrogateescape")
    except OSError as error:
        place = error.filename or prepared.folder
        raise InputError(f"cannot write {place}: {error.strerror}") from error


def apportioned(weights: Mapping[str, float], jobs: int) -> list[ValueCount]:
    """Divides the jobs by largest remainder, so that each count is within one of exact."""
    total = sum(map(Fraction, weights.values()))
    exact = {value: Fraction(weight) * jobs / total for value, weight in weights.items()}
    counts = {value: math.floor(share) for value, share in exact.items()}
    left = jobs - sum(counts.values())
    for value in sorted(exact, key=lambda value: -(exact[value] % 1))[:left]:
        counts[value] += 1
    return [ValueCount(value, weight, counts[value]) for value, weight in weights.items()]


def _destination(settings: Properties, *, moved: bool) -> Path:
    """Returns the jobs' folder as job.ctl names it. With --out, it stays inside that folder."""
    named = Path(os.path.expanduser(settings.text("dest.dir")))  # noqa: PTH111 (Path.expanduser raises)
    if moved and (named.is_absolute() or ".." in named.parts):
        return Path(named.name.removeprefix(".."))
    return named


def _seed(settings: Properties) -> int:
    text = settings.text("random.seed")
    if text.upper() == "TOD":
        return time.time_ns() // 1_000
    if not re.fullmatch(r"[+-]?\d{1,30}", text):
        raise settings.fault("random.seed", f"{text[:40]!r} is neither a whole number nor TOD")
    return int(text)


def _weights(settings: Properties, key: str) -> dict[str, float]:
    values = settings.words(key)
    value, times = Counter(map(str.lower, values)).most_common(1)[0]
    if times > 1:
        raise settings.fault(key, f"{value} is listed twice")
    weights = {value: settings.number(f"{key}.{value}", 0, _LARGEST_WEIGHT) for value in values}
    if not any(weights.values()):
        raise settings.fault(key, "all its weights are 0")
    return weights


def _overrides(settings: Properties, job_class: str) -> dict[str, str]:
    """Returns the values that the settings impose on every job of this class."""
    keys = {field: f"{prefix}.{job_class}" for field, prefix in _OVERRIDES.items()}
    overrides = {
        field: settings.text(key) for field, key in keys.items() if key.lower() in settings.values
    }
    if "memory" in overrides:
        settings.number(keys["memory"], *GIGABYTES)
    if "machines" in overrides:
        settings.count(keys["machines"], MOST_NODES)
    if "type" in overrides:
        overrides["type"] = "reserve"
    return overrides


def _jobs(settings: Properties, folder: Path) -> list[Properties]:
    """Reads the folder's job descriptions, in the order in which they were first submitted."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_file())
    except OSError as error:
        raise settings.fault("src.dir", f"cannot read {folder}: {error.strerror}") from error
    paths = [path for path in paths if not re.search(r"^[.#]|~$", path.name)]  # editors' backups
    paths = [path for path in paths if path.suffix.lower() == ".job"] or paths
    if not paths:
        raise settings.fault("src.dir", f"{folder} holds no job")
    for path in paths:
        if re.search(r"[\r\n]|^\s|\s$", path.name):
            raise settings.fault("src.dir", f"job.ctl could not name {path.name!r}; rename it")
    return sorted(map(Properties, paths), key=lambda job: job.number("tod", 0, 1_000 * LONGEST))


def _pauses(longest: float, count: int, rng: random.Random) -> list[str]:
    decimals = 0
    while 0 < longest * 10**decimals < _PAUSE_STEPS and decimals < 9:
        decimals += 1
    steps = math.floor(longest * 10**decimals)
    return [f"{rng.randint(0, steps) / 10**decimals:.{decimals}f}" for _ in range(count)]


def _unused(settings: Properties, classes: Sequence[str]) -> Iterator[str]:
    """Yields a notice for each key that has no effect.

    Real files keep the weights of values that are no longer listed, so weights get no notice.
    """
    overrides = (f"{prefix}.{name.lower()}" for prefix in _OVERRIDES.values() for name in classes)
    known = [*_PLAIN_KEYS, *_LISTS.values(), *overrides]
    for key in settings.values:
        is_weight = any(key.startswith(f"{name}.") for name in _LISTS.values())
        if key not in known and not is_weight:
            close = get_close_matches(key, known, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            yield f"{settings.path}: {key} is not used{hint}"
