import random

from cluster_tui.workload.simulator import Resources, SimulatedNode, Simulator, Task


def starts(cores, *jobs):
    """Each job is (cores, limit, runtime); all arrive at 0, on one host."""
    pool = (SimulatedNode("h", Resources(cores)),)
    tasks = [Task(pool, 1, Resources(need), limit, runtime, 0) for need, limit, runtime in jobs]
    simulator = Simulator(0)
    for task in tasks:
        simulator.submit(task)
    simulator.advance(10_000)
    return [task.start for task in tasks]


def test_a_short_job_overtakes_and_a_long_one_does_not():
    assert starts(4, (3, 100, 100), (4, 50, 50), (1, 101, 10), (1, 100, 100)) == [0, 100, 150, 0]


def test_long_jobs_may_share_what_the_first_in_line_leaves_over():
    assert starts(6, (4, 100, 100), (5, 50, 50), (1, 900, 900), (1, 900, 900)) == [0, 100, 0, 150]


def test_a_job_ends_early_or_at_its_limit():
    assert starts(1, (1, 100, 30), (1, 100, 500), (1, 10, 10)) == [0, 30, 130]


def test_a_job_that_can_never_fit_blocks_nothing():
    assert starts(2, (3, 10, 10), (1, 10, 10)) == [None, 0]


def test_no_host_is_overfilled_and_no_promise_broken():
    rng = random.Random(3)
    for _ in range(30):
        pool = tuple(SimulatedNode(f"h{i}", Resources(8, 16, 2)) for i in range(4))
        simulator = Simulator(0)
        tasks, promised = [], {}
        for submit in range(0, 200, 5):
            need = Resources(rng.randint(1, 8), rng.randint(1, 16), rng.randint(0, 2))
            tasks.append(
                Task(pool, rng.randint(1, 4), need, rng.randint(5, 60), rng.randint(1, 60), submit)
            )
            simulator.submit(tasks[-1])
        for now in range(0, 2_600, 3):
            simulator.advance(now)
            assert all(min(host.free) >= 0 for host in pool)
            promised = {
                task: promise.start for task, promise in simulator.promises.items()
            } | promised
        assert promised
        assert all(task.start <= start for task, start in promised.items())
        assert all(task.start >= task.submit for task in tasks)
