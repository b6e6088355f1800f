"""Slurm as it comes: no accounting, no enforcement, and no default for a job's memory."""

import re
import subprocess
import time

import pytest

from tests.support.testbeds import PATIENCE, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]


@pytest.fixture
def slurm(testbeds, release):
    return testbeds.slurm_as_it_comes(release)


def sbatch(home, *options):
    return home.run("sbatch", "--parsable", "-D", home.folder, *options, "--wrap=sleep 999").strip()


def start(home, *options):
    """The number and the end of a job that has begun to run."""
    job = sbatch(home, *options)
    wait_until(lambda: job in home.jobs("R"))
    return job, int(home.run("SLURM_TIME_FORMAT=%s", "squeue", "-hj", job, "-o", "%e"))


def earliest(home, node, *flags):
    found = home.client().json("plan", "-r", f"{node}:1", "--cores", 2, "-w", "10m", *flags)
    return found["slot"]["start"]


def test_the_testbed_has_none_of_a_sites_settings(slurm):
    told = slurm.run("maya", "scontrol", "show", "config")
    assert re.search(r"^DefMemPerNode += UNLIMITED", told, re.M)
    assert re.search(r"^AccountingStorageEnforce += none", told, re.M)
    done = subprocess.run(slurm.command("maya", "sacct"), capture_output=True, text=True)
    assert "accounting storage is disabled" in done.stderr


def test_a_job_that_names_no_memory_is_shown_to_hold_it_all(home):
    job, _ = start(home, "-wcpu01", "-c2", "-t60")
    start(home, "-pgpu", "-wgpu01", "--gres=gpu:a100:3", "--mem=1G", "-t60")
    client = home.client()
    (cluster,) = client.json("status")["clusters"]
    keys = ("nodes", "cores_allocated", "gpus_total", "gpus_allocated", "jobs_running")
    assert ([cluster["totals"][key] for key in keys], cluster["notices"]) == ([12, 3, 12, 3, 2], [])
    assert re.search(r"cpu01 +0G  -{14}", client.run("nodes", "-p", "batch").stdout)
    listed = {each["id"]: each for each in client.json("jobs")["jobs"]}
    assert (listed[job]["state"], listed[job]["account"] or None) == ("running", None)
    assert [(row["name"], row["cores"]) for row in client.json("usage")["usage"]] == [("tomas", 3)]


def test_free_cores_without_memory_are_no_slot(home):
    _, end = start(home, "-wcpu01", "-t60")
    assert earliest(home, "cpu01", "--mem", "1G") == end


def test_a_request_with_its_memory_starts_beside_another_job(home):
    start(home, "-wcpu02", "--mem=1G", "-t60")
    assert earliest(home, "cpu02", "--mem", "1G") <= time.time()
    start(home, "-wcpu02", "-c2", "--mem=1G", "-t10")
    assert len(home.jobs("R")) == 2


def test_slurm_keeps_a_job_that_names_no_memory_off_a_node_in_use(home):
    start(home, "-wcpu02", "--mem=1G", "-t60")
    job = sbatch(home, "-wcpu02", "-c2", "-t10")
    wait_until(lambda: home.run("squeue", "-hj", job, "-o", "%r") == "Resources\n")
    listed = {each["id"]: each for each in home.client().json("jobs")["jobs"]}
    assert (listed[job]["state"], listed[job]["never_starts"]) == ("pending", False)


def test_a_request_that_names_no_memory_waits_for_all_of_it(home):
    _, end = start(home, "-wcpu02", "--mem=1G", "-t60")
    assert earliest(home, "cpu02") == end


def test_a_slot_is_booked_listed_and_cancelled(home):
    client = home.client()
    found = client.json("plan", "--book", "-r", "cpu03:1", "-s", "+30h", "-w", "10m")
    (job,) = found["booked"]
    try:
        told = home.run("SLURM_TIME_FORMAT=%s", "squeue", "-hj", job, "-o", "%S %n")
        assert told == f"{found['slot']['start']} cpu03\n"
        listed = client.json("plan", "--list")["reservations"]
        assert [each["id"] for each in listed] == ["workshop", job]  # the first names our user
        assert client.json("plan", "--cancel", job, "-y")["cancelled"]
        assert home.run("squeue", "-hj", job, "-tall", "-o", "%T") == "CANCELLED\n"
    finally:
        home.run("scancel", job)


def test_any_account_and_qos_is_taken(home):
    job = home.client().submit("true", "--account", "nobodys", "--qos", "gold", "--start", "+1h")
    assert home.run("squeue", "-hj", job, "-o", "%a") == "nobodys\n"


def test_a_job_is_followed_to_its_end(home):
    client = home.client("CLUSTER_TUI_INTERVAL=1")
    job = client.submit("echo one; until [ -e go ]; do sleep 0.2; done; echo two", "-t", "10m")
    with client.running("log", "-f", job) as following:
        assert following.stdout.readline() == "one\n"
        (home.folder / "go").touch()
        assert (following.stdout.readline(), following.wait(PATIENCE)) == ("two\n", 0)
    (report,) = client.json("wait", job)["jobs"]
    keys = ("state", "exit_code", "cpu_efficiency", "memory_efficiency")
    assert [report[key] for key in keys] == ["completed", 0, None, None]


def test_the_failed_task_of_an_array_runs_again(home):
    client = home.client()
    array = client.submit("echo task $TASK_ID; [ -e again ] || exit $TASK_ID", "--array", "0,3")
    assert client.outcomes(array) == [(0, "completed", 0), (3, "failed", 3)]
    assert client.run("log", f"{array}_3").stdout == "task 3\n"
    (home.folder / "again").touch()
    again = client.json("resubmit", array, "--wait")["jobs"]
    assert [(job["task"], job["state"]) for job in again] == [(3, "completed")]


def test_a_running_and_a_waiting_job_are_cancelled(home):
    client = home.client()
    running = client.submit("sleep 600", "-t", "10m")
    waiting = client.submit("true", "--start", "+1h")
    wait_until(lambda: running in home.jobs("R"))
    assert client.json("cancel", running, waiting)["cancelled"] == [running, waiting]
    assert client.outcomes(running, waiting) == [(None, "cancelled", None)] * 2
    assert not home.active()


def test_once_the_controller_forgets_only_an_end_that_was_seen_is_known(home, slurm):
    client = home.client()
    seen = client.submit("exit 3")
    assert client.outcomes(seen) == [(None, "failed", 3)]
    unseen = client.submit("echo kept; until [ -e go ]; do sleep 0.2; done", "-t", "10m")
    (home.folder / "go").touch()
    wait_until(lambda: unseen in home.jobs("CD"))
    with slurm.configured("MinJobAge=2"):
        wait_until(lambda: not home.jobs())  # it purges once a minute
    assert client.outcomes(seen, unseen) == [(None, "failed", 3), (None, "unknown", None)]
    assert client.run("log", unseen).stdout == "kept\n"


def test_doctor_finds_no_fault_and_tells_of_the_accounts(home):
    checks = home.client().json("doctor")["checks"]
    assert [check for check in checks if check["status"] == "fault"] == []
    assert "keeps no accounts" in {check["subject"]: check["text"] for check in checks}["Accounts"]
