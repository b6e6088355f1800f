"""Real Slurm behind wrappers that lose or garble its answers, and with a home that is full."""

import signal
import subprocess
from contextlib import suppress

import pytest

from tests.support.testbeds import PATIENCE, Terminal, run, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
LATER = ("--start", "+1h")
FAILED = "sbatch: error: Batch job submission failed:"
UNHEARD = '$real "$@" >/dev/null'


@pytest.mark.parametrize(
    "wrapper",
    [
        f"{UNHEARD}; echo '{FAILED} Connection reset by peer' >&2; exit 1",
        f"{UNHEARD}; echo 'hook: No space left on device' >&2; exit 1",
        '$real "$@"; exit 127',
        'for word; do shift; [ "$word" = --parsable ] || set -- "$@" "$word"; done; $real "$@"',
        'echo "Core-hours left:"; echo 13; exec $real "$@"',
        '$real "$@"; echo "Jobs today:"; echo 7',
    ],
)
def test_a_job_that_went_in_is_reported_under_its_own_id(home, wrapper):
    home.wrap("sbatch", wrapper)
    assert [home.client().submit("true", *LATER)] == list(home.jobs()) == home.recorded()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--account", "nobodys"), "Invalid account"),
        (("--qos", "gold"), "Invalid qos"),
        (("--mem", "9T"), "not available"),
        (("--gpus", "h100:1"), "not available"),
        (("--constraint", "quantum"), "Invalid feature"),
        (("--mem", "9T", "--array", "1-3"), "not available"),
        (("--reservation", "none"), "reservation is invalid"),
        (("--extra=--no-such-option",), "unrecognized option"),
    ],
)
def test_slurms_refusals_are_known_under_a_long_banner(home, flags, words):
    home.wrap("sbatch", 'seq -f "Notice %g: the cluster will be serviced soon" 99 >&2; $real "$@"')
    done = home.client().try_to_submit("true", "--force", *flags)
    assert (done.returncode, done.stdout, words in done.stderr) == (1, "", True), done.stderr
    assert not list(home.state.rglob("jobs/*/*.json"))


def test_a_namesake_from_plain_sbatch_is_not_taken_for_the_job(home):
    other = f"$real -J run -b now+1hour -D {home.folder} --wrap false >/dev/null"
    home.wrap("sbatch", f"{other}; echo '{FAILED} Socket timed out on send/recv' >&2; exit 1")
    done = home.client().try_to_submit("true", "--name", "run", *LATER)
    assert (done.returncode, done.stdout, list(home.jobs().values())) == (3, "", ["run"])


def test_a_sender_finds_its_job_while_a_dashboard_watches(home):
    home.wrap("sbatch", f"{UNHEARD}; exec sleep 100")
    with Terminal([*home.client().start, "--interval", "1"]) as terminal:
        terminal.wait_for(" running")
        terminal.send("6")
        job = home.client("CLUSTER_TUI_TIMEOUT=15").submit("true", "--name", "steal", *LATER)
        terminal.wait_for(" steal ")
    assert [job] == list(home.jobs()) == home.recorded()


def test_a_full_home_neither_doubles_a_rerun_nor_stops_the_retries(home):
    run("mount", "-t", "tmpfs", "-o", "size=64k,mode=777", "tmpfs", home.state)
    try:
        client = home.client()
        first = client.submit("[ -e ran ] && exec sleep 600; touch ran; false", "-t", "10m")
        client.outcomes(first)
        with suppress(OSError):
            (home.state / "filler").write_bytes(bytes(2**17))
        again = client.run("resubmit", first)
        assert (again.returncode, "No space left" in again.stderr) == (0, True)
        for node in (1, 2):
            assert home.client(node=node).run("resubmit", first).returncode == 1
        assert list(home.active()) == [again.stdout.strip()]
        retried = client.try_to_submit(
            "echo >>tries; false", "--retries", "2", "--retry-delay", "0"
        )
        assert (retried.returncode, (home.folder / "tries").read_text()) == (1, "\n" * 3)
        (home.state / "filler").unlink()
        assert client.json("cancel", first)["cancelled"] == [again.stdout.strip()]
        assert home.recorded() == sorted(home.jobs())
    finally:
        run("umount", home.state)


