"""What must hold on every cluster that is called supported, tried as an ordinary user.

It runs on the testbeds, or with CONTRACT_FOLDER set on a cluster that is already running: see
docs/testing.md. Its jobs are small and short, and those that are left over are cancelled.
"""

import json
import os
import secrets
import shlex
import sys
import time
from pathlib import Path

import pytest

from tests.support.job_client import TESTBEDS, Client, on_a_testbed
from tests.support.testbeds import wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
ENVIRONMENT = dict(os.environ)  # conftest.py takes the user's logins and settings away
FOLDER = ENVIRONMENT.get("CONTRACT_FOLDER")


@pytest.fixture(scope="module", params=["yours"] if FOLDER else TESTBEDS)
def clients(request, tmp_path_factory):
    if not FOLDER:
        testbeds, scratch = map(request.getfixturevalue, ("testbeds", "scratch"))
        return on_a_testbed(testbeds, request.param, scratch)
    source, flags = (shlex.split(ENVIRONMENT.get(f"CONTRACT_{k}", "")) for k in ("SOURCE", "FLAGS"))
    start = [Path(sys.executable).with_name("cluster-tui"), *source]
    own = tmp_path_factory.mktemp("contract")
    return lambda state="state": Client(
        start, FOLDER, flags, ENVIRONMENT | {"XDG_STATE_HOME": str(own / state)}
    )


@pytest.fixture
def name():
    """The test's jobs and files have this name."""
    return f"contract-{secrets.token_hex(4)}"


@pytest.fixture
def client(clients, name):
    client = clients()
    client.job_flags = (*client.job_flags, "--name", name)
    yield client
    if left := {job["array_id"] or job["id"] for job in listed(client, name)}:
        client.run("cancel", "--exact", *left)


@pytest.fixture
def elsewhere(clients, name):
    """The same user on a machine that has no records, so all that it knows is the scheduler's."""
    return clients(f"state-{name}")


def listed(client, name):
    jobs = client.json("jobs")["jobs"]
    return [job for job in jobs if job["name"] == name and job["state"] in ("pending", "running")]


def until_running(client, job):
    wait_until(lambda: client.json("show", job)["state"] == "running")


def skip_if_refused(client, name, done):
    """A scheduler may lack a feature, or a user the right. That is said, and nothing is left."""
    if done.returncode:
        assert done.returncode in (1, 2), done.stderr
        assert listed(client, name) == []
        pytest.skip(done.stderr.strip())


def test_doctor_finds_no_fault(client):
    found = client.json("doctor")
    assert [check for check in found["checks"] if check["status"] == "fault"] == []
    records = {query["part"]: query["records"] for query in found["queries"]}
    assert records["nodes"] == len(client.json("nodes")["nodes"])


def test_a_job_is_listed_while_it_waits_and_on_its_node(client, name):
    began = int(time.time())
    first = client.submit("sleep 600", "-t", "10m", "--cores", 2)
    second = client.submit("true", "--dependency", first)
    until_running(client, first)
    jobs = {job["id"]: job for job in listed(client, name)}
    running, waiting = jobs[first], jobs[second]
    assert (running["cores"], running["time_limit"], waiting["state"]) == (2, 600, "pending")
    assert began - 5 <= running["start"] <= time.time() + 5
    assert began - 5 <= waiting["submit"] <= time.time() + 5
    (node,) = (node for node in client.json("nodes")["nodes"] if node["name"] in running["nodes"])
    assert node["cores_allocated"] >= 2
    assert running["partition"] in node["partitions"]


def test_a_booked_slot_is_listed_kept_clear_and_given_up(client, name):
    request = "-N", 1, "-w", "10m", "-s", "+50h"
    done = client.run("plan", *request, "--book", "-j", name, "--json")
    skip_if_refused(client, name, done)
    (booked,), slot = json.loads(done.stdout)["booked"], json.loads(done.stdout)["slot"]
    try:
        mine = client.json("plan", "--list")["reservations"]
        (booking,) = (each for each in mine if each["id"] == booked)
        assert booking["start"] == slot["start"]
        if booking["guaranteed"]:
            assert booking["nodes"] == slot["nodes"]
        again = client.json("plan", "-r", f"{slot['nodes'][0]}:1", *request[2:])["slot"]
        assert again["start"] >= slot["end"]
    finally:
        client.json("plan", "--cancel", booked, "-y")
    assert booked not in [each["id"] for each in client.json("plan", "--list")["reservations"]]


def test_a_job_does_not_start_before_its_time(client, name):
    done = client.try_to_submit("true", "--start", "+40h")
    skip_if_refused(client, name, done)
    client.outcomes(client.submit("true"), exit_code=0)  # the scheduler has had its turn
    assert [job["state"] for job in listed(client, name)] == ["pending"]


