"""The job list from `squeue`, which is safe to parse if no job can guess the delimiters."""

import re
import secrets
from collections.abc import Iterator

from cluster_tui.model.command import Reply
from cluster_tui.model.job import Job
from cluster_tui.model.query import Parsed
from cluster_tui.schedulers.parsing import RECOGNISED, parse_each
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.jobs import JobFields, build_job

_FIELDS_AT_FIRST = JobFields._fields.index("name") + 1
"""The first captures have only so many fields."""
_FIRST_DELIMITER = re.compile(r"\d+(~[0-9a-f]{8}~)")


def output_format() -> str:
    """Returns a format with a new delimiter, since other users can see it in the process list."""
    delimiter = f"~{secrets.token_hex(4)}~"
    return ",".join(f"{name}:0{delimiter}" for name in JobFields()) + delimiter.replace("~", "$")


def parse_queue(reply: Reply, cache: dict[int, Job]) -> Parsed[Job]:
    """Parses the job list. Most jobs do not change between polls, so the cache spares most work."""
    before = cache.copy()
    cache.clear()

    def cached_job(record: str) -> Job:
        priority, _, rest = record.partition("\0")  # the one field that keeps changing
        key = hash(rest)  # the texts themselves would take 20 MB for 50,000 jobs
        job = before.get(key)
        if job is None:
            job = _job(record)
        elif job.priority != (current := values.limit(priority)):
            job = job._replace(priority=current)
        cache[key] = job
        return job

    return parse_each(_records(reply), cached_job, "job")


def _job(record: str) -> Job:
    *fields, end = record.split("\0")
    if len(fields) == _FIELDS_AT_FIRST:
        fields += [""] * (len(JobFields._fields) - _FIELDS_AT_FIRST)
    if len(fields) != len(JobFields._fields) or end:
        raise ValueError(f"{len(fields)} fields instead of {len(JobFields._fields)}")
    return build_job(JobFields(*fields))


def _records(reply: Reply) -> Iterator[str]:
    """Yields records with a NUL, which Slurm's strings cannot hold, after each field.

    The first record reveals the delimiter, so a saved reply needs no note of it.
    """
    delimiter = ending = ""
    record = ""
    for line in reply:
        if not delimiter and (first := _FIRST_DELIMITER.match(line)):
            delimiter, ending = first[1], first[1].replace("~", "$")
        if not delimiter or not (record or delimiter in line):
            if not line.isspace():
                yield line  # a wrapper script's chatter
            continue
        line = line.replace(delimiter, "\0")
        if record and line.count("\0") >= _FIELDS_AT_FIRST:
            yield record  # it lost its end, and must not take this whole record with it
            record = ""
        record += line
        if (stripped := record.rstrip()).endswith(ending):
            yield stripped.removesuffix(ending)
            record = ""
    if record:
        yield record
    if not delimiter:
        yield RECOGNISED  # an empty queue is no output at all