def test_a_job_on_another_cluster_is_followed_rerun_and_cancelled_there(home, slurm):
    script = home.folder / "far.sh"
    script.write_text(
        "#!/bin/sh\n#SBATCH -M birch\n[ -e ran ] && exec sleep 600; touch ran; echo far; exit 3\n"
    )
    script.chmod(0o644)
    slurm.control("sibling", "up")
    try:
        client = home.client()
        sent = client.json("submit", script, "-t", "5m", "-D", home.folder)
        assert (sent["cluster"], list(home.jobs("all", "-Mbirch"))) == ("birch", [sent["id"]])
        assert client.outcomes(sent["id"]) == [(None, "failed", 3)]
        assert client.run("log", sent["id"]).stdout == "far\n"
        again = client.json("resubmit", sent["id"])["id"]
        here = home.run("squeue", "-aho", "%i")
        assert client.json("cancel", sent["id"])["cancelled"] == [again]
        assert (home.jobs("PD,R", "-Mbirch"), home.run("squeue", "-aho", "%i")) == ({}, here)
    finally:
        slurm.control("sibling", "down")


def test_a_job_that_a_sibling_of_the_federation_runs_is_followed_there(home, slurm):
    def as_root(*argv):
        return slurm.run("root", *argv)

    slurm.control("sibling", "up")
    try:
        as_root("sacctmgr", "-i", "add", "federation", "woods", "clusters=testbed,birch")
        wait_until(lambda: "Synced:Yes" in as_root("scontrol", "show", "federation"))
        as_root("sacctmgr", "-i", "modify", "cluster", "birch", "set", "features=far")
        wait_until(lambda: "Features:far" in as_root("scontrol", "show", "federation"))
        client = home.client()
        command = "[ -e ran ] && exec sleep 600; touch ran; echo $SLURM_CLUSTER_NAME; exit 3"
        first = client.submit(command, "--extra=--cluster-constraint=far", "-t", "10m")
        assert client.outcomes(first) == [(None, "failed", 3)]
        assert client.run("log", first).stdout == "birch\n"
        again = client.json("resubmit", first)["id"]
        wait_until(lambda: again in home.jobs("R", "-Mbirch"))
        assert "is still running" in client.run("resubmit", first).stderr
        assert client.json("cancel", first)["cancelled"] == [again]
        assert client.outcomes(first) == [(None, "cancelled", None)]
    finally:
        as_root("sacctmgr", "-i", "delete", "federation", "woods")
        slurm.control("sibling", "down")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_ssh_master(home, sshd, number):
    client = home.remote_client(sshd)
    job = client.submit("true", *LATER)
    wait_until(lambda: not sshd.sessions())
    with client.running("wait", job) as waiting:
        assert "pending" in waiting.stderr.readline()
        assert sshd.sessions()
        waiting.send_signal(number)
        assert waiting.wait(PATIENCE) == 128 + number
    wait_until(lambda: not sshd.sessions())


def test_the_users_own_master_is_used_and_left_open(home, slurm, sshd):
    master = slurm.command("maya", sshd.path, "ssh", "-MN", "shared")
    with subprocess.Popen(master, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: (sshd.folder / "sockets/master").exists())
            logins = sshd.logins()
            home.remote_client(sshd, host="shared").submit("true", *LATER)
            assert (sshd.logins(), process.poll()) == (logins, None)
        finally:
            process.terminate()


def test_a_command_that_times_out_over_ssh_ends_there_and_its_job_is_found(home, sshd):
    home.wrap("sbatch", f"{UNHEARD}; sleep 600 & echo $! >{home.folder}/pid; wait")
    with sshd.first_on_the_path(home.folder / "bin"):
        job = home.remote_client(sshd, "CLUSTER_TUI_TIMEOUT=15").submit("true", *LATER)
    assert [job] == list(home.jobs())
    state = ["ps", "-o", "stat=", "-p", (home.folder / "pid").read_text().strip()]
    assert subprocess.run(state, capture_output=True).stdout[:1] in (b"", b"Z")


def test_following_a_log_over_ssh_outlasts_an_outage_and_a_rotation(home, sshd):
    client = home.remote_client(sshd, "CLUSTER_TUI_INTERVAL=1")
    waits = "until [ -e {} ]; do sleep 0.2; done".format
    command = f"echo old; {waits('go')}; mv log log.1; seq 5 >log; {waits('end')}"
    job = client.submit(command, "-t", "5m", "-o", "log")
    with client.running("log", "-f", job) as following:
        assert following.stdout.readline() == "old\n"
        sshd.stop()
        try:
            while "cannot reach hopper" not in (line := following.stderr.readline()):
                assert line
            (home.folder / "go").touch()
            wait_until((home.folder / "log.1").exists)
        finally:
            sshd.start()
        assert [following.stdout.readline() for _ in range(5)] == [f"{n}\n" for n in "12345"]
        (home.folder / "end").touch()
        assert following.wait(PATIENCE) == 0
