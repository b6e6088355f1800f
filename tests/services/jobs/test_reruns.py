"""A job has at most one active rerun, its id stands for its reruns, and cancelling ends them."""

import errno
import json
import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from cluster_tui.api import Cluster, InputError, RefusedError
from cluster_tui.model.command import Printed
from cluster_tui.schedulers.gridengine.submitter import GridEngineSubmitter
from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter
from cluster_tui.services.jobs import folders, rerun
from tests.support.records import edit, records

SUBMIT = ("submit", "--wrap", "./fit")
TIMED_OUT = Printed("", "sbatch: error: Batch job submission failed: Socket timed out\n", 1)


@pytest.fixture(params=[(), ("--array", "1-4")], ids=["plain", "array"])
def failed(request, slurm, run):
    run(*SUBMIT, *request.param)
    slurm.finish_all("901", "901_3", "901_4")


def in_threads(*works):
    def outcome(work):
        with Cluster(min_interval=1) as cluster:
            try:
                return work(cluster)
            except RefusedError as error:
                return str(error)

    with ThreadPoolExecutor(len(works)) as pool:
        return list(pool.map(outcome, works))


@pytest.fixture
def together(monkeypatch):
    """Has so many reruns all prepared before any is sent."""

    def together(number):
        barrier, of_tasks, calls = threading.Barrier(number), rerun.of_tasks, count()

        async def prepared(*arguments):
            found = await of_tasks(*arguments)
            if next(calls) < number:
                barrier.wait(30)
            return found

        monkeypatch.setattr(rerun, "of_tasks", prepared)

    return together


def test_a_second_copy_must_be_asked_for(slurm, run):
    run(*SUBMIT)
    slurm.finish_all("901")
    run("resubmit", "901")
    for id in ("901", "902"):
        error = run("resubmit", id, exit_code=1).err
        assert ("902 is" in error, "still pending" in error, "--copy" in error) == (True,) * 3
    assert run("resubmit", "901", "--copy").out == "903\n"
    run("cancel", "901")
    assert slurm.active() == ["903"]


def test_of_several_resubmissions_at_once_one_goes_in(failed, slurm, together):
    together(3)
    outcomes = in_threads(*[lambda cluster: cluster.resubmit(901).id] * 3)
    assert (slurm.active(), outcomes.count("902")) == (["902"], 1)
    assert sum("submitted again, as 902" in each for each in outcomes) == 2
    assert len(records()) == 2


def test_different_tasks_can_be_resubmitted_at_once(slurm, run, together):
    run(*SUBMIT, "--array", "1-4")
    slurm.finish_all("901_3", "901_4")
    together(2)
    outcomes = in_threads(*(lambda c, n=n: c.resubmit(f"901_{n}").tasks for n in (3, 4)))
    assert outcomes == [(3,), (4,)]


def test_several_waits_share_their_retries(failed, slurm, together):
    slurm.on_poll = lambda: slurm.finish_all("902", "902_3")
    together(2)
    outcomes = in_threads(*[lambda cluster: cluster.wait(901, retries=1)] * 2)
    assert len(slurm.ran("sbatch")) == 2
    for reports in outcomes:
        assert {each.id for each in reports if each.state == "failed"} <= {"902", "902_3"}


def test_a_rerun_without_an_answer_holds_back_the_next_until_it_cannot_appear(failed, slurm, run):
    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": TIMED_OUT}
    run("resubmit", "901", exit_code=3)
    slurm.ignored, slurm.answers = set(), {}
    assert "its job can appear until" in run("resubmit", "901", exit_code=1).err
    edit("unanswered", lambda record: record["sender"].update(deadline=int(time.time()) - 121))
    assert run("resubmit", "901").out == "902\n"


def test_the_first_id_stands_for_its_reruns(failed, slurm, run, document):
    run("resubmit", "901")
    assert {id[:3] for id in document("hold", "901")["held"]} == {"902"}
    run("release", "901")
    assert Path(run("log", "901", "--path").out.strip()).name.startswith("fit-902")
    assert Path(run("log", "901", "--path", "--exact").out.strip()).name.startswith("fit-901")
    run("cancel", "901", "--exact", exit_code=1)
    run("cancel", "901")
    run("resubmit", "901")
    slurm.finish_all()
    run("wait", "901")
    run("wait", "901", "--exact", exit_code=1)
    assert "901 was rerun" in run("cancel", "901", exit_code=1).err


