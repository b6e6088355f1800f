"""A snapshot without names: each is replaced by the same stand-in wherever it occurs.

Each `ListQuery` declares which fields of its records are kept, and which are replaced.
"""

import threading
from collections import defaultdict
from dataclasses import replace

from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.snapshot import Reading, Snapshot


class Anonymizer:
    """Keeps its stand-ins from one poll to the next, and from one cluster to another."""

    def __init__(self) -> None:
        self._aliases: dict[str, dict[str, str]] = defaultdict(dict)
        self._lock = threading.Lock()

    def alias(self, kind: str, name: str) -> str:
        if not name:
            return ""
        with self._lock:  # each cluster's snapshot is assembled in a thread
            aliases = self._aliases[kind]
            if name not in aliases:
                aliases[name] = f"{kind}{len(aliases) + 1}"
            return aliases[name]

    def __call__(self, snapshot: Snapshot) -> Snapshot:
        lists = {
            query: tuple(query.anonymized(record, self) for record in snapshot.records(query))
            for query in (*POLL, *snapshot.other_lists)
        }
        return replace(
            Snapshot.of(lists),
            source_name=self.alias("cluster", snapshot.source_name),
            scheduler=snapshot.scheduler,
            readings={query: _anonymized(reading) for query, reading in snapshot.readings.items()},
        )


def _anonymized(reading: Reading) -> Reading:
    """Drops the text that can hold names: all of an error, and a notice after its colon."""
    error = ""
    if reading.error:
        error = "not available" if reading.missing else "the query failed"
    notices = tuple(notice.partition(": ")[0] for notice in reading.notices)
    return reading._replace(notices=notices, error=error)
