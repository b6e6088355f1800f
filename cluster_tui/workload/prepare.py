"""From a properties file and job descriptions to prepared copies and their job.ctl."""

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
_SINGLES = ("src.dir", "dest.dir", "random.seed", "submission.spread", "compression")
_HEAVIEST = 10**12
_PAUSE_STEPS = 20  # pauses get decimals until they have this many values to take


class ValueCount(NamedTuple):
    value: str
    weight: float
    jobs: int


class Prepared(NamedTuple):
    """Nothing of it is written yet."""

    control: Path
    folder: Path
    files: dict[Path, str]
    seed: int
    tallies: dict[str, list[ValueCount]]
    """By the key in a job."""
    span: float
    """Seconds from the first submission to the last."""
    notices: list[str]

    @property
    def jobs(self) -> int:
        return len(self.files) - 1


def prepare(path: Path, out: Path | None) -> Prepared:
    settings = Properties(path)
    source, home = beside(path, settings.text("src.dir")), out or path.parent
    named = _destination(settings, moved=out is not None)
    if (home / named).resolve() == source.resolve():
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

    jobs, dice = _jobs(settings, source), random.Random(seed)
    tallies = {field: apportioned(own, len(jobs)) for field, own in weights.items()}
    for field, shares in tallies.items():
        deck = [share.value for share in shares for _ in range(share.jobs)]
        dice.shuffle(deck)
        for job, value in zip(jobs, deck, strict=True):
            job.values[field] = value
    files = {}
    for job in jobs:
        job.values |= overrides[job.values["class"]]
        entry_of(job)  # so that what is written can be run
        lines = [*job.heading, *(f"{key} = {value}" for key, value in job.values.items())]
        files[home / named / job.path.name] = "".join(f"{line}\n" for line in lines)
    pauses = _pauses(2 * spread / len(jobs), len(jobs), dice)
    files[control := home / "job.ctl"] = "".join(
        f"s -c {compression} {named / job.path.name}\n[sleep {pause}S]\n\n"
        for job, pause in zip(jobs, pauses, strict=True)
    )
    span = sum(map(float, pauses[:-1]))
    notices = list(_unused(settings, list(overrides)))
    return Prepared(control, home / named, files, seed, tallies, span, notices)


def write(prepared: Prepared) -> None:
    """The old job.ctl goes first and the new one comes last, so neither lists a wrong job."""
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
    """By largest remainder, so that each count is within one of exact."""
    total = sum(map(Fraction, weights.values()))
    exact = {value: Fraction(weight) * jobs / total for value, weight in weights.items()}
    left = jobs - sum(map(math.floor, exact.values()))
    raised = set(sorted(exact, key=lambda value: -(exact[value] % 1))[:left])
    return [ValueCount(v, weights[v], math.floor(exact[v]) + (v in raised)) for v in weights]


def _destination(settings: Properties, *, moved: bool) -> Path:
    """As job.ctl names it. With --out it never leaves that folder."""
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
    weights = {value: settings.number(f"{key}.{value}", 0, _HEAVIEST) for value in values}
    if not any(weights.values()):
        raise settings.fault(key, "all its weights are 0")
    return weights


def _overrides(settings: Properties, job_class: str) -> dict[str, str]:
    keys = {field: f"{prefix}.{job_class}" for field, prefix in _OVERRIDES.items()}
    found = {field: settings.text(k) for field, k in keys.items() if k.lower() in settings.values}
    if "memory" in found:
        settings.number(keys["memory"], *GIGABYTES)
    if "machines" in found:
        settings.count(keys["machines"], MOST_NODES)
    return found | ({"type": "reserve"} if "type" in found else {})


def _jobs(settings: Properties, folder: Path) -> list[Properties]:
    """In the order in which they were first submitted."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.is_file())
    except OSError as error:
        raise settings.fault("src.dir", f"cannot read {folder}: {error.strerror}") from error
    paths = [path for path in paths if not re.search(r"^[.#]|~$", path.name)]  # editors' leavings
    paths = [path for path in paths if path.suffix.lower() == ".job"] or paths
    if not paths:
        raise settings.fault("src.dir", f"{folder} holds no job")
    for path in paths:
        if re.search(r"[\r\n]|^\s|\s$", path.name):
            raise settings.fault("src.dir", f"job.ctl could not name {path.name!r}; rename it")
    return sorted(map(Properties, paths), key=lambda job: job.number("tod", 0, 1_000 * LONGEST))


def _pauses(longest: float, count: int, dice: random.Random) -> list[str]:
    decimals = 0
    while 0 < longest * 10**decimals < _PAUSE_STEPS and decimals < 9:
        decimals += 1
    steps = math.floor(longest * 10**decimals)
    return [f"{dice.randint(0, steps) / 10**decimals:.{decimals}f}" for _ in range(count)]


def _unused(settings: Properties, classes: Sequence[str]) -> Iterator[str]:
    """Real files keep the weights of values that are no longer listed, so those pass."""
    own = (f"{prefix}.{name.lower()}" for prefix in _OVERRIDES.values() for name in classes)
    known = [*_SINGLES, *_LISTS.values(), *own]
    for key in settings.values:
        is_weight = any(key.startswith(f"{name}.") for name in _LISTS.values())
        if key not in known and not is_weight:
            hint = "".join(f"; did you mean {k}?" for k in get_close_matches(key, known, n=1))
            yield f"{settings.path}: {key} is not used{hint}"
