"""The installed dashboard in a terminal, while things go wrong around it."""

import os
import re
import resource
import signal
import subprocess
import termios
import threading
from pathlib import Path

import pytest

from tests.support import oar_server, stand_ins
from tests.support.paths import PROGRAM, SLURM
from tests.support.terminal import Terminal
from tests.support.testbeds import wait_until

pytestmark = pytest.mark.stress
QUICK = ("--interval", "1", "--timeout", "1")
NODES = SLURM / "small-17.11/scontrol-node.txt"
FAULTS = {
    "hangs": ("exec sleep 600", "scontrol gave no answer in 1 s"),
    "fails": ("echo Socket timed out >&2; exit 1", "scontrol failed: Socket timed out"),
    "stalls half-way": (f"sed 1q {NODES}; exec sleep 600", "scontrol gave no answer in 1 s"),
    "dies half-way": (f"sed 1q {NODES}; kill -9 $$", "scontrol was killed by signal 9"),
    "is missing": (None, "scontrol is not on the PATH"),
}


@pytest.fixture
def slurm(tmp_path):
    """The environment for a Slurm whose list of nodes first runs the file `fault`."""
    (tmp_path / "fault").touch()
    answers = dict(stand_ins.SLURM["scontrol"])
    answers["-a -d -o show node"] = f". {tmp_path}/fault; {stand_ins.cat(NODES)}"
    return {"PATH": stand_ins.install(tmp_path / "bin", {"scontrol": answers})}


def shows_the_fault(terminal, words, node):
    terminal.wait_for(lambda text: words in text and "stale" in text.partition("\n")[0])
    assert node in terminal.text
    terminal.send("!")
    terminal.wait_for(lambda text: re.search(r"nodes +\d\d:\d\d \(\d+s ago\)", text))
    terminal.wait_for(lambda text: words in text.partition("Recent commands")[2])
    terminal.send("1")


def recovers(terminal, words):
    terminal.wait_for(lambda text: "updated" in text and words not in text, timeout=60)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_command_that(slurm, tmp_path, fault):
    script, words = FAULTS[fault]
    program, away = tmp_path / "bin/scontrol", tmp_path / "away"
    with Terminal([PROGRAM, *QUICK], env=slurm) as terminal:
        terminal.wait_for(" running")
        (tmp_path / "fault").write_text(script) if script else program.rename(away)
        shows_the_fault(terminal, words, "gpu01")
        (tmp_path / "fault").write_text("") if script else away.rename(program)
        recovers(terminal, words)


def test_a_command_that_stops_in_mid_record_and_says_nothing(slurm, tmp_path):
    with Terminal([PROGRAM, *QUICK], env=slurm) as terminal:
        terminal.wait_for(" running")
        (tmp_path / "fault").write_text(f"sed 1q {NODES}; printf 'NodeName=cpu02 Ar'; exit")
        terminal.wait_for("skipped 1 unreadable node record")
        (tmp_path / "fault").write_text("")
        recovers(terminal, "skipped")


@pytest.mark.parametrize(("stalls", "words"), [(False, "HTTP 500"), (True, "no answer in 1 s")])
def test_a_web_service_that_fails_or_stalls(stalls, words):
    well, answer = threading.Event(), oar_server.oar_2()
    well.set()

    def unreliable(path, query, headers):
        if stalls:
            well.wait()
        return answer(path, query, headers) if well.is_set() else (500, {})

    with (
        oar_server.serve(unreliable) as url,
        Terminal([PROGRAM, "--url", url, *QUICK]) as terminal,
    ):
        terminal.wait_for(" running")
        well.clear()
        try:
            shows_the_fault(terminal, words, "alder-1")
        finally:
            well.set()
        recovers(terminal, words)


@pytest.mark.parametrize("fault", ["full", "unwritable"])
def test_a_home_that_takes_no_files(slurm, tmp_path, fault):
    home = tmp_path if fault == "full" else Path("/proc/self")  # not even root can write there
    env = slurm | dict.fromkeys(("HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"), str(home))
    with Terminal([PROGRAM, *QUICK], env=env) as terminal:
        terminal.wait_for(" running")
        if fault == "full":
            resource.prlimit(terminal.child.pid, resource.RLIMIT_FSIZE, (0, 0))
        terminal.send("!")
        terminal.wait_for("Replies are not shared between your windows: cannot use")
        terminal.send("5")
        terminal.wait_for("#!/bin/bash")
        terminal.send("\thostname")
        terminal.wait_for("Cannot write")
        terminal.send("\x03")
        assert terminal.wait_for_exit() == 0
        assert b"Traceback" not in terminal.raw


