import asyncio
import getpass
import grp
import os
from dataclasses import replace

import pytest

from cluster_tui.model.anonymous import Anonymizer
from cluster_tui.model.cluster_queries import JOBS, NODES, PARTITIONS, POLL, RESERVATIONS
from cluster_tui.model.errors import LoginError, MissingError, SchedulerError
from cluster_tui.model.user_queries import JobHistory
from cluster_tui.schedulers.groups import look_up_groups
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.cluster.poller import Pacer
from cluster_tui.services.cluster.schedule import Schedule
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
        schedule.failed(NODES, cost=0.1, now=1000)
        waits.append(schedule.due(NODES) - 1000)
    assert waits == [30, 60, 120, 240, 300, 300]
    assert schedule.due(JOBS) < 1000
    schedule.succeeded(NODES, cost=0.1)
    assert schedule.due(NODES) == 1030


def test_a_controller_that_hangs_is_left_alone_for_longer_and_longer(schedule):
    now, rests, asked = 1000, [], set()
    for _ in range(6):
        part = min(POLL, key=schedule.due)
        rests.append(max(0, schedule.due(part) - now))
        now += rests[-1] + 60
        schedule.failed(part, cost=60, now=now)
        asked.add(part)
    assert rests == [0, 30, 60, 120, 240, 300]
    assert len(asked) > 1


def test_what_seldom_changes_or_costs_much_is_asked_less(schedule):
    schedule.succeeded(PARTITIONS, cost=0.1)
    schedule.succeeded(JOBS, cost=3.9)
    assert (schedule.due(PARTITIONS), schedule.due(JOBS)) == (1120, 1060)


def test_jitter_moves_nodes_and_jobs_together():
    schedule = Schedule(Settings())
    waits = set()
    for _ in range(5):
        schedule.start_round(0)
        for part in (NODES, JOBS):
            schedule.succeeded(part, cost=0.1)
        assert 30 <= schedule.due(NODES) == schedule.due(JOBS) <= 33
        waits.add(schedule.due(NODES))
    assert len(waits) > 1


def test_hurrying_stops_at_the_minimum_interval(schedule):
    schedule.succeeded(NODES, cost=0.1)
    schedule.refused(RESERVATIONS)
    for _ in range(3):
        schedule.hurry(NODES, 1001)
        schedule.hurry(RESERVATIONS, 1001)
    assert schedule.due(NODES) == schedule.due(RESERVATIONS) == 1005


def subscribed(source):
    cluster = Cluster(source)
    for query in POLL:
        cluster.subscribe(query)
    return cluster


@pytest.fixture
async def watch():
    """Starts a poller; the result waits for the next snapshot that meets a condition."""
    tasks = []

    def start(source):
        queue = asyncio.Queue()
        tasks.append(asyncio.create_task(subscribed(source).poll(queue.put)))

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
    assert not (await until(lambda s: s.nodes)).has(JOBS)
    gate.set()
    assert (await until(lambda s: s.jobs)).nodes


async def test_a_failure_keeps_the_last_picture_and_recovers(watch):
    cluster = Scripted([node()], [job()])
    until = watch(cluster.source())
    await until(lambda s: s.jobs)
    cluster.answers["nodes"] = SchedulerError("controller down")
    stale = await until(lambda s: s.notices)
    assert (stale.nodes, stale.notices) == ((node(),), ("nodes: controller down",))
    later = await until(lambda s: s.reading(JOBS) != stale.reading(JOBS))
    assert later.taken_at == stale.reading(NODES).taken_at
    cluster.answers["nodes"] = [node("new")]
    assert (await until(lambda s: not s.notices)).nodes == (node("new"),)


async def test_what_the_site_hides_is_seldom_asked_for(watch):
    cluster = Scripted(MissingError("hidden"), [job()])
    await watch(cluster.source())(lambda _: cluster.calls["jobs"] > 3)
    assert cluster.calls["nodes"] == 1


