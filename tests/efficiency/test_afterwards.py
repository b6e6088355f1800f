"""Periods, totals, and the failures of a sweep."""

import pytest

from cluster_tui.efficiency.period import Period
from cluster_tui.efficiency.sweep import Sweep
from cluster_tui.efficiency.totals import Totals
from cluster_tui.model.errors import InputError
from cluster_tui.model.job import JobState, Outcome
from cluster_tui.model.units import DAY, GIB, HOUR
from cluster_tui.model.use import GpuUse
from cluster_tui.services.use.watch import last_error_line
from tests.support.past_jobs import ran

MIDNIGHT = 1_798_675_200  # Thursday, 2026-12-31
NOON = MIDNIGHT + 12 * HOUR


@pytest.mark.parametrize(
    ("text", "since", "until"),
    [
        ("", NOON - 7 * DAY, None),
        ("2d", NOON - 2 * DAY, None),
        (" 2 Weeks ago ", NOON - 14 * DAY, None),
        ("now-3h", NOON - 3 * HOUR, None),
        ("yesterday", MIDNIGHT - DAY, None),
        ("today", MIDNIGHT, None),
        ("Monday", MIDNIGHT - 3 * DAY, None),
        ("2026-12", MIDNIGHT - 30 * DAY, None),
        ("3mo", NOON - 90 * DAY, None),
        ("30 Dec", MIDNIGHT - DAY, None),
        ("14:00", NOON - 22 * HOUR, None),
        ("2026-12-01..2026-12-30T12:00", MIDNIGHT - 30 * DAY, NOON - DAY),
        ("..2026-12-30", MIDNIGHT - 8 * DAY, MIDNIGHT - DAY),
    ],
)
def test_a_period(text, since, until):
    assert Period.typed(text, NOON, "maya") == (since, until, ("maya",), ())


@pytest.mark.parametrize(
    ("text", "users", "accounts"),
    [("3d all", (), ()), ("User:a,b", ("a", "b"), ()), ("account:Chem 3d", (), ("chem",))],
)
def test_whose_jobs(text, users, accounts):
    assert Period.typed(text, NOON, "maya")[2:] == (users, accounts)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("soon", "neither a time ago"),
        ("1d..2d", "after its end"),
        ("2027-06-01", "after its end"),
        ("1999-01-01", "ten years"),
        ("user:--help", "not the name"),
    ],
)
def test_a_bad_period(text, words):
    with pytest.raises(InputError, match=words):
        Period.typed(text, NOON, "maya")


def test_only_measured_hours_count_as_used_or_idle():
    gpus = GpuUse("n1", 0, 0.25, GIB), GpuUse("n1", 1, None, GIB)
    totals = Totals.of(
        [
            ran(busy=2, gpus=2, use={"gpus": gpus}),
            ran(busy=None, gpus=1, use={"gpu_peak": 1}),
            ran(busy=1, use={"is_cpu_partial": True}),
            ran(state=JobState.CANCELLED, start=None),
        ]
    )
    cores, gpus = totals.cores, totals.gpus
    assert (totals.jobs, cores.held, cores.used, cores.idle, cores.share) == (4, 24, 2, 6, 0.25)
    assert (gpus.held, gpus.measured, gpus.used) == (3, 1, 0.25)


def test_a_sweep_groups_its_failures():
    tasks = [
        ran(1, seconds=2 * HOUR),
        ran(2, JobState.FAILED, outcome=Outcome(3)),
        ran(3, JobState.OUT_OF_MEMORY, peak=17 * GIB, nodes=("n2",)),
        ran(4, JobState.OUT_OF_MEMORY, peak=18 * GIB, nodes=("n2",)),
        ran(5, JobState.TIMEOUT, nodes=("n2",)),
    ]
    sweep = Sweep.of(tasks, NOON)
    causes = [(cause, len(failed)) for cause, failed in sweep.by_cause.items()]
    assert causes == [("out of memory", 2), ("exit code 3", 1), ("time limit of 8h", 1)]
    assert sweep[1:] == ([("n2", 3, 3), ("n1", 1, 2)], 18 * GIB, 2 * HOUR)


@pytest.mark.parametrize(
    ("log", "line"),
    [
        (b"Traceback\n  x\n\x1b[31mValueError: no\x1b[0m\r\nbye\n", "ValueError: no"),
        (b"Segmentation fault\nsrun: error: n1: task 0: Exited\n", "Segmentation fault"),
        (b"one\ntwo\n\n", "two"),
        (b"", ""),
    ],
)
def test_the_last_error_line(log, line):
    assert last_error_line(log) == line
