"""What running jobs are using, from the usage lines of one `qstat -j`."""

import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from cluster_tui.model.command import Command
from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.job_ids import number_of
from cluster_tui.model.query import Query
from cluster_tui.model.use import LiveAnswer, StepSample, UseSample
from cluster_tui.model.user_queries import RunningJob
from cluster_tui.schedulers.answering import Connection
from cluster_tui.schedulers.common import POSIX_ENV
from cluster_tui.schedulers.gridengine import values

_USUAL_REPORT_TIME = 40
_LINE = re.compile(r"^job_number: +(\d+)|^usage +(\d+): +(.*)", re.MULTILINE)


class LoadReportTime(Query[int]):
    """Asks after how many seconds a host reports the use of its jobs."""

    name = "the hosts' reporting time"


async def ask_report_time(connection: Connection) -> int:
    text = "".join(await connection.run(Command(("qconf", "-sconf"), env=POSIX_ENV, lenient=True)))
    setting = re.search(r"^load_report_time +([\d:]+)", text, re.MULTILINE)
    return (values.duration(setting[1]) if setting else None) or _USUAL_REPORT_TIME


async def ask(connection: Connection, jobs: Sequence[RunningJob], lag: int) -> LiveAnswer:
    numbers = ",".join(dict.fromkeys(number_of(job.id) for job in jobs))
    command = Command(("qstat", "-j", numbers), env=POSIX_ENV, lenient=True)
    text, usage, number = "".join(await connection.run(command)), {}, ""
    for new_number, task, figures in _LINE.findall(text):
        number = new_number or number
        usage[f"{number}.{task}"] = dict(re.findall(r"(\w+)=([^, ]+)", figures))
    answer: dict[str, UseSample | str] = {}
    for job in jobs:
        answer[job.id] = "its host has not reported it yet"
        with suppress(*BAD_RECORD):  # the figures are N/A at first
            answer[job.id] = _sample(job, usage[job.id if "." in job.id else f"{job.id}.1"], lag)
    return answer


def _sample(job: RunningJob, figures: Mapping[str, str], lag: int) -> UseSample:
    """`mem` is memory times seconds. Only some releases report the resident memory."""
    key = "rss" if "rss" in figures else "vmem"
    memory, peak = (values.size(figures[name].removesuffix("B")) for name in (key, f"max{key}"))
    step = StepSample("", job.start, _seconds(figures["cpu"]), memory, peak)
    if "wallclock" in figures:
        return UseSample(job.start + _seconds(figures["wallclock"]), (step,), 1, key == "vmem")
    return UseSample(time.time() - lag / 2, (step,), lag, key == "vmem")


def _seconds(text: str) -> int:
    """Reads HH:MM:SS, which can have the days and a colon before it, and a fraction after it."""
    parts = reversed(text.partition(".")[0].split(":"))
    return sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3_600, 86_400), strict=False))
