"""What running jobs are using, from one call of sstat."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.job_ids import cluster_of
from cluster_tui.model.text import clean
from cluster_tui.model.use import LiveAnswer, StepSample, UseSample
from cluster_tui.model.user_queries import RunningJob
from cluster_tui.schedulers.answering import Connection
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.clients import command_for
from cluster_tui.schedulers.slurm.use import PROBE_NAME, Sampled

_FIELDS = "JobID,NTasks,Nodelist,TRESUsageInTot,TRESUsageInMax"
_MOST_KEPT_STEPS = 10_000
_Starts = dict[tuple[RunningJob, str], int | None]
"""Has the start of each step of each job, and None for a step of our own."""


async def ask_live_use(connection: Connection, jobs: Sequence[RunningJob]) -> LiveAnswer:
    answer: dict[str, UseSample | str] = {}
    asked = {}
    for job in jobs:
        if cluster_of(job.id):
            answer[job.id] = "sstat does not reach another cluster"
        elif connection.user not in (job.user, "root"):
            answer[job.id] = "Slurm reports it only to the job's owner"
        else:
            asked[job.raw_id] = job
    if not asked:
        return answer
    argv = ("-a", "-nP", "--noconvert", f"--jobs={','.join(asked)}", "-o", _FIELDS)
    lines = list(await connection.run(replace(command_for("", "sstat", *argv), lenient=True)))
    at, steps = time.time(), defaultdict(list)
    found = dict(_steps(lines, asked))  # an array's number stands for its other tasks too
    starts = await _starts(connection, list(found))
    for (job, step_id), step in found.items():
        if (job, step_id) not in starts:  # without its start, its time gives no rate
            steps[job].append(step._replace(cpu_seconds=None))
        elif (start := starts[job, step_id]) is not None:
            steps[job].append(step._replace(start=start))
    complaint = next((clean(line.strip()) for line in lines if " error: " in line), "")
    for job in asked.values():
        if any(step.memory is not None for step in steps[job]):
            answer[job.id] = UseSample(at, tuple(steps[job]))
        elif steps[job]:
            answer[job.id] = "this site measures no jobs (JobAcctGatherType)"
        else:
            answer[job.id] = complaint or "none of its steps is running"
    return answer


def _steps(
    lines: Sequence[str], jobs: Mapping[str, RunningJob]
) -> Iterator[tuple[tuple[RunningJob, str], StepSample]]:
    """In a running step, the total is the latest sample, and the maximum is one task's peak."""
    for line in lines:
        with suppress(*BAD_RECORD):
            full_id, tasks, nodes, total, most = line.rstrip("\n").split("|")
            raw_id, _, step_id = full_id.partition(".")
            now, peak = Sampled.of(total), Sampled.of(most).memory
            step = StepSample(step_id, 0, now.cpu_seconds, now.memory, peak, values.hosts(nodes))
            if int(tasks):
                yield (jobs[raw_id], step_id), step


async def _starts(connection: Connection, steps: Sequence[tuple[RunningJob, str]]) -> _Starts:
    """Only a step of srun starts later than its job. squeue is asked once about each."""
    known: _Starts = connection.cache.setdefault("step starts", {})
    if len(known) > _MOST_KEPT_STEPS:
        known.clear()
    known |= {(job, step): job.start for job, step in steps if not step[:1].isdecimal()}
    new = {job.id: job for job, step in steps if (job, step) not in known}
    if new:
        selection = f"--jobs={','.join(job.raw_id for job in new.values())}"
        new |= {job.raw_id: job for job in new.values()}  # releases differ in which id they print
        command = command_for("", "squeue", "-a", "-h", "--steps", selection, "-o", "%i|%S|%j")
        for line in await connection.run(replace(command, lenient=True)):
            with suppress(*BAD_RECORD):
                full_id, start, name = line.rstrip("\n").split("|", 2)
                job_id, _, step = full_id.partition(".")
                known[new[job_id], step] = None if name == PROBE_NAME else values.moment(start)
    return known
