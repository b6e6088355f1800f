"""maya, who has no Slurm of her own, logs in as tomas."""

import json
import re
import shutil
import subprocess

import pytest

from tests.support.terminal import Terminal
from tests.support.testbeds import run, wait_until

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
            terminal.wait_for(
                lambda text: "meanwhile" in text and "cannot reach" not in text, timeout=90
            )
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
        terminal.wait_for("not logged in to locked (L logs in)", timeout=60)
        terminal.send("L")
        answer(2)
        terminal.wait_for(
            lambda text: "updated" in text and "not logged in" not in text, timeout=60
        )
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


@pytest.fixture
def all_three(sshd, gridengine, oar):
    (config := sshd.folder / "clusters.toml").write_text(f"""
        interval = 2
        [clusters.far]
        ssh = "hopper"
        [clusters.here]
        [clusters.web]
        url = "{oar.variables["OAR_API_ANON_URL"]}"
    """)
    config.chmod(0o644)
    path = f"PATH={sshd.folder}:{gridengine.variables['PATH']}"
    return lambda *argv: gridengine.command(
        "maya", path, gridengine.program, "--config", config, *argv
    )


def test_one_dashboard_shows_all_three(all_three):
    rows = (
        r"far +Slurm 22\S+ +12 .* \d+ +\d+ ",
        r"here +Grid Engine 8\S+ +5 .* 4 +9 ",
        r"web +OAR 2\S+ +10 .* 5 +8 ",
    )
    with Terminal(all_three()) as terminal:
        terminal.wait_for(lambda text: all(re.search(row, text) for row in rows))
        for key, node in (("\r", "smt01"), ("c", "node04"), ("c", "birch-1"), ("c", "smt01")):
            terminal.send(key)
            terminal.wait_for(node)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_a_capture_of_all_three_replays_to_the_same_totals(all_three, sshd, options):
    def totals(*argv):
        return [
            each["totals"]
            for each in json.loads(run(*all_three("status", "--json", *argv)))["clusters"]
        ]

    (folder := sshd.folder / f"capture{len(options)}").mkdir()
    shutil.chown(folder, "maya")
    run(*all_three("capture", folder, *options))
    assert totals("--replay", folder) == totals()
    text = "".join(path.read_text() for path in folder.rglob("*.*") if path.is_file())
    names = "maya tomas ingrid alice carol biolab cryoem cpu01 node01 alder site.test"
    names += " uneven-mpi /home DIMM testbed"
    assert [name for name in names.split() if name in text] == ([] if options else names.split())
