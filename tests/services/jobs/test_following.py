"""A reused id means today's job, and following rides out what passes and stops at what does not."""

import json
import time
from itertools import count
from pathlib import Path

import pytest

from cluster_tui.model.errors import ForbiddenError, SchedulerError, UnreachedError
from cluster_tui.transport.files import LocalFiles
from tests.support.fake_scheduler import Task

SUBMIT = ("submit", "--wrap", "./fit")


@pytest.fixture
def waited(run):
    def waited(*argv, exit_code=1):
        jobs = json.loads(run("wait", *argv, "--json", exit_code=exit_code).out)["jobs"]
        return {job["id"]: job["state"] for job in jobs}

    return waited


def come_round(slurm):
    """The controller starts afresh, the accounts are kept, and a while passes."""
    slurm.earlier += slurm.tasks.values()
    slurm.tasks.clear()
    return int(time.time()) + 60


@pytest.mark.parametrize("name", ["fit", "today"])
@pytest.mark.parametrize("queued", [True, False])
def test_an_old_array_does_not_hide_todays_job(slurm, run, waited, name, queued):
    run(*SUBMIT, "--array", "1-5")
    slurm.finish_all("901_2")
    waited("901")
    run("resubmit", "901")
    rerun = slurm.tasks.pop("902_2")
    slurm.add("901", name, submit=come_round(slurm), state="FAILED", queued=queued)
    slurm.tasks["902_2"] = rerun
    assert waited("901") == {"901": "failed"}
    rerun = run("resubmit", "901", "--dry-run", exit_code=0 if queued else 2)
    assert "another" in rerun.out if queued else "has not kept the script of 901" in rerun.err
    assert "fit-901_" not in run("log", "901", "--path").out
    run("cancel", "901", exit_code=1)
    assert slurm.active() == ["902"]


@pytest.mark.parametrize("accounted", [True, False])
def test_an_old_task_does_not_fail_todays_array(slurm, waited, accounted):
    slurm.add("68_3", state="FAILED")
    submit = come_round(slurm)
    for id in ("68_1", "68_2"):
        slurm.add(id, state="COMPLETED", submit=submit, accounted=accounted)
    assert waited("68", exit_code=0) == {"68_1": "completed", "68_2": "completed"}


@pytest.mark.parametrize("queued", [True, False])
def test_a_requeued_task_is_still_of_the_same_job(slurm, run, waited, document, queued):
    run(*SUBMIT, "--array", "1-2")
    first = slurm.tasks["901_2"].submit
    slurm.tasks["901_1"].end("FAILED", 1, queued=False)
    slurm.earlier.append(Task("901_2", "fit", first, "REQUEUED"))
    slurm.tasks["901_2"].end("COMPLETED", submit=first + 3_000, restarts=1, queued=queued)
    assert waited("901") == {"901_1": "failed", "901_2": "completed"}
    assert document("resubmit", "901")["tasks"] == [1]


def test_a_job_that_the_accounts_still_list_as_running_is_waited_for(slurm, run, waited):
    run(*SUBMIT)
    slurm.tasks["901"].end("RUNNING", queued=False)
    polls = count()
    slurm.on_poll = lambda: next(polls) == 5 and slurm.tasks["901"].end("COMPLETED")
    assert waited("901", exit_code=0) == {"901": "completed"}


def test_accounts_that_never_catch_up_are_quoted_truthfully(slurm, run):
    slurm.add("5", state="RUNNING", queued=False)
    assert "accounting still lists it as running" in run("wait", "5", exit_code=1).err


def test_cancelling_needs_no_accounts(slurm, run):
    slurm.add("5")
    slurm.answers["sacct"] = SchedulerError("sacct failed: Connection refused")
    printed = run("cancel", "5", "99999", exit_code=1)
    assert (printed.out, slurm.active()) == ("cancelled 5\n", [])


@pytest.mark.parametrize(
    "error",
    [
        ForbiddenError("cannot run sacct: Permission denied"),
        SchedulerError("sacct failed: sacct: error: Access/permission denied"),
        SchedulerError("sacct failed: Please use the portal instead"),
    ],
)
def test_waiting_stops_where_the_accounts_are_closed_for_good(slurm, run, error):
    slurm.answers["sacct"] = error
    assert f"accounting cannot be asked: {error}" in run("wait", "5", exit_code=1).err


def test_waiting_rides_out_accounts_that_are_down(slurm, waited):
    slurm.add("5", state="COMPLETED", queued=False)
    down, asked = SchedulerError("sacct failed: Connection refused"), count()
    slurm.answers["sacct"] = lambda text: down if next(asked) < 20 else text
    assert waited("5", exit_code=0) == {"5": "completed"}


def test_waiting_stops_where_the_queue_is_forbidden(slurm, run):
    slurm.answers["squeue"] = SchedulerError("squeue failed: Access/permission denied")
    assert "permission denied" in run("wait", "5", exit_code=3).err


@pytest.fixture
def follow(slurm, run):
    """Follows a log that holds two lines. One step is taken at each poll, and then the job ends."""

    def follow(*steps, exit_code=0):
        run(*SUBMIT)
        slurm.tasks["901"].end("RUNNING")
        (log := Path("fit-901.out")).write_text("old 1\nold 2\n")
        left = [lambda log: None, *steps]
        slurm.on_poll = lambda: left.pop(0)(log) if left else slurm.tasks["901"].end("COMPLETED")
        return run("log", "-f", "901", exit_code=exit_code)

    return follow


@pytest.mark.parametrize(
    ("moved", "text"),
    [
        (True, "new 1\nnew 2\nnew 3\n"),
        (False, "new 1\nnew 2\nnew 3\n"),
        (True, "old 1\nold 2\n3\n"),
    ],
)
def test_a_rotated_log_is_followed_from_its_start(follow, moved, text):
    def rotate(log):
        if moved:
            log.rename("fit-901.out.1")
        log.write_text(text)

    printed = follow(rotate)
    assert (printed.out, "was replaced" in printed.err) == (f"old 1\nold 2\n{text}", True)


def test_following_a_log_rides_out_an_outage(follow, monkeypatch):
    read = LocalFiles.read

    async def down(*_):
        raise UnreachedError("cannot reach hopper: Connection refused")

    def go_down(log):
        monkeypatch.setattr(LocalFiles, "read", down)
        with log.open("a") as file:
            file.write("meanwhile\n")

    printed = follow(
        go_down, lambda _: None, lambda _: monkeypatch.setattr(LocalFiles, "read", read)
    )
    assert (printed.out, printed.err.count("trying on")) == ("old 1\nold 2\nmeanwhile\n", 1)


def test_following_a_log_stops_where_it_is_forbidden(follow, slurm, monkeypatch):
    async def forbidden(*_):
        raise PermissionError(13, "Permission denied")

    printed = follow(lambda _: monkeypatch.setattr(LocalFiles, "read", forbidden), exit_code=1)
    assert ("Permission denied" in printed.err, slurm.active()) == (True, ["901"])
