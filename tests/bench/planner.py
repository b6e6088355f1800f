"""Times the planner, beside execo's."""

import gc
import random
import statistics
import time
from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from execo_g5k import planning as execo

from cluster_tui.model.access import Identity
from cluster_tui.model.limits import LIMITS, Association, Limit, Scope
from cluster_tui.model.node import Partition
from cluster_tui.model.units import HOUR
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.plan import plans
from cluster_tui.planning.request import WINDOW
from cluster_tui.planning.search import SlotSearch
from cluster_tui.planning.spans import between, common
from cluster_tui.planning.typed_request import TypedRequest
from tests.bench.timing import BACKSPACE, ENTER, heading, report, spread, time_keys
from tests.support.clusters import NOW, job, node, saved, snapshot
from tests.support.paths import PROGRAM, SLURM
from tests.support.planning import calendar
from tests.support.terminal import Terminal

HOSTS, JOBS, CLUSTERS, ROUNDS = 800, 2_000, 20, 5
BIG_REQUESTS = {
    "64 whole nodes": TypedRequest(nodes="64", walltime="8h"),
    "2 nodes with 4 GPUs": TypedRequest(nodes="2", gpus="4", walltime="8h"),
    "16 nodes with 16 cores and 32G": TypedRequest(
        nodes="16", cores="16", memory="32G", walltime="1d"
    ),
    "the most whole nodes": TypedRequest(mode="max", walltime="4h"),
}


def timed(work, rounds=ROUNDS):
    times = []
    for _ in range(rounds):
        result = None
        gc.collect()
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def search(cluster, request, now):
    """From a snapshot of which nothing has been worked out yet."""
    found = SlotSearch(Candidates([calendar(replace(cluster), now)], request), request)
    return found, found.first()


def beside_execo():
    rng = random.Random(1)
    nodes = [node(f"c{i % CLUSTERS}-{i}", partitions=(f"c{i % CLUSTERS}",)) for i in range(HOSTS)]
    jobs = [
        job(
            str(number),
            partitions=(),
            planned_nodes=(rng.choice(nodes).name,),
            start=NOW + rng.randrange(WINDOW),
            time_limit=rng.randrange(HOUR, 24 * HOUR),
        )
        for number in range(JOBS)
    ]
    busy = {each.name: [] for each in nodes}
    for each in jobs:
        busy[each.planned_nodes[0]].append(
            (each.start, min(each.start + each.time_limit, NOW + WINDOW))
        )
    clusters = {f"c{number}": {} for number in range(CLUSTERS)}
    for each in nodes:
        free = common(between(busy[each.name]), [(NOW, NOW + WINDOW)])
        clusters[each.partitions[0]][each.name] = {"busy": busy[each.name], "free": free}

    cluster = snapshot(nodes, jobs, partitions=tuple(map(Partition, clusters)))
    request = TypedRequest(mode="max", walltime="1h").request(NOW)
    pairs = []
    for _ in range(ROUNDS):  # in turns, since the machine's speed drifts
        # execo would ask Grid'5000 for the names of its clusters.
        with patch.object(execo, "get_g5k_clusters", lambda queues: clusters):
            theirs, slots = timed(lambda: execo.compute_slots({"site": clusters}, HOUR), rounds=1)
        ours, (found, _) = timed(lambda: search(cluster, request, NOW))
        pairs.append((theirs, ours))
    theirs, ours = map(statistics.median, zip(*pairs, strict=True))

    steps = found.options[0].steps
    for start, _, counts in slots:
        assert counts["grid5000"] == steps[bisect_right(steps, (start, HOSTS + 1)) - 1][1]
    report(
        f"800 hosts, 2,000 jobs: execo's `compute_slots`, {len(slots):,} starts", f"{theirs:.2f} s"
    )
    report("The same, ours", f"{1000 * ours:.0f} ms, {theirs / ours:.0f} times as fast")


def on_the_big_cluster():
    cluster = saved("big")
    now = int(cluster.taken_at)
    for what, typed_request in BIG_REQUESTS.items():
        request = typed_request.request(now)
        seconds, _ = timed(lambda request=request: search(cluster, request, now))
        report(f"10,000 nodes: `slot` for {what}", f"{seconds:.2f} s")
    request = next(iter(BIG_REQUESTS.values())).request(now)
    seconds, _ = timed(lambda: list(plans([calendar(cluster, now)], request)), rounds=3)
    report("10,000 nodes: the whole plan, with the queue", f"{seconds:.2f} s")


def with_limits(cluster, *, queue):
    """The user with the most cores is at their limit, and each account has three limits."""
    held = Counter()
    for each in cluster.jobs:
        held[each.user, each.account] += 0 if each.wait else each.cores
    (user, account), cores = held.most_common(1)[0]
    own = sum(each.cores for each in cluster.jobs if each.user == user and not each.wait)
    limits = [Limit(Scope.QOS, "normal", "cores", own, each="user")]
    limits += (
        Limit(Scope.ACCOUNT, name, resource, amount, accounts=(name,))
        for name in {each.account for each in cluster.jobs}
        for resource, amount in (("cores", 20 * cores), ("gpus", 2_000), ("jobs", 5_000))
    )
    jobs = tuple(each._replace(qos="normal") for each in cluster.jobs if queue or not each.wait)
    identity = Identity(user).with_associations([Association(user, account, ("normal",))])
    return replace(cluster, jobs=jobs, other_lists={LIMITS: tuple(limits)}), identity


def answer(cluster, identity, typed_request):
    now = int(cluster.taken_at)
    calendars = [calendar(replace(cluster), now, identity)]
    return next(plan.answer for plan in plans(calendars, typed_request.request(now)) if plan.answer)


def limited_on_the_big_cluster():
    big = saved("big")
    for queue in (False, True):
        cluster, identity = with_limits(big, queue=queue)
        for what, typed_request in list(BIG_REQUESTS.items())[:3]:
            seconds, found = timed(partial(answer, cluster, identity, typed_request))
            assert found.breach
            where = ", behind 30,000 waiting jobs" if queue else ""
            report(f"10,000 nodes: the answer at a limit for {what}{where}", f"{seconds:.2f} s")


def typing():
    """Each letter starts a new search, and comes while the last one runs."""
    with Terminal([PROGRAM, "--replay", SLURM / "big"]) as terminal:
        terminal.wait_for(" running", timeout=120)
        terminal.send("4\t")
        terminal.wait_for("Earliest")
        times = []
        for key in [*"128", *[BACKSPACE] * 3] * 4:
            before, sent = terminal.screen.display[3][:20], time.perf_counter()
            terminal.send(key)
            while terminal.screen.display[3][:20] == before and time.perf_counter() < sent + 1:
                terminal.read(0.01)
            if terminal.screen.display[3][:20] != before:
                times.append(terminal.last_output - sent)
            terminal.read(0.1)
        report("Plan view: a letter, while it plans", spread(times))
        terminal.send(ENTER)
        terminal.wait_for("only roughly")
        while terminal.read(2):
            pass
        time_keys(terminal, "Plan view: pan and zoom", "llzzZZhh")


def main():
    gc.set_threshold(50_000, 20, 100)  # as the program sets it
    heading("Planner", "Measured")
    beside_execo()
    on_the_big_cluster()
    limited_on_the_big_cluster()
    typing()
