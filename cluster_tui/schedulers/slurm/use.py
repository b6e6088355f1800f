"""What a finished job has used, from its steps in sacct and from jobstats' summary."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.text import clean
from cluster_tui.model.use import GpuUse, Use
from cluster_tui.schedulers.slurm import values

PROBE_NAME = "cluster-tui-look"
"""Our own steps have this name, and count in no figure."""
USUAL_INTERVAL = 30
_LONGEST_SUMMARY = 2**22
_MANY_SAMPLES = 10  # what follows the last of so many is under a tenth
_NEVER = 2**62


class Sampled(NamedTuple):
    """Holds a value of TRESUsageInTot."""

    cpu_seconds: float | None
    memory: int | None
    gpu_load: float | None

    @classmethod
    def of(cls, text: str) -> "Sampled":
        amounts = dict(item.partition("=")[::2] for item in text.split(","))
        return cls(
            cpu_seconds(amounts["cpu"]) if "cpu" in amounts else None,
            values.amount(amounts["mem"]) if "mem" in amounts else None,
            int(amounts["gres/gpuutil"]) / 100 if "gres/gpuutil" in amounts else None,
        )


class AccountedStep(NamedTuple):
    state: str
    start: int
    end: int
    tasks: int
    cpu_seconds: float
    """The kernel reports this when a task exits. It lacks children that were not waited for."""
    sampled: Sampled
    is_ours: bool

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> "AccountedStep":
        sampled = Sampled.of(fields["TRESUsageInTot"])
        tasks = values.amount(fields.get("NTasks") or "1")
        if not sampled.memory:
            sampled = sampled._replace(memory=values.amount(fields["MaxRSS"] or "0") * tasks)
        start, end = (values.moment(fields[key]) for key in ("Start", "End"))
        state, is_ours = fields["State"].partition(" ")[0], fields["JobName"] == PROBE_NAME
        used = cpu_seconds(fields["TotalCPU"])
        return cls(state, start or 0, end or _NEVER, tasks, used, sampled, is_ours)


def cpu_seconds(text: str) -> float:
    whole, _, fraction = text.partition(".")
    return (values.duration(whole) or 0) + float(f"0.{fraction or 0}")


def with_steps(job: Job, all_steps: Sequence[AccountedStep], interval: int) -> Job:
    """Memory is sampled every `interval` seconds, and is accounted for the steps only."""
    steps = [step for step in all_steps if not step.is_ours]
    if job.outcome and any(step.state == "OUT_OF_MEMORY" for step in steps):
        job = job._replace(outcome=job.outcome._replace(out_of_memory=True))
    if not steps or (job.use and job.use.peak_memory):  # jobstats has measured it better
        return job
    exited = sum(step.cpu_seconds for step in steps)
    used: float | None = sum(max(step.cpu_seconds, step.sampled.cpu_seconds or 0) for step in steps)
    was_killed = job.state is not JobState.COMPLETED and any(
        step.state not in ("COMPLETED", "FAILED") for step in steps
    )
    if not used or (was_killed and used < 1):
        used = None
    sampled = sum(step.sampled.cpu_seconds or 0 for step in steps)
    samples = ((job.end or _NEVER) - (job.start or 0)) / interval
    was_sampled_late = sampled >= max(2, exited / 2)
    loads = [step.sampled.gpu_load for step in steps if step.sampled.gpu_load is not None]
    use = Use(
        used,
        _peak_memory(steps, job) or None,
        is_cpu_partial=was_killed and (samples < _MANY_SAMPLES or not sampled),
        is_memory_partial=samples < 2 and not was_sampled_late,
        processes=max(step.tasks for step in steps),
        gpu_peak=max(loads, default=None) if job.gpus else None,
    )
    return job._replace(use=use)


def _peak_memory(steps: Sequence[AccountedStep], job: Job) -> int:
    """Adds up the steps that ran side by side. Their peaks need not have come at once."""
    largest = max(step.sampled.memory or 0 for step in steps)
    changes = [(step.start, step.sampled.memory or 0) for step in steps if step.end > step.start]
    changes += [(step.end, -(step.sampled.memory or 0)) for step in steps if step.end > step.start]
    held = together = 0
    for _, change in sorted(changes):
        held += change
        together = max(together, held)
    return max(largest, min(together, job.memory or together))


def jobstats_use(comment: str) -> Use | None:
    """Reads JS1: and the packed JSON after it. Its memory leaves out the page cache."""
    if comment.startswith("JS1:"):
        with suppress(zlib.error, AttributeError, TypeError, RecursionError, *BAD_RECORD):
            packed = base64.b64decode(comment.removeprefix("JS1:"))
            text = zlib.decompressobj(wbits=31).decompress(packed, _LONGEST_SUMMARY)
            nodes = json.loads(text)["nodes"]
            return (
                Use(
                    float(sum(node["total_time"] for node in nodes.values())),
                    int(sum(node["used_memory"] for node in nodes.values())) or None,
                    gpus=tuple(gpu for item in nodes.items() for gpu in _jobstats_gpus(*item)),
                )
                if nodes
                else None
            )
    return None


def _jobstats_gpus(name: str, node: Mapping[str, Any]) -> list[GpuUse]:
    """A MIG slice has memory, and no load."""
    loads, used, totals = (
        node.get(f"gpu_{key}", {}) for key in ("utilization", "used_memory", "total_memory")
    )
    return [
        GpuUse(
            clean(name),
            int(index),
            float(loads[index]) / 100 if index in loads else None,
            int(used[index]) if index in used else None,
            int(totals[index]) if index in totals else None,
        )
        for index in sorted({*loads, *used}, key=int)
    ]
