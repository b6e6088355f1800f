"""Advice is given only from figures that can be trusted."""

import pytest

from cluster_tui.efficiency.advice import Ceiling, advise, grown
from cluster_tui.model.job import JobState, Outcome
from cluster_tui.model.units import GIB, HOUR, MIB, MINUTE
from tests.support.past_jobs import ran

TWELVE = [ran(n, seconds=(29 + n) * MINUTE, peak=3_200 * MIB) for n in range(1, 13)]


def amounts(advice):
    return advice.walltime, advice.cores, advice.memory


def test_twelve_runs():
    advice = advise(TWELVE[:1], TWELVE)
    assert amounts(advice) == (55 * MINUTE, None, 9 * GIB // 2)
    assert advice.evidence == "12 runs: at most 41m, 3.1G and 8.0 busy cores"
    assert advice.texts == {"walltime": "55m", "memory": "4608M"}


@pytest.mark.parametrize(
    "other", [{"name": "another"}, {"user": "tomas"}, {"cores": 4}, {"gpus": 1}]
)
def test_other_jobs_are_no_evidence(other):
    assert advise([ran()], [ran(2, **other)]).evidence.startswith("1 run:")


def test_jobs_with_the_default_name_are_not_the_same_job():
    assert advise([ran(name="wrap")], [ran(2, name="wrap")]).evidence.startswith("1 run:")


def test_a_serial_job_gets_one_core_and_keeps_its_memory():
    advice = advise([ran(busy=1, peak=15 * GIB)], [])
    assert (advice.cores, advice.memory) == (1, 16 * GIB)


@pytest.mark.parametrize(
    "run",
    [
        ran(busy=4),  # one process on each physical core
        ran(busy=1, use={"is_cpu_partial": True}),
        ran(busy=1, use={"processes": 8}),
        ran(busy=1, nodes=("a", "b"), node_count=2),  # MPI over ssh is uncounted
        ran(busy=None),
    ],
)
def test_cores_are_not_cut_from_an_unsafe_figure(run):
    assert advise([run], []).cores is None


@pytest.mark.parametrize(
    "run",
    [
        ran(peak=16 * GIB),  # it may be page cache, so it is no reason for more either
        ran(peak=None),
        ran(peak=5 * MIB, use={"is_memory_partial": True}),
        ran(peak=7 * GIB, nodes=("a", "b"), node_count=2),  # one node may have had it all
    ],
)
def test_memory_stays_after_an_unsafe_figure(run):
    assert advise([run], []).memory is None


def test_a_run_that_was_cut_short_still_bounds_the_advice():
    killed = ran(2, JobState.OUT_OF_MEMORY, seconds=7 * HOUR, memory=8 * GIB)
    assert amounts(advise([ran()], [killed])) == (None, None, None)


@pytest.mark.parametrize("state", [JobState.FAILED, JobState.CANCELLED, JobState.RUNNING])
def test_there_is_none_without_a_completed_run(state):
    assert advise([ran(state=state)], []).words == ""


def test_a_kill_doubles_what_it_was_for():
    tasks = [ran(1, JobState.OUT_OF_MEMORY, memory=2 * GIB, peak=int(2.11 * GIB)), ran(2)]
    assert amounts(advise(tasks, TWELVE)) == (None, None, 4 * GIB)
    assert advise(tasks, []).evidence == "out of memory at 2.1G of 2G"
    assert amounts(grown([ran(state=JobState.TIMEOUT)])) == (16 * HOUR, None, None)


def test_memory_grows_for_each_node():
    run = ran(state=JobState.OUT_OF_MEMORY, nodes=("a", "b"), node_count=2)
    assert grown([run]).memory == 16 * GIB


@pytest.mark.parametrize(("longest", "walltime"), [(12 * HOUR, 12 * HOUR), (8 * HOUR, None)])
def test_time_grows_no_further_than_is_allowed(longest, walltime):
    assert grown([ran(state=JobState.TIMEOUT)], Ceiling(longest)).walltime == walltime


def test_memory_grows_no_further_than_the_largest_node():
    killed = [ran(state=JobState.OUT_OF_MEMORY)]
    assert [grown(killed, Ceiling(memory=n * GIB)).memory for n in (20, 16)] == [20 * GIB, None]


def test_a_missed_deadline_asks_for_no_more_time():
    assert grown([ran(state=JobState.TIMEOUT, native_state="DEADLINE")]).words == ""


def test_a_job_that_went_on_after_a_step_was_killed_gets_no_less_memory():
    went_on = ran(2, outcome=Outcome(0, out_of_memory=True))
    assert (advise([went_on], []).words, advise([ran()], [went_on]).memory) == ("", None)


def test_cores_stay_if_fewer_could_outlast_the_time_limit():
    assert advise([ran(seconds=7 * HOUR, busy=3)], []).cores is None


def test_a_task_that_still_runs_may_outgrow_the_others():
    assert advise([ran(), ran(2, JobState.RUNNING)], []).words == ""
