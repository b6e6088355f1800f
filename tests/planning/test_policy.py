from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from cluster_tui.model.node import Reservation
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.planning.policy import Policy
from cluster_tui.planning.recurrence import occurrences
from cluster_tui.planning.spans import FOREVER
from tests.support.clusters import node, snapshot
from tests.support.planning import calendar, plan

PARIS = ZoneInfo("Europe/Paris")
CHARTER = Policy(PARIS, holidays="FR")


def paris(text, fold=0):
    return int(datetime.fromisoformat(text).replace(tzinfo=PARIS, fold=fold).timestamp())


@pytest.mark.parametrize(
    ("evening", "hours"),
    [
        ("2027-01-05 19:00", 14),
        ("2027-01-08 19:00", 62),
        ("2027-10-29 19:00", 63 + 24),  # the clocks go back, and 1 November is a Monday
        ("2027-03-26 19:00", 61 + 24),  # they go forward, and Easter Monday follows
        ("2027-05-05 19:00", 38),  # Ascension
        ("2027-05-14 19:00", 86),  # Whit Monday
        ("2027-07-13 19:00", 38),
    ],
)
def test_the_charters_nights_and_weekends(evening, hours):
    start = paris(evening)
    assert (start, start + hours * HOUR) in Policy(
        ZoneInfo("Europe/Paris"), holidays="FR"
    ).time_off(start - DAY, start + 7 * DAY)


def test_another_sites_working_hours():
    policy = Policy(ZoneInfo("Asia/Jerusalem"), "8-16:30", "sun-thu", "none")
    thursday = int(datetime(2027, 1, 7, 16, 30, tzinfo=policy.zone).timestamp())
    assert (thursday, thursday + int(63.5 * HOUR)) in policy.time_off(thursday, thursday + 5 * DAY)


@pytest.mark.parametrize(
    ("walltime", "start"), [("14h", "2027-01-05 19:00"), ("14h1s", "2027-01-08 19:00")]
)
def test_a_slot_under_the_charter_lies_in_one_night_or_weekend(walltime, start):
    tuesday = calendar(snapshot([node()]), now=paris("2027-01-05 12:00"), policy=CHARTER)
    assert plan(tuesday, charter="yes", walltime=walltime).slot.start == paris(start)


def test_under_the_charter_a_start_can_slip_only_so_far_and_nothing_starts_by_day():
    found = plan(
        calendar(snapshot([node()]), now=paris("2027-01-05 12:00"), policy=CHARTER), charter="yes"
    )
    assert (found.slot.latest, found.rooms[0].job_sizes) == (paris("2027-01-06 08:00"), ())


def test_no_slot_starts_in_an_hour_that_the_scheduler_cannot_name():
    now = paris("2027-10-31 02:10", fold=1)
    assert plan(calendar(snapshot([node()]), now, clock_zone=PARIS)).slot.start == paris(
        "2027-10-31 03:00"
    )
    assert plan(calendar(snapshot([node()]), now)).slot.start == now


def repeats(rule, first="2027-03-26 22:00", zone=PARIS, **fields):
    start = paris(first)
    booking = Reservation("r", start, start + HOUR, ("n1",), rule=rule, **fields)
    return occurrences(booking, start + 4 * DAY, zone)


def test_a_daily_reservation_keeps_its_time_of_day():
    days = ("26", "27", "28", "29", "30")
    starts = [paris(f"2027-03-{day} 22:00") for day in days]
    expected = [(start, start + HOUR) for start in starts]
    assert repeats("FREQ=DAILY") == expected
    assert repeats("FREQ=DAILY", zone=ZoneInfo("UTC")) != expected
    assert repeats("FREQ=DAILY;COUNT=2") == expected[:2]
    assert repeats("FREQ=DAILY;UNTIL=20270328T230000") == expected[:3]
    assert repeats("FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR") == [expected[0], *expected[3:]]


@pytest.mark.parametrize("rule", ["FREQ=SOMETIMES", "COUNT=2", "FREQ=DAILY;INTERVAL=0"])
def test_a_rule_that_cannot_be_read_never_frees_the_nodes(rule):
    assert repeats(rule) == [(paris("2027-03-26 22:00"), FOREVER)]
