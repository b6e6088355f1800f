"""The jobs of an SWF trace, with the waits that they really had."""

from collections.abc import Iterator
from pathlib import Path

from cluster_tui.model.errors import InputError
from cluster_tui.model.forecast import QueuedJob
from cluster_tui.model.text import clean
from cluster_tui.model.units import DAY
from cluster_tui.workload import swf
from cluster_tui.workload.entries import LONGEST
from cluster_tui.workload.files import located
from cluster_tui.workload.lines import number_in, numbered_lines

_CANCELLED = "5"
_NO_LIMIT = DAY + 0.5  # a job without one is given this, which no other job has


def read_recorded(name: str) -> list[QueuedJob]:
    """Returns them in the order of their submission."""
    path = located(name)
    if path.is_file():
        swf.refuse_too_many(path, numbered_lines(path))
    jobs = sorted(_jobs(path), key=lambda job: job.submit)
    if not jobs:
        raise InputError(f"{path} holds no job with a submit time and a size")
    if not any(job.is_recorded and (job.start or job.submit) > job.submit for job in jobs):
        raise InputError(f"{path} records no waits above 0 (field 3), which a forecast needs")
    if all(job.limit == _NO_LIMIT for job in jobs):
        raise InputError(f"{path} records no time limits (field 9), which a forecast needs")
    return jobs


def _jobs(path: Path) -> Iterator[QueuedJob]:
    seen: set[str] = set()
    for number, line in numbered_lines(path):
        if line.startswith((";", "#")) or (not seen and swf.is_heading(line)):
            continue
        try:
            fields = swf.fields_of(line)
            submit, wait, runtime, allocated, requested, limit = (
                number_in(fields[index], -LONGEST, LONGEST) for index in (1, 2, 3, 4, 7, 8)
            )
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        size = int(requested if requested > 0 else allocated)
        if size <= 0 or submit < 0 or (swf.is_partial(fields) and fields[0] in seen):
            continue
        seen.add(fields[0])
        never_ran = runtime < 0 or (runtime == 0 and fields[10] == _CANCELLED)
        yield QueuedJob(
            clean(fields[0]),
            submit,
            size,
            max(1, limit) if limit > 0 else _NO_LIMIT,
            user=fields[11],
            queue=f"{fields[14]}/{fields[15]}",
            start=None if never_ran else submit + wait,
            end=submit + wait + max(0, runtime),
            is_recorded=wait >= 0,
        )
