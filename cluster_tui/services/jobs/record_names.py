"""An index of the names of a cluster's record files, so that few of the files need be opened."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from cluster_tui.model.job_ids import without_cluster
from cluster_tui.model.text import natural_key
from cluster_tui.services.jobs.records import UNANSWERED

_NAME = re.compile(r"(\w+(?:@[\w.-]+)?)-(\d+)-(([0-9a-f]+)-[0-9a-f]+-\d+)\.json")


class RecordName(NamedTuple):
    """The parts of a record's file name. `text` is the whole name."""

    time: int
    order: str
    number: str
    key: str
    family: str
    text: str


class RecordNames:
    """Indexes the names of record files. Each list has the oldest first."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.texts = frozenset(texts)
        all_names = sorted(filter(None, map(_parsed, self.texts)))
        answered = {name.key for name in all_names if name.number != UNANSWERED}
        self.superseded = [
            name for name in all_names if name.number == UNANSWERED and name.key in answered
        ]
        """Records had these files before they got their ids."""
        self.names = [
            name for name in all_names if name.number != UNANSWERED or name.key not in answered
        ]
        self.by_family: dict[str, list[RecordName]] = defaultdict(list)
        self.by_number: dict[str, list[RecordName]] = defaultdict(list)
        """The keys are job numbers without their cluster."""
        for name in self.names:
            self.by_family[name.family].append(name)
            self.by_number[without_cluster(name.number)].append(name)

    def latest(self, number: str) -> RecordName | None:
        names = self.by_number.get(without_cluster(number), ())
        return next((name for name in reversed(names) if name.number == number), None)


@lru_cache(maxsize=65_536)
def _parsed(text: str) -> RecordName | None:
    if match := _NAME.fullmatch(text):
        return RecordName(int(match[2]), natural_key(match[1]), match[1], match[3], match[4], text)
    return None
