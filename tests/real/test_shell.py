"""Shells in a pseudo-terminal, here and over SSH. Nothing may stay allocated after any of them."""

import os
import re
import signal
import socket
import subprocess
import termios
import urllib.request
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from tests.support.testbeds import Terminal, family_of, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
AROUND = 'a=$(stty -g); "$@"; c=$?; [ "$a" = "$(stty -g)" ] && echo "RESTORED, EXIT $c"; read _'
MARKS = count()
CTRL_C, DETACH = "\x03", "\x02d"


@pytest.fixture(params=["local", "ssh"])
def user(request, home, slurm):
    slurm.debian.install("tmux", "screen")
    if request.param == "local":
        return home.client()
    return home.remote_client(request.getfixturevalue("sshd"))


def opened(start, *words):
    """A shell around the program reports how it ended, and whether the terminal is as it was."""
    return Terminal(["sh", "-c", AROUND, "sh", *start, *map(str, words)], size=(120, 40))


@contextmanager
def shell(user, *words):
    place = () if words[:1] and words[0].isdecimal() else ("-D", user.folder)
    with opened(user.start, "shell", *words, *place) as terminal:
        yield terminal


def answer(terminal, expression):
    """Returns what the shell makes of the expression."""
    terminal.wait_for(lambda text: re.search(r"\w@[\w.-]+:\S*\$ ", text))
    mark = f"said{next(MARKS)}"
    terminal.send(f'clear; echo {mark}"[{expression}]"\r')
    terminal.wait_for(lambda text: re.search(rf"{mark}\[.*\]", text))
    return re.search(rf"{mark}\[(.*)\]", terminal.text)[1]


def until_none_is_left(home):
    wait_until(lambda: not home.active())


def test_a_shell_from_start_to_end(home, user):
    with shell(user, "--gpus", "a100:1") as terminal:
        terminal.wait_for("--gres=gpu:a100:1")
        said = answer(terminal, "${CUDA_VISIBLE_DEVICES:+GPU} $TERM $(stty size) $PWD")
        assert said == f"GPU xterm-256color 40 120 {home.folder}"
        assert answer(terminal, "$(srun echo nested)") == "nested"
        terminal.resize(100, 30)
        wait_until(lambda: answer(terminal, "$(stty size)") == "30 100")
        terminal.send("sh -c 'echo sleeping $((6 * 7)); exec sleep 999'\r")
        terminal.wait_for("sleeping 42")
        terminal.send(CTRL_C)
        assert answer(terminal, "awake") == "awake"
        terminal.send("exit 7\r")
        terminal.wait_for("RESTORED, EXIT 7")
        assert not home.active()


@pytest.mark.parametrize("flags", [(), ("--keep",)])
def test_ctrl_c_withdraws_a_shell_that_waits(home, user, flags):
    with shell(user, "--begin=now+1hour", *flags) as terminal:
        terminal.wait_for(lambda text: re.search(r"Waiting for \d+s .*Ctrl-C withdraws it", text))
        assert re.search(r"job \d+ waits\. \w+", terminal.text)
        terminal.send(CTRL_C)
        terminal.wait_for("RESTORED, EXIT 130")
        assert not home.active()


@pytest.mark.parametrize("ending", ["kill", "term", "closed terminal"])
def test_a_shell_does_not_outlive_us(home, user, ending):
    with shell(user) as terminal:
        answer(terminal, "there")
        terminal.send("echo busy $((6 * 7)); sleep 999\r")
        terminal.wait_for("busy 42")
        if ending == "closed terminal":
            terminal.hang_up()
        else:
            names = {Path(f"/proc/{n}/comm").read_text(): n for n in family_of(terminal.child.pid)}
            os.kill(names["cluster-tui\n"], signal.SIGKILL if ending == "kill" else signal.SIGTERM)
        if ending == "term":
            terminal.wait_for("RESTORED, EXIT 143")
        until_none_is_left(home)


def test_a_shell_on_a_whole_node_says_that_it_was_cancelled(home, slurm):
    slurm.run("root", "scontrol", "update", "NodeName=cpu06", "State=RESUME")
    with shell(home.client(), "--exclusive", "--hosts", "cpu06", "--force") as terminal:
        job = answer(terminal, "$SLURM_JOB_ID")
        home.run("scancel", job)
        terminal.wait_for(lambda text: re.search("RESTORED, EXIT [1-9]", text))
        assert f"job {job} has ended: cancelled" in terminal.text


