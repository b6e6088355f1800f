"""What was learnt never overrules limits and reservations."""

from functools import cache

import pytest

from cluster_tui.forecast.forecaster import Forecaster
from cluster_tui.forecast.learning import Learner
from cluster_tui.model.job import Outlook, Wait
from cluster_tui.model.limits import LIMITS, Limit, Scope
from cluster_tui.model.node import Reservation
from cluster_tui.model.units import DAY, HOUR
from tests.support.clusters import NOW, job, node, snapshot
from tests.support.planning import running
from tests.support.queueing import past_jobs

NAMES = "n1", "n2", "n3", "n4"


@cache
def learnt():
    jobs, learner = list(past_jobs(800)), Learner()
    shift = NOW - 200 - max(each.end for each in jobs)
    jobs = [
        each._replace(submit=each.submit + shift, start=each.start + shift, end=each.end + shift)
        for each in jobs
    ]
    list(learner.replay(jobs))
    weights, *widening = learner.model
    return jobs, (weights, widening)


def waiting(id="w", **fields):
    return job(id, **{"cores": 8, "time_limit": HOUR, "submit": NOW - 60} | fields)


def likely(mine, others=(), hours=4, is_own_only=False, **fields):
    busy = [running(name, name, hours * HOUR, submit=NOW - 100, qos="normal") for name in NAMES]
    nodes = [node(name, allocated=8) for name in NAMES]
    cluster = snapshot(nodes, [*busy, *others, mine], **fields)
    return Forecaster(cluster, NOW, *learnt(), is_own_only=is_own_only).of_waiting(mine)


def test_jobs_end_early_and_a_queue_ahead_delays():
    alone = likely(waiting()).starts
    assert NOW <= alone.p10 < alone.p50 < alone.p90
    assert alone.p50 < NOW + 2 * HOUR
    ahead = [waiting(f"a{n}", submit=NOW - 90, time_limit=4 * HOUR) for n in range(20)]
    assert likely(waiting(), ahead).starts.p50 > alone.p50 + HOUR / 2


def test_ones_own_jobs_alone_give_a_wider_range():
    everyones, own = likely(waiting()), likely(waiting(), is_own_only=True)
    assert own.starts.p10 < everyones.starts.p10
    assert own.starts.p90 > everyones.starts.p90
    assert own.remark == "from your own jobs only"


def test_no_start_before_a_limit_has_room():
    mine = waiting(qos="normal", wait=Wait(Outlook.DEFERRED, "limit", "", at_limit=True))
    limits = {LIMITS: (Limit(Scope.QOS, "normal", "cores", 32, each="user"),)}
    found = likely(mine, hours=30, other_lists=limits)
    assert found.starts.p10 >= NOW + 30 * HOUR
    assert "limit" in found.remark
    assert likely(mine).starts is None  # the limit is not known


def test_jobs_that_one_limit_holds_start_in_turn():
    held = {"qos": "normal", "wait": Wait(Outlook.DEFERRED, "limit", "", at_limit=True)}
    limits = {LIMITS: (Limit(Scope.QOS, "normal", "jobs", 1, each="user"),)}
    ahead = [waiting(str(n), submit=NOW - 90, **held) for n in range(3)]
    assert likely(waiting("9", **held), ahead, other_lists=limits).starts.p10 >= NOW + 7 * HOUR


def test_short_past_jobs_say_nothing_of_a_long_one_in_the_way():
    mine = waiting(required_nodes=("n1",))
    assert likely(mine, hours=2).starts.p50 < NOW + HOUR
    starts = likely(mine, hours=40).starts
    assert (starts.p50, starts.p90) == (NOW + 20 * HOUR, NOW + 40 * HOUR)


def test_a_floating_reservation_never_lets_a_longer_job_in():
    ahead = Reservation("ahead", NOW + 2 * HOUR, NOW + 3 * HOUR, NAMES, floating=True)
    assert likely(waiting(), reservations=(ahead,)) == likely(waiting())
    assert likely(waiting(time_limit=3 * HOUR), reservations=(ahead,)).starts is None


def test_no_start_in_or_too_close_before_maintenance():
    stop = Reservation("stop", NOW + HOUR // 2, NOW + 2 * DAY, NAMES, maintenance=True)
    assert likely(waiting(), reservations=(stop,)).starts.p10 == stop.end
    assert likely(waiting(), reservations=(stop._replace(end=None),)).starts is None
    elsewhere = stop._replace(nodes=("n1",))
    assert likely(waiting(), reservations=(elsewhere,)).starts.p50 < NOW + DAY


def test_no_start_in_a_later_turn_of_a_repeating_reservation():
    daily = Reservation("daily", NOW - 23 * HOUR, NOW - 3 * HOUR, NAMES, rule="FREQ=DAILY")
    starts = likely(waiting(time_limit=2 * HOUR), reservations=(daily,)).starts
    assert all(21 * HOUR <= (start - NOW) % DAY <= 23 * HOUR for start in starts)


@pytest.mark.parametrize(
    "fields",
    [{"wait": Wait(Outlook.HELD, "held", "")}, {"reservation": "course"}, {"gpus": 1}],
)
def test_no_forecast_where_history_says_nothing(fields):
    assert likely(waiting(**fields)).starts is None


def test_the_range_widens_while_waits_outgrow_it():
    usual, learner = list(past_jobs(500)), Learner()
    jobs = [
        each._replace(start=each.start + 20 * HOUR, end=each.end + 20 * HOUR)
        for each in usual[300:]
    ]
    forecasts = learner.replay([*usual[:300], *jobs])
    widening = [learner.model.above for _ in forecasts]
    assert max(widening[300:]) > widening[299] + 0.1
