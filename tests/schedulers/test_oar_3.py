"""OAR 3, whose interface silently ignores what it does not know."""

import json

import pytest

from tests.support.oar_3 import Oar3
from tests.support.oar_server import serve

SUBMIT = ("submit", "--wrap", "./fit", "-t", "1h")


@pytest.fixture
def server(monkeypatch, tmp_path, no_pauses):
    """Only the server knows that the token is alice's."""
    monkeypatch.setenv("CLUSTER_TUI_TOKEN", "t0ken")
    monkeypatch.setenv("CLUSTER_TUI_INTERVAL", "1")
    with serve(server := Oar3(busy=True)) as url:
        table = f'[clusters.lab]\nurl = "{url}"\nallow_public_scripts = true'
        (tmp_path / "site/config.toml").write_text(table)
        yield server


def test_it_says_what_it_cannot_tell(server, document):
    found = document("jobs")
    assert found["notices"] == ["OAR 3 does not tell when or where waiting jobs will run"]
    assert {job["name"]: (job["label"], job["time_limit"]) for job in found["jobs"]} == {
        "solver": (None, 600),
        "train": (None, 600),
        "scavenger": ("besteffort", 600),
        "sweep": (None, 1_800),
        "follower": (None, 7_200),
    }


def test_a_dependency_and_a_hold_are_sent_as_it_takes_them(server, run):
    first = run(*SUBMIT).out.strip()
    run(*SUBMIT, "-d", first, "--extra=--hold", "--scratch")
    assert {key: server.posted[1].get(key) for key in ("after", "anterior", "hold")} == {
        "after": [int(first)],
        "anterior": None,
        "hold": True,
    }


def test_a_start_time_and_a_booking_are_refused_beforehand(server, run, document):
    assert "would drop a start time" in run(*SUBMIT, "--start", "+3h", exit_code=2).err
    assert "would drop a start time" in run("plan", "-N", "1", "--book", exit_code=1).err
    assert document("plan", "-N", "1", "-s", "+3h")["slot"]
    assert server.posted == []


def test_the_task_that_failed_is_the_one_that_runs_again(server, run):
    first = int(run(*SUBMIT, "--array", "0-2").out)
    for task, code in enumerate((0, 0, 3)):
        server.end(first + task, "Terminated", exit_code=code << 8)
    jobs = json.loads(run("wait", first, "--json", exit_code=1).out)["jobs"]
    assert [(job["task"], job["state"]) for job in jobs] == [
        (0, "completed"),
        (1, "completed"),
        (2, "failed"),
    ]
    run("resubmit", first)
    assert (server.posted[1]["array"], "t=(0 2);" in server.posted[1]["command"]) == (1, True)


def test_every_task_of_an_array_is_held(server, run):
    first = int(run(*SUBMIT, "--array", "1-3").out)
    run("hold", first)
    assert [server.jobs[first + task]["state"] for task in range(3)] == ["Hold"] * 3


def test_a_log_is_that_of_the_job_that_was_asked_for(server, run):
    number = server.enqueue({"command": "./fit", "stdout": "fit.%jobid%"})
    server.end(number, "Terminated", exit_code=0)
    server.files[f"/home/alice/fit.{number}"] = "mine\n"
    assert run("log", number).out == "mine\n"
    assert "unknown" in run("wait", 9_999, exit_code=1).out


def test_a_job_is_not_replaced_if_another_may_wait_for_it(server, run):
    first, second = (run(*SUBMIT).out.strip() for _ in range(2))
    assert (
        f"whether job {second} waits"
        in run("change", first, "-t", "2h", "--replace", exit_code=3).err
    )
    assert len(server.posted) == 2


def test_a_capture_with_a_token(server, run, tmp_path):
    run("capture", tmp_path / "saved")
    assert "solver" in run("jobs", "--replay", tmp_path / "saved").out