def test_a_job_waits_for_another(client, name):
    first = client.submit(f"sleep 8; echo first >>{name}")
    second = client.submit(f"echo second >>{name}; cat {name}", "--dependency", first)
    client.outcomes(first, second, exit_code=0)
    assert client.run("log", second).stdout == "first\nsecond\n"
    assert client.outcomes(client.submit("true", "--dependency", second), exit_code=0)


def test_the_outcome_the_log_and_the_history_need_no_record(client, elsewhere):
    job = client.submit("echo out; echo err >&2; exit 3")
    assert client.outcomes(job) == elsewhere.outcomes(job) == [(None, "failed", 3)]
    assert client.run("log", job).stdout == "out\nerr\n"

    def in_history():
        jobs = elsewhere.json("history", "--since", "1h")["jobs"]
        return [(each["state"], each["exit_code"]) for each in jobs if each["id"] == job]

    wait_until(lambda: in_history() == [("failed", 3)])


def test_only_the_failed_tasks_of_an_array_run_again(client, name):
    failing = f"[ -e {name}.again ] || case $TASK_ID in 2|5) exit 3;; esac"
    array = client.submit(f"echo $TASK_ID >>{name}; {failing}", "--array", "2-7")
    assert client.outcomes(array) == [
        (task, *(("failed", 3) if task in (2, 5) else ("completed", 0))) for task in range(2, 8)
    ]
    assert client.output_of(f"touch {name}.again; sort {name}") == "2\n3\n4\n5\n6\n7\n"
    again = client.json("resubmit", array, "--wait")
    assert [(job["task"], job["state"]) for job in again["jobs"]] == [
        (2, "completed"),
        (5, "completed"),
    ]
    assert client.run("resubmit", array).returncode == 1
    assert client.output_of(f"tail -n +7 {name} | sort") == "2\n5\n"


def test_hold_release_and_cancel(client, name):
    first = client.submit("sleep 600", "-t", "10m")
    second = client.submit("true", "--dependency", first)
    assert client.json("hold", second)["held"] == [second]
    assert client.run("hold", second).returncode == 1
    assert client.json("release", second)["released"] == [second]
    assert [job["held"] for job in listed(client, name)] == [False, False]
    assert client.json("cancel", second, first)["cancelled"] == [second, first]
    assert client.outcomes(first, second) == [(None, "cancelled", None)] * 2


@pytest.mark.parametrize("command", ["sleep 600", "trap '' TERM; sleep 600"])
def test_a_job_that_its_user_deletes_is_not_retried(client, elsewhere, name, command):
    job = client.submit(f"mkdir {name} || exit 0; echo begun; {command}", "-t", "10m")
    wait_until(lambda: "begun" in client.run("log", job).stdout)
    elsewhere.json("cancel", job)
    (ended,) = client.json("wait", job, "--retries", 1, exit_code=1)["jobs"]
    assert (ended["id"], listed(client, name)) == (job, [])
    assert ended["state"] == "cancelled" or "does not report whether by qdel" in ended["reason"]


def test_a_time_out_is_one_and_its_results_come_back(client, name):
    # A shorter one leaves a busy OAR no time for the warning.
    job = client.submit(f"echo half >{name}; sleep 600", "-t", "2m", "--scratch")
    assert client.outcomes(job) == [(None, "timeout", None)]
    assert client.output_of(f"cat {name}") == "half\n"


def test_a_waiting_job_is_changed(client, name):
    first = client.submit("sleep 600", "-t", "10m")
    second = client.submit("true", "--dependency", first)
    (changed,) = client.json("change", second, "--walltime", "7m", "--replace")["changed"]
    waiting = [job for job in listed(client, name) if job["id"] != first]
    assert [job["state"] for job in waiting] == ["pending"]
    assert waiting[0]["time_limit"] == 420, changed


def test_limits_are_read_or_said_to_be_unknown(client):
    found = client.json("limits")
    if found["missing"]:
        assert found["limits"] == []
        pytest.skip("; ".join([*found["notices"], *found["remarks"]]))
    assert found["notices"] == []


def test_the_memory_in_use_is_shown_or_said_to_be_unknown(client):
    job = client.submit("text=$(head -c 60M /dev/zero | tr '\\0' x); sleep 600; :", "-t", "10m")
    until_running(client, job)
    if "does not report" in (unknown := client.json("show", job)["use"]["unknown"] or ""):
        pytest.skip(unknown)
    wait_until(lambda: (client.json("show", job)["use"]["memory"] or 0) > 50 * 2**20)