def test_a_command_without_a_terminal_does_not_outlive_us(home):
    with home.client().running("shell", "-D", home.folder, "--", "sleep", "999"):
        wait_until(lambda: home.jobs("R"))
    until_none_is_left(home)


def test_a_shell_and_a_command_inside_a_job(home, user):
    flags = "-t", "30m", "-p", "gpu", "-N", "2", "--gpus", "a100:1"
    job = home.client().submit("until [ -e stop ]; do sleep 1; done", *flags)
    with shell(user, job) as terminal:
        assert answer(terminal, "$SLURMD_NODENAME $SLURM_JOB_ID") == f"gpu01 {job}"
        terminal.send("exit 3\r")
        terminal.wait_for("RESTORED, EXIT 3")
    script = 'read line; echo "$line $SLURMD_NODENAME $SLURM_STEP_GPUS $1"; exit 5'
    argv = *user.start, "shell", job, "--node", "gpu02", "--", "sh", "-c", script, "sh", "a '$b"
    done = subprocess.run(argv, input="piped\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (5, "piped gpu02 2 a '$b\n"), done.stderr
    assert "not on cpu01" in user.run("shell", job, "--node", "cpu01", "--", "true").stderr
    (home.folder / "stop").touch()
    assert home.client().outcomes(job, exit_code=0) == [(None, "completed", 0)]


def test_a_dropped_link_ends_a_shell_unless_it_is_kept(home, slurm, sshd):
    slurm.debian.install("tmux")
    user = home.remote_client(sshd)
    with shell(user) as terminal:
        answer(terminal, "there")
        sshd.drop_connections()
        terminal.wait_for("RESTORED, EXIT 255")
        assert not home.active()
    with shell(user, "--keep") as terminal:
        job = answer(terminal, "${mark:=$SLURM_JOB_ID}")
        sshd.drop_connections()
        terminal.wait_for("RESTORED, EXIT 255")
        assert f"shell {job}` enters" in terminal.text.replace("\n", "")
    with shell(user, job) as terminal:
        assert answer(terminal, "$mark") == job
        terminal.send(DETACH)
        terminal.wait_for("RESTORED, EXIT 0")
        assert f"job {job} goes on" in terminal.text
    assert re.search(rf"{job} .* shell, 5\dm left", user.run("history").stdout)
    with shell(home.client(), job) as terminal:
        assert answer(terminal, "$mark") == job
        terminal.send("exit\r")
        terminal.wait_for("RESTORED, EXIT 0")
    assert home.client().outcomes(job, exit_code=0) == [(None, "completed", 0)]


def without(home, slurm, *programs):
    """Returns a client whose PATH, which its jobs inherit, lacks the programs."""
    slurm.debian.install("tmux", "screen")
    slurm.debian.run("sh", "-c", f"ln -s /usr/bin/* {home.folder}/bin")
    for program in programs:
        (home.folder / "bin" / program).unlink()
    variables = f"PATH={home.folder}/bin", f"SCREENDIR={home.folder}/tmp1/screen"
    return home.client(*variables, "SHELL=/bin/bash")


def test_screen_serves_where_there_is_no_tmux(home, slurm):
    user = without(home, slurm, "tmux")
    with shell(user, "--keep") as terminal:
        job = answer(terminal, "${mark:=$SLURM_JOB_ID}")
        terminal.hang_up()
    with shell(user, job) as terminal:
        assert answer(terminal, "$mark ${STY#*.}") == f"{job} cluster-tui-{job}"
        terminal.send("exit\r")
        terminal.wait_for("RESTORED, EXIT 0")
    until_none_is_left(home)


def test_without_either_nothing_is_kept(home, slurm):
    with shell(without(home, slurm, "tmux", "screen"), "--keep") as terminal:
        terminal.wait_for("RESTORED, EXIT 1")
        assert "neither tmux nor screen" in terminal.text
        assert not home.active()


def test_a_job_that_is_being_cleaned_up_is_waited_for_to_say_why_it_ended(home, slurm):
    user, told = without(home, slurm, "tmux", "screen", "sbatch", "squeue"), home.folder / "told"
    # The job has ended by the first look, and is listed as during a long epilog.
    home.wrap(
        "sbatch",
        'id=$($real "$@") || exit\n'
        'while /usr/bin/squeue -h -t PD,R,CG -j "$id" | grep -q .; do sleep 0.5; done; echo "$id"',
    )
    home.wrap(
        "squeue", f'[ -e {told} ] && exec $real "$@"\n$real "$@" | sed "s/FAILED    /COMPLETING/"'
    )
    with shell(user, "--keep") as terminal:
        terminal.wait_for("Waiting to learn why")
        told.touch()
        terminal.wait_for("RESTORED, EXIT 1")
        assert "neither tmux nor screen" in terminal.text


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def test_a_port_on_the_nodes_loopback_is_forwarded(home, sshd):
    here, there, content = free_port(), free_port(), os.urandom(3_000_000)
    (home.folder / "file").write_bytes(content)
    logins = sshd.logins()
    with shell(home.remote_client(sshd), "--forward", f"{here}:{there}") as terminal:
        answer(terminal, "there")
        terminal.send(f"python3 -m http.server -b 127.0.0.1 {there}\r")
        terminal.wait_for("Serving HTTP")
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(2):
            assert opener.open(f"http://127.0.0.1:{here}/file", timeout=120).read() == content
        listening = subprocess.check_output(["ss", "-Hltn", f"sport = :{here}"], text=True)
        assert re.findall(rf"(\S+):{here}", listening) == ["127.0.0.1"]
        assert sshd.logins() == logins + 1
        terminal.send(CTRL_C)
        answer(terminal, "back")
        terminal.send("exit\r")
        terminal.wait_for("RESTORED, EXIT 0")
    assert not home.active()


def test_three_keys_from_launch_to_a_gpu_and_back(home, user):
    def has_a_shell():
        return "shell-" in home.run("squeue", "--me", "-h", "-t", "PD,R", "-o", "%j")

    with opened(user.start) as terminal:
        terminal.wait_for(" pend")  # or "pending", if the top line has room
        terminal.send("*$")
        terminal.wait_for("Start this shell?")
        terminal.screen.reset()  # our emulator has no second screen
        terminal.send("y")
        assert answer(terminal, "$SLURM_GPUS_ON_NODE") == "1"
        assert not termios.tcgetattr(terminal.child.child_fd)[3] & termios.ICANON
        terminal.send("exit 1\r")
        terminal.wait_for("Free GPUs:")
        assert not has_a_shell()
        terminal.send("$")
        terminal.wait_for("Start this shell?")
        terminal.send("y")
        wait_until(has_a_shell)
        terminal.hang_up()
        wait_until(lambda: not has_a_shell())
        wait_until(lambda: len(family_of(terminal.child.pid)) == 1)


def test_grid_engine(gridengine):
    # qrsh_starter hands the terminal over late, and a bash that gets there first stops for good.
    patient = gridengine.homes / "bash-in-the-foreground"
    patient.write_text(
        "#!/bin/sh\nuntil ps -o stat= -p $$ | grep -q +; do sleep 0.1; done\nexec /bin/bash\n"
    )
    patient.chmod(0o755)
    start = gridengine.command("bob", f"SHELL={patient}", gridengine.program, "--interval", "1")

    def shells():
        return re.findall(r"shell-\w+", gridengine.run("bob", "qstat"))

    with opened(start, "shell", "-p", "gpu.q", "--cores", "2") as terminal:
        assert answer(terminal, "$QUEUE $NSLOTS $(stty size)") == "gpu.q 2 40 120"
        terminal.resize(100, 30)
        wait_until(lambda: answer(terminal, "$(stty size)") == "30 100")
        terminal.send("exit 7\r")
        terminal.wait_for("RESTORED, EXIT 7")
        assert not shells()
    with opened(start, "shell", "-p", "gpu.q", "--cores", "16") as terminal:
        terminal.wait_for("Ctrl-C withdraws it")
        terminal.send(CTRL_C)
        terminal.wait_for("RESTORED, EXIT 130")
        assert not shells()
    with opened(start, "shell", "-p", "gpu.q") as terminal:
        answer(terminal, "there")
        terminal.hang_up()
        wait_until(lambda: not shells())
    words = "a  b", "it's", '"$x"', "*"
    printed = gridengine.run("bob", gridengine.program, "shell", "--", "printf", "%s|", *words)
    assert printed == 'a  b|it\'s|"$x"|*|'
