import asyncio
import getpass
import grp
import os

import pytest

from cluster_tui.model.errors import LoginError, MissingError, SchedulerError
from cluster_tui.model.snapshot import Part
from cluster_tui.services.collector import Collector
from cluster_tui.services.groups import look_up_groups
from cluster_tui.services.poller import Poller, Schedule
from cluster_tui.services.settings import Settings
from cluster_tui.transport.local import LocalRunner
from tests.support.clusters import Scripted, job, node


@pytest.fixture
def schedule(monkeypatch):
    monkeypatch.setattr("random.uniform", lambda low, high: 0)
    schedule = Schedule(Settings())
    schedule.start_round(1000)
    return schedule


def test_failures_back_off_and_success_resets(schedule):
    waits = []
    for _ in range(6):
        schedule.failed(Part.NODES, cost=0.1, now=1000)
        waits.append(schedule.due(Part.NODES) - 1000)
    assert waits == [30, 60, 120, 240, 300, 300]
    assert schedule.due(Part.JOBS) < 1000
    schedule.succeeded(Part.NODES, cost=0.1)
    assert schedule.due(Part.NODES) == 1030


def test_a_controller_that_hangs_is_left_alone_for_longer_and_longer(schedule):
    now, rests, asked = 1000, [], set()
    for _ in range(6):
        part = min(Part, key=schedule.due)
        rests.append(max(0, schedule.due(part) - now))
        now += rests[-1] + 60
        schedule.failed(part, cost=60, now=now)
        asked.add(part)
    assert rests == [0, 30, 60, 120, 240, 300]
    assert len(asked) > 1


def test_what_seldom_changes_or_costs_much_is_asked_less(schedule):
    schedule.succeeded(Part.PARTITIONS, cost=0.1)
    schedule.succeeded(Part.JOBS, cost=3.9)
    assert (schedule.due(Part.PARTITIONS), schedule.due(Part.JOBS)) == (1120, 1060)


def test_jitter_moves_nodes_and_jobs_together():
    schedule = Schedule(Settings())
    waits = set()
    for _ in range(5):
        schedule.start_round(0)
        for part in (Part.NODES, Part.JOBS):
            schedule.succeeded(part, cost=0.1)
        assert 30 <= schedule.due(Part.NODES) == schedule.due(Part.JOBS) <= 33
        waits.add(schedule.due(Part.NODES))
    assert len(waits) > 1


def test_hurrying_stops_at_the_minimum_interval(schedule):
    schedule.succeeded(Part.NODES, cost=0.1)
    schedule.refused(Part.RESERVATIONS)
    for _ in range(3):
        schedule.hurry(1001)
    assert schedule.due(Part.NODES) == schedule.due(Part.RESERVATIONS) == 1005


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


async def test_what_the_site_hides_is_seldom_asked_for(watch):
    cluster = Scripted(MissingError("hidden"), [job()])
    await watch(cluster.source())(lambda _: cluster.calls["jobs"] > 3)
    assert cluster.calls["nodes"] == 1


async def test_groups_come_from_the_system_and_names_stay_text(tmp_path):
    me, hostile = getpass.getuser(), f"$(touch {tmp_path}/ran)"
    found = await look_up_groups(LocalRunner(20), [hostile, "--help", me])
    assert grp.getgrgid(os.getgid()).gr_name in found[me]
    assert (found[hostile], found["--help"]) == ((), ())
    assert not (tmp_path / "ran").exists()


async def test_a_refused_login_is_tried_again_only_on_request():
    cluster = Scripted([node()])
    cluster.answers["partitions"] = LoginError("refused")
    published = asyncio.Queue()
    poller = Poller(Collector(cluster.source()), published.put)
    task = asyncio.create_task(poller.run())
    await published.get()
    assert poller.seconds_to_next_poll() > 100 * 0.05
    assert dict(cluster.calls) == {"partitions": 1}
    assert poller.refresh() == 0
    task.cancel()


def test_polling_slows_with_nobody_there_and_resumes_on_a_key(schedule):
    schedule.touched(0)
    waits = []
    for now in (100, 570, 2_970, 86_400):
        schedule.start_round(now)
        schedule.succeeded(Part.NODES, cost=0.1)
        waits.append(schedule.due(Part.NODES) - now)
    assert waits == [30, 60, 300, 600]
    schedule.touched(86_500)
    assert schedule.due(Part.NODES) == 86_430


def test_only_a_reply_from_after_a_refresh_answers_it(schedule):
    schedule.succeeded(Part.JOBS, cost=0.1, asked_at=980)
    assert (schedule.due(Part.JOBS), schedule.max_age(Part.JOBS, 1010)) == (1010, 30)
    schedule.hurry(1001)
    assert schedule.max_age(Part.JOBS, 1003) == 2
