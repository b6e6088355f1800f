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
    got_sigkill: bool
    nodes: tuple[str, ...]
    """The step `extern` has none here: it is on every node, whether or not anything runs."""

    @classmethod
    def of(cls, fields: Mapping[str, str]) -> "AccountedStep":
        sampled = Sampled.of(fields["TRESUsageInTot"])
        tasks = values.amount(fields.get("NTasks") or "1")
        if not sampled.memory:
            sampled = sampled._replace(memory=values.amount(fields["MaxRSS"] or "0") * tasks)
        start, end = (values.moment(fields[key]) for key in ("Start", "End"))
        state, is_ours = fields["State"].partition(" ")[0], fields["JobName"] == PROBE_NAME
        used = cpu_seconds(fields["TotalCPU"])
        nodes = () if fields["JobID"].endswith(".extern") else values.hosts(fields["NodeList"])
        killed = fields["ExitCode"].endswith(":9")
        return cls(state, start or 0, end or _NEVER, tasks, used, sampled, is_ours, killed, nodes)

    def ran_out_of_memory(self, job: Job) -> bool:
        """Without cgroups, Slurm kills a step that is over the limit, and records only that."""
        limit = (job.memory or _NEVER) * (len(self.nodes) or 1) / (job.node_count or 1)
        is_over = self.got_sigkill and (self.sampled.memory or 0) > limit
        return is_over or self.state == "OUT_OF_MEMORY"


def cpu_seconds(text: str) -> float:
    whole, _, fraction = text.partition(".")
    return (values.duration(whole) or 0) + float(f"0.{fraction or 0}")


def with_steps(job: Job, all_steps: Sequence[AccountedStep], interval: int) -> Job:
    """Memory is sampled every `interval` seconds, and is accounted for the steps only."""
    steps = [step for step in all_steps if not step.is_ours]
    if job.outcome and any(step.ran_out_of_memory(job) for step in steps):
        job = job._replace(outcome=job.outcome._replace(out_of_memory=True))
    if not steps:
        return job
    use = (job.use or Use())._replace(processes=max(step.tasks for step in steps))
    if use.peak_memory:  # jobstats has measured it better
        return job._replace(use=use)
    at_exit = sum(step.cpu_seconds for step in steps)
    at_last_sample = sum(step.sampled.cpu_seconds or 0 for step in steps)
    cpu = sum(max(step.cpu_seconds, step.sampled.cpu_seconds or 0) for step in steps)
    was_killed = job.state is not JobState.COMPLETED and any(
        step.state not in ("COMPLETED", "FAILED") for step in steps
    )
    sample_count = job.seconds_run / interval
    has_lost_time = was_killed and (sample_count < _MANY_SAMPLES or not at_last_sample)
    # A job can ask for more samples. If one saw half of its work, it was not only the first.
    was_sampled_at_work = sample_count >= 2 or at_last_sample >= max(2, at_exit / 2)
    seen_nodes = {name for step in steps for name in step.nodes}
    has_unseen_nodes = 0 < len(seen_nodes) < job.node_count
    loads = [step.sampled.gpu_load for step in steps if step.sampled.gpu_load is not None]
    use = use._replace(
        cpu_seconds=None if not cpu or (was_killed and cpu < 1) else cpu,
        peak_memory=_peak_memory(steps, job) or None,
        is_cpu_partial=has_lost_time or has_unseen_nodes,
        is_memory_partial=has_unseen_nodes or not was_sampled_at_work,
        has_unseen_nodes=has_unseen_nodes,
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
