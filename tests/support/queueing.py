"""The past of a small cluster that runs its jobs strictly in order."""

import heapq
import random

from cluster_tui.model.forecast import QueuedJob

CORES = 32


def past_jobs(count, seed=0):
    """Jobs come in bursts, so waits range from none to hours. Each uses a share of its limit."""
    chance, running, free, submit, start = random.Random(seed), [], CORES, 0, 0
    for number in range(1, count + 1):
        submit += chance.choice([5, 20, 60, 60, 1500]) + chance.randrange(20)
        user, size = chance.randrange(6), chance.choice([1, 2, 4, 8, 16])
        limit, start = chance.choice([1800, 3600, 14400]), max(start, submit)
        while free < size or (running and running[0][0] <= start):
            end, cores = heapq.heappop(running)
            start, free = max(start, end), free + cores
        end = start + int(limit * chance.uniform(0.02, 0.1 * (user + 1)))
        heapq.heappush(running, (end, size))
        free -= size
        yield QueuedJob(str(number), submit, size, limit, f"u{user}", "", "main", start, end)


def swf_lines(jobs):
    return [
        f"{job.id} {job.submit} {job.start - job.submit} {job.end - job.start} {job.size} -1 -1 "
        f"{job.size} {job.limit} -1 1 {job.user[1:]} 1 -1 1 -1 -1 -1"
        for job in jobs
    ]