def test_in_python_a_report_means_its_own_attempt(failed, slurm):
    with Cluster() as cluster:
        first = cluster.wait("901")
        cluster.resubmit("901")
        assert cluster.wait(iter(first), timeout=30) == cluster.status(first) == first
        with pytest.raises(RefusedError, match="has ended"):
            cluster.cancel(first)
        assert slurm.active() == ["902"]
        cluster.cancel(iter(["901"]))
        assert slurm.active() == []


def test_a_dependency_waits_for_the_last_attempts(failed, slurm, run):
    run("resubmit", "901")
    run(*SUBMIT, "-d", "afterok:901")
    ids = "902" if "902" in slurm.tasks else "902:901_1:901_2"
    assert slurm.ran("sbatch")[-1][-1] == f"--dependency=afterok:{ids}"


@pytest.mark.parametrize("by", ["cancel", "scancel"])
def test_cancelling_an_array_ends_its_retries(slurm, run, by):
    run(*SUBMIT, "--array", "1-3")
    slurm.tasks["901_1"].end("FAILED", 1)

    def cancel():
        slurm.on_poll = lambda: None
        if by == "scancel":
            slurm.cancel(["901"])
            return
        with Cluster() as cluster:
            cluster.cancel(901)
        for task in ("901_2", "901_3"):  # a scheduler may keep no trace of those that never ran
            del slurm.tasks[task]

    slurm.on_poll = cancel
    assert (
        "not tried again: it was cancelled" in run("wait", "901", "--retries", 1, exit_code=1).err
    )
    assert len(slurm.ran("sbatch")) == 1


def test_cancelling_stops_a_retry_that_is_about_to_be_sent(failed, slurm, run, monkeypatch):
    of_tasks = rerun.of_tasks

    async def cancelled_meanwhile(*arguments):
        (outcome,) = in_threads(lambda cluster: cluster.cancel(901))
        assert outcome.endswith("no retry will follow")
        return await of_tasks(*arguments)

    monkeypatch.setattr(rerun, "of_tasks", cancelled_meanwhile)
    run("wait", "901", "--retries", "1", exit_code=1)
    assert len(slurm.ran("sbatch")) == 1


def test_an_earlier_cancellation_does_not_stop_a_later_wait(failed, slurm, run):
    run("cancel", "901", exit_code=1)
    slurm.on_poll = slurm.finish_all
    run("wait", "901", "--retries", "1")


@pytest.fixture
def full(monkeypatch, tmp_path):
    """Makes writing fail below the folders that are added to it."""
    places, write = [], folders.write_privately

    def write_privately(path, text):
        if any(path.is_relative_to(place) for place in places):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, text)

    monkeypatch.setattr("cluster_tui.services.jobs.store.write_privately", write_privately)
    return places


def test_with_a_full_state_folder_the_records_wait_in_a_spare_one(failed, run, full, tmp_path):
    full.append(tmp_path / "state")
    assert "No space left on device; until there is room" in run("resubmit", "901").err
    run("resubmit", "901", exit_code=1)
    full.clear()
    run("cancel", "901")
    assert [path.name[:3] for path in records()] == ["901", "902"]
    assert list(Path(os.environ["TMPDIR"]).rglob("*.json")) == []


@pytest.mark.parametrize("node", ["login1", "login2"])
def test_a_rerun_without_any_record_is_still_not_doubled(
    failed, slurm, run, full, node, monkeypatch
):
    full.append("/")
    monkeypatch.setattr(socket, "gethostname", lambda: "login1")
    assert "kept in memory" in run("resubmit", "901").err
    monkeypatch.setattr(socket, "gethostname", lambda: node)
    run("resubmit", "901", exit_code=1)
    assert slurm.active() == ["902"]


def test_retries_go_on_from_memory_and_the_cause_is_told_at_once(slurm, run, full):
    full.append("/")
    slurm.on_poll = lambda: slurm.finish_all("901", "902")
    printed = run(*SUBMIT, "--retries", "2", "--json")
    assert [job["id"] for job in json.loads(printed.out)["jobs"]] == ["903"]
    assert "No space left on device" in printed.err.partition("submitted 901")[0]


def test_a_spare_folder_that_is_open_to_others_is_not_used(failed, run, full, tmp_path):
    full.append(tmp_path / "state")
    (spare := Path(os.environ["TMPDIR"], f"cluster-tui-state-{os.getuid()}")).mkdir()
    spare.chmod(0o777)
    assert "kept in memory" in run("resubmit", "901").err
    assert list(spare.iterdir()) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda record: record.update(output="a\0b"),
        lambda record: record["settled"].update(directory="a\0b"),
        lambda record: record.update(outcomes=[{"id": "901", "state": "failed", "end": 10**20}]),
        lambda record: record.update(outcomes=[{"id": "901", "state": "failed", "name": "\0"}]),
        lambda record: record.update(id="none"),
    ],
)
def test_a_damaged_record_is_named_as_the_cause(slurm, run, damage):
    run(*SUBMIT)
    slurm.finish_all("901")
    edit("901", damage)
    assert "it is damaged" in run("wait", "901", exit_code=1).err
    assert "the record of 901 cannot be read" in run("resubmit", "901", exit_code=2).err
    run("log", "901", exit_code=1)


