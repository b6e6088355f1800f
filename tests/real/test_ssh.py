"""maya, who has no Slurm of her own, logs in as tomas."""

import json
import subprocess

import pytest

from tests.support.job_client import Client
from tests.support.testbeds import Terminal, run, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]


@pytest.fixture
def remote(slurm, sshd):
    return lambda *argv: slurm.command(
        "maya", "env", "-u", "SLURM_CONF", sshd.path, slurm.program, *argv
    )


@pytest.mark.parametrize(("host", "connections"), [("hopper", 1), ("inner", 2)])
def test_the_totals_are_the_same_as_there(slurm, sshd, remote, host, connections):
    before = sshd.logins()
    (cluster,) = json.loads(run(*remote("status", "--json", "--ssh", host)))["clusters"]
    assert (cluster["name"], cluster["notices"]) == ("testbed", [])
    assert cluster["totals"] == slurm.totals("tomas")
    assert sshd.logins() - before == connections
    wait_until(lambda: not sshd.sessions())


def test_an_unknown_host_key_is_refused(remote):
    done = subprocess.run(
        remote("status", "--ssh", "stranger"),
        capture_output=True,
        text=True,
        start_new_session=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1)
    assert "Host key verification failed" in done.stderr


def test_a_job_appears_and_a_dropped_link_recovers(slurm, sshd, remote):
    with Terminal(remote("--ssh", "hopper", "--interval", "1")) as terminal:
        terminal.wait_for(" running")
        sshd.stop()
        try:
            terminal.wait_for(lambda text: "cannot reach hopper" in text and "stale" in text)
            assert "cpu01" in terminal.text
            submit = (
                "sbatch",
                "--parsable",
                "-o",
                "/dev/null",
                "-J",
                "meanwhile",
                "-w",
                "fat01",
                "-t",
                "5",
            )
            number = slurm.run("tomas", *submit, "--wrap", "sleep 300").strip()
        finally:
            sshd.start()
        try:
            terminal.send("2m")
            terminal.wait_for(lambda text: "meanwhile" in text and "cannot reach" not in text)
            assert "only tomas's jobs" in terminal.text
        finally:
            slurm.run("tomas", "scancel", number)
            wait_until(lambda: not slurm.run("tomas", "squeue", "-h", "-n", "meanwhile"))
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
    wait_until(lambda: not sshd.sessions())


def test_a_prompt_comes_once_before_the_screen_and_again_on_request(sshd, remote):
    def answer(times):
        terminal.wait_for(lambda _: terminal.raw.count(b"Enter passphrase") == times)
        terminal.send(f"{sshd.PASSPHRASE}\r")

    with Terminal(remote("--ssh", "locked", "--interval", "1")) as terminal:
        answer(1)
        terminal.wait_for(" running")
        sshd.stop()
        sshd.start()
        terminal.wait_for("not logged in to locked (L logs in)")
        terminal.send("L")
        answer(2)
        terminal.wait_for(lambda text: "updated" in text and "not logged in" not in text)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


def test_a_job_is_submitted_followed_and_rerun(slurm, sshd, scratch):
    (folder := scratch / f"ssh-{slurm.release}").mkdir()
    folder.chmod(0o777)
    env = (sshd.path, f"XDG_STATE_HOME={folder}/state", "CLUSTER_TUI_MIN_INTERVAL=1")
    start = slurm.command("maya", "env", "-u", "SLURM_CONF", *env, slurm.program, "--ssh", "hopper")
    client = Client(start, folder)
    assert client.output_of('printf "a\\r%s é\\n" "$(id -un)"') == "tomas é\n"
    assert "There is no folder" in client.try_to_submit("true", "-D", "none").stderr
    job = client.submit("exit 3", "--array", "4")
    assert client.outcomes(job) == [(4, "failed", 3)]
    (folder / f"exit-{job}_4.out").chmod(0)
    assert "Permission denied" in client.run("log", job).stderr
    assert client.json("resubmit", job, "--wait", exit_code=1)["jobs"][0]["task"] == 4


def test_a_job_gets_the_environment_of_a_login(home, sshd):
    profile = sshd.folder / ".profile"
    usual = profile.read_text()
    additions = (
        "export SCRATCH=/scratch/tomas SBATCH_JOB_NAME=usual\n"
        'case $- in *i*) module() { echo "loaded $2"; }; export -f module;; esac\n'
    )
    script = home.folder / "job.sh"
    script.write_text('#!/bin/bash\nmodule load gcc\necho "$SCRATCH $HERE $SLURM_JOB_NAME"\n')
    client = home.remote_client(sshd, "HERE=laptop")
    profile.write_text(usual + additions)
    try:
        job = client.json("submit", script, "-t", "1", "-D", home.folder, "--wait")["id"]
    finally:
        profile.write_text(usual)
    assert client.run("log", job).stdout == "loaded gcc\n/scratch/tomas  usual\n"