@pytest.mark.parametrize(
    "env", [{"LANG": "C", "LC_ALL": "C"}, {"TERM": "vt100"}, {"TERM": "vt100", "NO_COLOR": "1"}]
)
def test_an_old_terminal_shrunk_to_nothing(slurm, env):
    with Terminal([PROGRAM], (80, 24), slurm | env) as terminal:
        terminal.wait_for(" run")
        terminal.resize(20, 5)
        terminal.send("2")
        terminal.wait_for(lambda text: " ID" in text.splitlines()[2])
        terminal.resize(80, 24)
        terminal.wait_for(lambda text: "quit" in text.splitlines()[-1] and "WHERE" in text)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


def is_sane(terminal):
    cooked = termios.ECHO | termios.ICANON
    return termios.tcgetattr(terminal.child.child_fd)[3] & cooked == cooked and all(
        terminal.raw.rfind(mode + after) > terminal.raw.rfind(mode + before)
        for mode, before, after in (
            (b"\x1b[?1049", b"h", b"l"),  # the second screen
            (b"\x1b[?1000", b"h", b"l"),  # the mouse
            (b"\x1b[?25", b"l", b"h"),  # the cursor
        )
    )


def test_suspending_and_resuming(slurm):
    with Terminal(["/bin/sh", "-i"], env=slurm | {"PS1": "prompt> ", "ENV": ""}) as terminal:
        terminal.send(f"{PROGRAM}\r")
        terminal.wait_for(" running")
        terminal.send("\x1a")
        terminal.wait_for("Stopped")
        assert is_sane(terminal)
        terminal.send("bg; sleep 0.2; fg\r")
        terminal.wait_for(
            lambda _: not termios.tcgetattr(terminal.child.child_fd)[3] & termios.ECHO
        )
        terminal.send("2")
        terminal.wait_for("WHERE OR WHY")
        terminal.send("q")
        terminal.wait_for(lambda _: is_sane(terminal))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_needless_sigcont_as_at_a_hang_up(slurm):
    with Terminal([PROGRAM], env=slurm) as terminal:
        terminal.wait_for(" running")
        terminal.child.kill(signal.SIGCONT)
        terminal.send("2")
        terminal.wait_for("WHERE OR WHY")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
        assert is_sane(terminal)


def test_the_link_is_lost_while_it_is_suspended(slurm):
    with Terminal(["/bin/sh", "-i"], env=slurm | {"PS1": "prompt> ", "ENV": ""}) as terminal:
        terminal.send(f"{PROGRAM}\r")
        terminal.wait_for(" running")
        pid = os.tcgetpgrp(terminal.child.child_fd)
        terminal.send("\x1a")
        terminal.wait_for("Stopped")
        terminal.hang_up()
        wait_until(lambda: not is_running(pid))


@pytest.mark.parametrize("way", ["q", "\x03", signal.SIGTERM, signal.SIGHUP, "lost link"])
def test_leaving_during_a_hung_query(slurm, tmp_path, way):
    pids = tmp_path / "pids"
    (tmp_path / "fault").write_text(f'sleep 600 & echo "$$ $! ." >{pids}; wait')
    with Terminal([PROGRAM], env=slurm) as terminal:
        terminal.wait_for(
            lambda text: "Waiting" in text and pids.exists() and "." in pids.read_text()
        )
        if way == "lost link":
            terminal.hang_up()
        else:
            (terminal.send if isinstance(way, str) else terminal.child.kill)(way)
            assert terminal.wait_for_exit() == 0
            assert is_sane(terminal)
        family = [terminal.child.pid, *pids.read_text().split()[:2]]
        wait_until(lambda: not any(map(is_running, family)))
    assert not list(Path(os.environ["XDG_RUNTIME_DIR"]).glob("*/*.zip"))


def test_no_terminal_at_all():
    done = subprocess.run([PROGRAM, "--demo"], stdin=subprocess.DEVNULL, capture_output=True)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"needs a terminal" in done.stderr