@pytest.fixture
def in_two_arrays(slurm, run, monkeypatch):
    """Tasks 1-3 and 9 have failed, and take two arrays to rerun, as on Grid Engine and PBS."""
    run(*SUBMIT, "--array", "1-9")
    slurm.finish_all("901_1", "901_2", "901_3", "901_9")
    monkeypatch.setattr(SlurmSubmitter, "batches", GridEngineSubmitter.batches)

    def during_the_first(work):
        def answer(text):
            del slurm.answers["sbatch"]
            work()
            return text

        slurm.answers["sbatch"] = answer

    return during_the_first


def live_tasks(slurm):
    return sorted(int(task.id.partition("_")[2]) for task in slurm.tasks.values() if task.active)


@pytest.mark.parametrize(
    ("task", "exit_code", "live"), [(9, 3, [1, 2, 3, 9]), (5, 0, [1, 2, 3, 5, 9])]
)
def test_a_rerun_between_two_arrays_doubles_no_task(
    slurm, run, in_two_arrays, task, exit_code, live
):
    in_two_arrays(lambda: in_threads(lambda cluster: cluster.resubmit(f"901_{task}")))
    run("resubmit", "901", exit_code=exit_code)
    assert live_tasks(slurm) == live


def test_a_cancellation_between_two_arrays_stops_the_second(slurm, run, in_two_arrays):
    in_two_arrays(lambda: in_threads(lambda cluster: cluster.cancel("901_5")))
    # The cancellation waits for the first array's answer until that is overdue.
    said = run("resubmit", "901", "--timeout", "1", exit_code=3).err
    assert "cancelled meanwhile; but some tasks were submitted: 1-3 as 902" in said
    assert live_tasks(slurm) == [1, 2, 3]


def test_a_mistyped_cancellation_leaves_the_retries(slurm, run):
    def mistype():
        slurm.on_poll = slurm.finish_all
        with Cluster() as cluster, pytest.raises(InputError, match="no task 99"):
            cluster.cancel("901_99")

    run(*SUBMIT, "--array", "1-3")
    slurm.tasks["901_1"].end("FAILED", 1)
    slurm.on_poll = mistype
    assert "submitted again as 902" in run("wait", "901", "--retries", "1").err


@pytest.mark.parametrize(
    ("ending", "complaint"),
    [
        ({"state": "FAILED", "code": 3}, ""),
        ({"state": "COMPLETED", "queued": False}, "Job/step already completing or completed"),
    ],
)
def test_a_job_that_ends_by_itself_is_not_called_cancelled(slurm, run, ending, complaint):
    def too_late(_):
        slurm.tasks["901"].end(**ending)
        errors = f"scancel: error: Kill job error on job id 901: {complaint}" if complaint else ""
        return Printed("", errors, 1 if complaint else 0)

    run(*SUBMIT)
    slurm.ignored, slurm.has_accounts, slurm.answers = {"scancel"}, False, {"scancel": too_late}
    assert "not cancelled: 901" in run("cancel", "901", exit_code=1).err
    assert "cancelled" not in run("wait", "901", exit_code=1).out


def test_a_wait_follows_a_rerun_that_another_makes_during_its_poll(slurm, run):
    def another_takes_the_last_retry(reply):
        del slurm.answers["squeue"]
        in_threads(lambda cluster: cluster.resubmit("901"))
        slurm.finish_all()
        return reply

    run(*SUBMIT)
    slurm.finish_all("901")
    slurm.answers["squeue"] = another_takes_the_last_retry
    assert "902" in run("wait", "901", "--retries", "1").out


def test_a_rerun_waits_for_the_last_attempt_of_what_it_depends_on(slurm, run):
    run(*SUBMIT)
    run(*SUBMIT, "--dependency", "afterok:901")
    slurm.tasks["901"].end("FAILED", 3)
    slurm.tasks["902"].end("CANCELLED", started=False)
    run("resubmit", "901")
    run("resubmit", "902")
    assert "--dependency=afterok:903" in slurm.ran("sbatch")[-1]