async def test_slow_accounting_does_not_hold_up_the_grid():
    scripted = Scripted([node()], [job()])
    scripted.answers["history"], gate = [job("5")], scripted.hold_back("history")
    cluster, history, answered = (
        subscribed(scripted.source()),
        JobHistory("maya", 0),
        asyncio.Event(),
    )
    cluster.subscribe(history, answered.set)
    published = asyncio.Queue()
    polling = asyncio.create_task(cluster.poll(published.put))
    while scripted.calls["nodes"] < 3:
        await published.get()
    assert (scripted.calls["history"], cluster.last(history)) == (1, None)
    gate.set()
    await answered.wait()
    assert cluster.last(history) == [job("5")]
    polling.cancel()


async def test_a_lane_runs_one_query_at_a_time():
    scripted = Scripted([node()], [job()])
    gate, cluster = scripted.hold_back("jobs"), Cluster(scripted.source())
    scripted.answers["history"] = []
    both = asyncio.gather(cluster.ask(JOBS), cluster.ask(NODES))
    await scripted.asked.wait()
    await cluster.ask(JobHistory("maya", 0))
    assert (scripted.calls["jobs"], scripted.calls["nodes"]) == (1, 0)
    gate.set()
    await both
    assert (cluster.snapshot.nodes, cluster.snapshot.jobs) == ((node(),), (job(),))


def test_following_jobs_backs_off_and_heeds_a_stall_that_another_has_met(monkeypatch, schedule):
    monkeypatch.setattr("time.monotonic", lambda: 1000)
    pacer, pauses = Pacer(Settings(), schedule), []
    for failed in (False, True, True, True, False):
        pacer.looked(failed=failed)
        pauses.append(pacer.seconds_left())
    assert pauses == [5, 30, 60, 120, 5]
    schedule.server_failed(cost=60, now=1000)
    assert pacer.seconds_left() == 30


async def test_a_list_that_has_failed_raises_once_it_is_needed():
    cluster = Cluster(Scripted([node()], SchedulerError("down")).source())
    assert (await cluster.collect([NODES, JOBS], [NODES])).nodes
    with pytest.raises(SchedulerError, match="down"):
        await cluster.collect([JOBS], [JOBS])


async def test_under_anonymize_no_answer_has_a_real_name():
    cluster = Cluster(replace(Scripted([node()], [job()]).source(), anonymizer=Anonymizer()))
    answers = await cluster.ask(JOBS), await cluster.need(JOBS), cluster.last(JOBS)
    assert [answer.records[0].user for answer in answers] == ["user1"] * 3
    with pytest.raises(MissingError, match="anonymize"):
        await cluster.ask(JobHistory("maya", 0))


async def test_the_failure_of_a_list_that_nobody_wants_any_more_is_forgotten():
    cluster = Cluster(Scripted([node()], SchedulerError("down")).source())
    unsubscribe = cluster.subscribe(JOBS)
    await cluster.fetch(JOBS)
    assert cluster.snapshot.failing
    unsubscribe()
    await cluster.ask(NODES)
    assert not cluster.snapshot.failing


def test_a_slow_failure_does_not_shorten_a_lock_out(schedule):
    schedule.locked_out(1000)
    schedule.server_failed(cost=60, now=1010)
    assert schedule.due(NODES) == 1000 + 120 * 30


def test_another_dashboards_accounting_counts_for_one_interval(schedule):
    assert schedule.max_age(JobHistory("maya", 0), 1000) == 30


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
    polled = subscribed(cluster.source())
    task = asyncio.create_task(polled.poll(published.put))
    await published.get()
    assert polled.seconds_to_next_poll() > 100 * 0.05
    assert dict(cluster.calls) == {"partitions": 1}
    assert polled.refresh() == 0
    task.cancel()


def test_polling_slows_with_nobody_there_and_resumes_on_a_key(schedule):
    schedule.touched(0)
    waits = []
    for now in (100, 570, 2_970, 86_400):
        schedule.start_round(now)
        schedule.succeeded(NODES, cost=0.1)
        waits.append(schedule.due(NODES) - now)
    assert waits == [30, 60, 300, 600]
    schedule.touched(86_500)
    assert schedule.due(NODES) == 86_430


def test_only_a_reply_from_after_a_refresh_answers_it(schedule):
    schedule.succeeded(JOBS, cost=0.1, asked_at=980)
    assert (schedule.due(JOBS), schedule.max_age(JOBS, 1010)) == (1010, 30)
    schedule.hurry(JOBS, 1001)
    assert schedule.max_age(JOBS, 1003) == 2
