"""Times the replay of a trace, single forecasts, and placing a long queue."""

import os
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cluster_tui.forecast.forecaster import Forecaster
from cluster_tui.forecast.learning import Learner
from cluster_tui.model.forecast import pool_of
from cluster_tui.model.job import Outlook
from cluster_tui.planning.queue import behind_queue
from tests.bench.planner import timed
from tests.bench.timing import heading, report, spread
from tests.support.clusters import saved
from tests.support.paths import PROGRAM
from tests.support.planning import calendar
from tests.support.queueing import past_jobs, swf_lines


def replay():
    with tempfile.TemporaryDirectory() as folder:
        (trace := Path(folder, "trace.swf")).write_text("\n".join(swf_lines(past_jobs(30_000))))
        began = time.perf_counter()
        child = subprocess.Popen([PROGRAM, "workload", "forecast", trace], stdout=subprocess.PIPE)
        _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    seconds = time.perf_counter() - began
    report("A trace of 30,000 jobs", f"{seconds:.0f} s, {used.ru_maxrss / 1024:.0f} MB")


def on_the_big_cluster():
    cluster = saved("big")
    now, names = int(cluster.taken_at), [each.name for each in cluster.partitions]
    calendars = [calendar(replace(cluster), now) for _ in range(3)]
    seconds, (_, is_whole, _) = timed(lambda: behind_queue(calendars.pop(), names), rounds=3)
    assert is_whole
    report("10,000 nodes: placing 30,000 waiting jobs", f"{seconds:.2f} s")

    ready = [job for job in cluster.jobs if job.wait and job.wait.outlook is Outlook.QUEUED]
    pools = sorted({pool_of(job.partitions[0], job.gpus) for job in ready})
    past = list(past_jobs(10_000))
    shift = now - max(job.end for job in past)
    past = [
        job._replace(
            submit=job.submit + shift,
            start=job.start + shift,
            end=job.end + shift,
            pool=pools[number % len(pools)],
        )
        for number, job in enumerate(past)
    ]
    learner = Learner()
    list(learner.replay(past[:500]))
    weights, *widening = learner.model
    seconds, forecaster = timed(
        lambda: Forecaster(cluster, now, past, (weights, widening), is_own_only=False), rounds=3
    )
    report("10,000 nodes: preparing for forecasts, once a poll", f"{seconds:.2f} s")
    times = []
    for job in ready[:: len(ready) // 50]:
        began = time.perf_counter()
        if forecaster.of_waiting(job).starts:
            times.append(time.perf_counter() - began)
    report("Then one forecast", spread(times))


def main():
    heading("Forecasts", "Measured")
    replay()
    on_the_big_cluster()
