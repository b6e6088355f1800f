"""Jobs of known load show what they really use, while they run and afterwards."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from cluster_tui.model.units import MIB
from tests.support.job_client import Client
from tests.support.paths import ROOT
from tests.support.testbeds import Terminal, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
LOAD = "/usr/bin/python3 -S load.py"
PYTHON = 8 * MIB  # the interpreter's own memory
# The testbed has no cgroups, so the tool lists the GPUs of other jobs too.
FOUR_GPUS = r"printf '%s, 87, 1024, 81920\n' 0 1 2 3"


def near(value):
    return pytest.approx(value, rel=0.15)


def cpu_seconds(folder):
    return sum(float(path.read_text()) for path in folder.glob("cpu-*"))


def start(client, command, *flags):
    shutil.copy(ROOT / "tests/support/load.py", client.folder)
    return client.submit(command, *flags)


def check_use(client, job, memory, enough=8):
    """Waits for `enough` processor time, since schedulers count it in whole seconds."""
    folder = client.folder
    wait_until(lambda: cpu_seconds(folder) > enough)
    shown = client.json("show", job)
    assert shown["use"]["cores_busy"] == near(cpu_seconds(folder) / (time.time() - shown["start"]))
    assert shown["use"]["memory"] == near(memory)
    (folder / "stop").touch()
    assert client.outcomes(job, exit_code=0)
    wait_until(lambda: client.json("show", job)["use"]["memory_peak"])
    shown = client.json("show", job)
    assert shown["use"]["cores_busy"] == near(cpu_seconds(folder) / (shown["end"] - shown["start"]))
    assert shown["use"]["memory_peak"] == near(memory)
    return shown


def test_one_busy_core_of_eight(home):
    client = home.client()
    job = start(client, f"{LOAD} 300 1", "-t", "30m", "--cores", "8", "--mem", "4G")
    wait_until(lambda: client.json("history", "-p", "batch", job)["jobs"])
    shown = check_use(client, job, 300 * MIB + PYTHON)
    assert "of its 8 cores" in shown["notes"][0]
    assert (shown["advice"]["cores"], shown["advice"]["memory"]) == (1, 500 * MIB)
    assert shown["directory"] == str(home.folder)


def test_several_tasks_and_nodes(home):
    client = home.client()
    job = start(client, f"srun {LOAD} 100 0.1", "-t", "30m", "-N", "2", "--tasks", "2")
    shown = check_use(client, job, 4 * (100 * MIB + PYTHON))
    assert [step["id"] for step in shown["steps"]] == ["batch", "0"]
    assert shown["advice"]["cores"] is None


def test_a_time_out(home):
    client = home.client()
    job = start(client, f"echo 'Error: slow'; {LOAD} 300 0.15; true", "--acctg-freq=task=3")
    assert client.outcomes(job) == [(None, "timeout", None)]
    wait_until(lambda: client.json("show", job)["use"]["memory_peak"])
    shown = client.json("show", job)
    assert (shown["explanation"], shown["last_error"]) == ("time limit of 1m", "Error: slow")
    # In its one minute a busy machine gives it few seconds, and Slurm counts only whole ones.
    assert shown["cpu_seconds"] == pytest.approx(cpu_seconds(home.folder), rel=0.15, abs=2)
    assert shown["use"]["memory_peak"] == near(300 * MIB)
    assert shown["advice"]["walltime"] == 120


def test_history_has_a_job_that_was_never_eligible(home, slurm):
    client = home.client()
    job = home.run("sbatch", "--parsable", "-D", home.folder, "--hold", "--wrap=true").strip()
    slurm.run("root", "scancel", job)

    def as_others_see_it():
        jobs = slurm.json("maya", "history", "--since", "30d", "--user", "tomas")["jobs"]
        return [(each["state"], each["start"]) for each in jobs if each["id"] == job]

    wait_until(as_others_see_it)
    assert as_others_see_it() == [("cancelled", None)]
    assert client.json("show", job)["cancelled_by"] == "root"


def test_history_counts_the_steps_that_ended_before_the_period(home):
    client = home.client()
    command = f"srun timeout 8 {LOAD} 200 0.2; until [ -e end ]; do sleep 1; done"
    job = start(client, command, "-t", "30m", "--acctg-freq=task=1")
    wait_until(lambda: "FAILED" in home.run("sacct", "-nj", f"{job}.0", "-o", "State"))
    since = int(time.time()) + 2
    wait_until(lambda: time.time() > since)
    (home.folder / "end").touch()
    client.outcomes(job, exit_code=0)

    def peaks():
        when = time.strftime("%FT%T", time.localtime(since))
        jobs = home.slurm.json("maya", "history", "--since", when, "--user", "tomas")["jobs"]
        return [each["memory_peak"] for each in jobs if each["id"] == job]

    wait_until(lambda: any(peaks()))
    assert peaks()[0] > 200 * MIB


@pytest.fixture
def gpu_job(home):
    flags = "-t", "30m", "-p", "gpu", "--gpus", "a100:1"
    job = start(home.client(), f"{LOAD} 50 0.01", *flags)
    wait_until(lambda: cpu_seconds(home.folder))
    return job


def steps(home, job):
    return home.run("squeue", "-h", "--steps", "-j", job, "-o", "%j").split()


def test_gpus_through_the_nodes_tool(home, gpu_job, sshd):
    def figures(client):
        use = client.json("show", gpu_job)["use"]
        return [(gpu["load"], gpu["memory"]) for gpu in use["gpus"]], use["unknown"] or ""

    client = home.client()
    assert figures(client) == ([(None, None)], "neither nvidia-smi nor rocm-smi is on the PATH")
    home.wrap("nvidia-smi", "echo '0, [N/A], [Insufficient Permissions], 81920'")
    assert figures(client) == ([(None, None)], "the driver does not report it, as under MIG")
    home.wrap("nvidia-smi", FOUR_GPUS)
    assert figures(client) == ([(0.87, 1024 * MIB)], "")
    with sshd.first_on_the_path(home.folder / "bin"):
        assert figures(home.remote_client(sshd)) == ([(0.87, 1024 * MIB)], "")
    home.wrap("srun", "echo 'srun: error: Step limit reached for this job' >&2; exit 1")
    assert figures(client) == ([(None, None)], "srun: error: Step limit reached for this job")
    (home.folder / "stop").touch()
    assert client.outcomes(gpu_job, exit_code=0) == [(None, "completed", 0)]
    assert set(home.run("sacct", "-nPj", gpu_job, "-o", "State").split()) == {"COMPLETED"}
    assert [step["id"] for step in client.json("show", gpu_job)["steps"]] == ["batch"]


def test_the_step_ends_with_the_page_and_with_the_process(home, gpu_job):
    home.wrap("nvidia-smi", FOUR_GPUS)
    client = home.client()
    with Terminal([*client.start, "--filter", f"id:{gpu_job}"]) as terminal:
        terminal.wait_for(" running")
        terminal.send("2\r")
        terminal.wait_for("at 87%")
        assert steps(home, gpu_job) == ["cluster-tui-look", "batch"]
        terminal.send("1")
        terminal.wait_for(lambda _: steps(home, gpu_job) == ["batch"])
    with client.running("show", "-f", gpu_job):
        wait_until(lambda: len(steps(home, gpu_job)) == 2)
    wait_until(lambda: steps(home, gpu_job) == ["batch"])
    assert gpu_job in home.jobs("R")


def test_grid_engine(gridengine, scratch):
    (folder := Path(tempfile.mkdtemp(dir=scratch))).chmod(0o777)
    client = Client(gridengine.command("bob", gridengine.program, "--interval", "1"), folder)
    job = start(client, f"{LOAD} 300 0.4", "-t", "30m", "-p", "gpu.q", "--cores", "8")
    try:
        check_use(client, job, 320 * MIB, enough=15)  # it is virtual memory
        assert job in [each["id"] for each in client.json("history", "--since", "1h")["jobs"]]
    finally:
        subprocess.run(gridengine.command("bob", "qdel", job), capture_output=True)
