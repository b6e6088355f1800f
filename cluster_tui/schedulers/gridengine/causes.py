"""Why a job waits, from `qstat -j`; the job list does not tell."""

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
_MOST_TOLD = 8


def parse_causes(reply: Reply) -> Causes:
    """Scheduling info is empty, or says so, unless the site has set schedd_job_info."""
    text = "".join(reply)
    notes = [line.strip() for found in _SCHEDULING.findall(text) for line in found.splitlines()]
    notes.sort(key=lambda note: note.startswith(_FOR_ALL_JOBS))
    told = _gathered([*_ERROR.findall(text), *filter(None, notes)])
    if len(told) > _MOST_TOLD:
        told[_MOST_TOLD:] = [f"and {len(told) - _MOST_TOLD:,} more; qstat -j lists them"]
    start = _START.search(text)
    return Causes(tuple(map(clean, told)), values.printed_time(start[1]) if start else None)


def _gathered(notes: list[str]) -> list[str]:
    """A large cell says the same of thousands of hosts."""
    alike = defaultdict(list)
    for note in dict.fromkeys(notes):
        alike[_PLACE.sub("", note, count=1)].append(note)
    return [
        _PLACE.sub(rf"\g<0> and {len(others):,} more", first, count=1) if others else first
        for first, *others in alike.values()
    ]
