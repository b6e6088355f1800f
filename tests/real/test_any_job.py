"""Jobs from plain sbatch are changed, replaced and rerun, and then really get what was said."""

import pytest

from tests.support.testbeds import wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
REPORT = 'echo "$* $FOO nodes=$SLURM_JOB_NUM_NODES tasks=$SLURM_NTASKS mem=$SLURM_MEM_PER_NODE"'


def sbatch(home, lines, *words):
    """Returns the id once accounting has the submit line, which takes some seconds."""
    (home.folder / "job.sh").write_text("\n".join(["#!/bin/sh", *lines.split("|"), ""]))
    job = home.run("env", "-C", home.folder, "sbatch", "--parsable", *words).strip()
    wait_until(lambda: "sbatch" in home.run("sacct", "-nXj", job, "-o", "SubmitLine%99"))
    return job


def queue(home, job, columns):
    return home.run("squeue", "-hj", job, "-o", columns).strip()


def test_a_job_that_could_never_start_runs_once_it_is_shortened(home):
    client = home.client()
    lines = f"#SBATCH -n 3 -J old -o %x-%j.%N.out|{REPORT}"
    job = sbatch(home, lines, "-t", "9-0", "job.sh", "one")
    assert "It cannot start" in client.run("wait", job).stderr
    done = client.run("change", job, "-t", "2", "-N", "2", "--mem", "50", "--name", "new")
    assert (done.returncode, "cannot start" in done.stderr) == (0, False), done.stderr
    assert client.outcomes(job, exit_code=0) == [(None, "completed", 0)]
    assert client.run("log", job).stdout == "one  nodes=2 tasks=3 mem=50\n"
    rerun = client.json("resubmit", job, "--mem", "60M", "--wait")["id"]
    assert client.run("log", rerun).stdout == "one  nodes=2 tasks=3 mem=60\n"


def test_each_field_is_changed_in_place(home):
    client = home.client()
    other = sbatch(home, "true", "--hold", "job.sh")
    job = sbatch(home, "#SBATCH -a 1-4%1|true", "--hold", "job.sh")
    fields = f"-p gpu --qos onejob --gpus 1 --cores 2 -t 3h --throttle 3 -d afterok:{other}"
    assert len(client.json("change", job, *fields.split())["changed"]) == 4
    partition, qos, cores, time, tasks, after, gpus = queue(
        home, job, "%P %q %C %l %K %E %b"
    ).split()
    assert (partition, qos, cores, time, tasks) == ("gpu", "onejob", "2", "3:00:00", "1-4%3")
    assert (after.startswith(f"afterok:{other}"), gpus.endswith("gpu:1")) == (True, True)
    client.json("change", job, "-d", "none")
    assert queue(home, job, "%E") == "(null)"
    assert "allows 4h" in client.run("change", job, "-t", "5h").stderr


def test_a_replaced_array_keeps_its_variables_and_the_job_that_waits_for_it(home):
    client = home.client()
    lines = f"#SBATCH -t 1|{REPORT}|[ $SLURM_ARRAY_TASK_ID = 1 -o -e mended ]"
    job = sbatch(home, lines, "--hold", "-a", "1-2", "--export=ALL,FOO=bar", "job.sh")
    child = home.run("sbatch", "--parsable", "-D", home.folder, f"-dafterok:{job}", "--wrap=true")
    new = client.json("change", job, "--tasks", "2", "--replace")["replaced"][job]
    assert set(home.active()) == {new, child.strip()}
    client.json("release", job)
    assert client.outcomes(job) == [(1, "completed", 0), (2, "failed", 1)]
    assert client.run("log", job).stdout == " bar nodes=1 tasks=2 mem=\n"
    (home.folder / "mended").touch()
    assert client.json("resubmit", job)["tasks"] == [2]
    assert client.outcomes(child.strip(), exit_code=0) == [(None, "completed", 0)]


def test_a_job_is_rerun_and_its_log_found_after_the_controller_has_forgotten_it(home, slurm):
    client = home.client()
    job = sbatch(home, f"{REPORT}|exit 3", "-t1", "-o", "custom-%j.%N.log", "job.sh", "$(id)")
    wait_until(lambda: job in home.jobs("F"))
    with slurm.configured("MinJobAge=2"):
        wait_until(lambda: not home.jobs())
    log = client.json("log", job)
    assert log["lines"][0].startswith("$(id) ")
    assert log["guessed"] == (slurm.release == "22.05")
    done = client.run("resubmit", job, "--wait")
    assert "may have changed" in done.stderr
    assert client.run("log", job).stdout.startswith("$(id) ")


def test_each_component_of_a_heterogeneous_job_is_changed(home):
    job = sbatch(home, "#SBATCH -c 2 -t 10|#SBATCH hetjob|#SBATCH -n 2|true", "--hold", "job.sh")
    try:
        home.client().json("change", job, "--time=5")
        assert home.run("squeue", "-hj", job, "-o", "%l").split() == ["5:00", "5:00"]
    finally:
        home.run("scancel", job)
