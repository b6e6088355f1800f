import asyncio
import getpass
import grp
import os

import pytest

from cluster_tui.model.errors import MissingError, SchedulerError
from cluster_tui.model.snapshot import Part
from cluster_tui.services.collector import Collector
from cluster_tui.services.groups import look_up_groups
from cluster_tui.services.poller import Poller, Schedule
from cluster_tui.services.settings import Settings
from cluster_tui.transport.local import LocalRunner
from tests.support.clusters import Scripted, job, node


def wait_after(schedule, part=Part.NODES, cost=0.1, failed=False):
    schedule.done(part, round_start=1000, cost=cost, failed=failed)
    return schedule.due(part) - 1000


def test_failures_back_off_and_success_resets():
    schedule = Schedule(Settings())
    assert [wait_after(schedule, failed=True) for _ in range(6)] == [30, 60, 120, 240, 300, 300]
    assert wait_after(schedule) == 30


def test_what_seldom_changes_or_costs_much_is_asked_less():
    schedule = Schedule(Settings())
    assert wait_after(schedule, Part.PARTITIONS) == 120
    assert wait_after(schedule, Part.JOBS, cost=9) == 90


def test_jitter_moves_nodes_and_jobs_together():
    schedule = Schedule(Settings())
    waits = set()
    for _ in range(5):
        schedule.start_round()
        assert 30 <= wait_after(schedule) == wait_after(schedule, Part.JOBS) <= 33
        waits.add(wait_after(schedule))
    assert len(waits) > 1


def test_hurrying_stops_at_the_minimum_interval():
    schedule = Schedule(Settings())
    wait_after(schedule)
    for _ in range(3):
        schedule.hurry()
    assert schedule.due(Part.NODES) == 1005


@pytest.fixture
async def watch():
    """Starts a poller; the result waits for the next snapshot that meets a condition."""
    tasks = []

    def start(source):
        queue = asyncio.Queue()
        tasks.append(asyncio.create_task(Poller(Collector(source), queue.put).run()))

        async def until(condition):
            async with asyncio.timeout(20):
                while not condition(snapshot := await queue.get()):
                    pass
            return snapshot

        return until

    yield start
    for task in tasks:
        task.cancel()


async def test_the_grid_comes_before_the_jobs(watch):
    cluster = Scripted([node()], [job()])
    gate = cluster.hold_back("jobs")
    until = watch(cluster.source())
    assert not (await until(lambda s: s.nodes)).has(Part.JOBS)
    gate.set()
    assert (await until(lambda s: s.jobs)).nodes


async def test_a_failure_keeps_the_last_picture_and_recovers(watch):
    cluster = Scripted([node()], [job()])
    until = watch(cluster.source())
    await until(lambda s: s.jobs)
    cluster.answers["nodes"] = SchedulerError("controller down")
    stale = await until(lambda s: s.notices)
    assert (stale.nodes, stale.notices) == ((node(),), ("nodes: controller down",))
    later = await until(lambda s: s.reading(Part.JOBS) != stale.reading(Part.JOBS))
    assert later.taken_at == stale.reading(Part.NODES).taken_at
    cluster.answers["nodes"] = [node("new")]
    assert (await until(lambda s: not s.notices)).nodes == (node("new"),)


async def test_what_the_site_hides_is_asked_for_once(watch):
    cluster = Scripted(MissingError("hidden"), [job()])
    await watch(cluster.source())(lambda _: cluster.calls["jobs"] > 3)
    assert cluster.calls["nodes"] == 1


async def test_groups_come_from_the_system_and_names_stay_text(tmp_path):
    me, hostile = getpass.getuser(), f"$(touch {tmp_path}/ran)"
    found = await look_up_groups(LocalRunner(20), [hostile, "--help", me])
    assert grp.getgrgid(os.getgid()).gr_name in found[me]
    assert (found[hostile], found["--help"]) == ((), ())
    assert not (tmp_path / "ran").exists()
