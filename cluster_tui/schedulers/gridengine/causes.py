"""Why a job waits, from `qstat -j`. The job list does not report it."""

import re
from collections import defaultdict

from cluster_tui.model.command import Reply
from cluster_tui.model.job import Causes
from cluster_tui.model.text import clean
from cluster_tui.schedulers.gridengine import values

_ERROR = re.compile(r"^error reason +\d+: +(?:.*?\[\d+:\d+\]: )?(?:error: )?(.+)", re.MULTILINE)
_START = re.compile(r"^execution_time: +(.*\S)", re.MULTILINE)
_SCHEDULING = re.compile(r"^scheduling info:(.*(?:\n +.*)*)", re.MULTILINE)
_PLACE = re.compile(r'"[^"]*"')
_FOR_ALL_JOBS = "queue instance"
_MOST_CAUSES = 8


def parse_causes(reply: Reply) -> Causes:
    """Reads the errors and the scheduling info, which needs the site to set schedd_job_info."""
    text = "".join(reply)
    notes = [line.strip() for block in _SCHEDULING.findall(text) for line in block.splitlines()]
    notes.sort(key=lambda note: note.startswith(_FOR_ALL_JOBS))
    causes = _merge_alike([*_ERROR.findall(text), *filter(None, notes)])
    if len(causes) > _MOST_CAUSES:
        causes[_MOST_CAUSES:] = [f"and {len(causes) - _MOST_CAUSES:,} more; qstat -j lists them"]
    start = _START.search(text)
    return Causes(tuple(map(clean, causes)), values.printed_time(start[1]) if start else None)


def _merge_alike(notes: list[str]) -> list[str]:
    """Merges notes that differ only in a name: a large cell says the same of thousands of hosts."""
    alike = defaultdict(list)
    for note in dict.fromkeys(notes):
        alike[_PLACE.sub("", note, count=1)].append(note)
    return [
        _PLACE.sub(rf"\g<0> and {len(others):,} more", first, count=1) if others else first
        for first, *others in alike.values()
    ]
