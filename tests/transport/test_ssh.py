"""Against a stand-in for ssh; tests/real has the real one."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError, LoginError, NotInstalledError, SchedulerError
from cluster_tui.transport.ssh import SshRunner
from tests.support import stand_ins
from tests.support.testbeds import wait_until

NOISY = """#!/bin/sh
echo "Authorised users only" >&2
printf 'Welcome! No newline here'
[ -e "$HOME/down" ] && { echo "ssh: connect to host far: Connection refused" >&2; exit 255; }
for last; do :; done
SHELL=/bin/sh sh -c "$last"
echo Goodbye
"""


@pytest.fixture
def far(tmp_path, monkeypatch):
    """The scheduler is on the PATH of a login shell only."""
    near = stand_ins.install(tmp_path / "near")
    (tmp_path / "near/ssh").write_text(NOISY)
    (tmp_path / "near/ssh").chmod(0o755)
    there = stand_ins.install(tmp_path / "there", stand_ins.OPENPBS)
    (tmp_path / ".profile").write_text(
        f"echo Loading modules\nexport PATH={there} PBS_SERVER='a b'\n"
    )
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", near)
    runner = SshRunner("far", 20, ("PBS_",))
    yield runner
    runner.close()


def shell(script, *arguments, **options):
    return Command(("sh", "-c", script, "sh", *arguments), "", **options)


def test_a_scheduler_is_found_through_the_noise(far, document):
    (cluster,) = document("status", "--ssh", "far")["clusters"]
    assert (cluster["scheduler"], cluster["totals"]["cores_total"], cluster["notices"]) == (
        "pbs",
        96,
        [],
    )


def test_working_hours_are_in_the_zone_over_there(far, document, tmp_path):
    with (tmp_path / ".profile").open("a") as profile:
        print("export TZ=Asia/Tokyo", file=profile)
    remarks = document("plan", "--ssh", "far", "-c", "--cores", "1")["remarks"]
    assert "09:00-19:00 in Asia/Tokyo" in " ".join(remarks)


async def test_arguments_arrive_as_they_are(far):
    awkward = ["*", "a b", "$(echo x)", "it's", '"; exit 3', "two\nlines", "!!", "\\", "größe", ""]
    reply = await far(shell('printf "<%s>" "$@"', *awkward))
    assert "".join(reply) == "".join(f"<{word}>" for word in awkward)


async def test_a_script_arrives_as_it_is(far):
    script = "echo '$HOME' \\n %s größe\n\nexit\n"
    assert "".join(await far(Command(("cat",), stdin=script))) == script


async def test_the_environment_is_that_of_a_login_less_what_must_not_count(far, monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "maya")
    command = shell('echo "$PBS_SERVER,$SQUEUE_USERS,$TZ"', env={"TZ": "X Y"}, unset=("SQUEUE_",))
    assert list(await far(command)) == ["a b,,X Y\n"]


@pytest.fixture
def bash_user(far, tmp_path):
    """As on Debian, the profile reads a .bashrc that does nothing unless there is a prompt."""
    (tmp_path / "near/ssh").write_text(NOISY.replace("SHELL=/bin/sh", "SHELL=/bin/bash"))
    (tmp_path / ".profile").write_text(f"PATH={os.defpath}\nexport SITE=here\n. ~/.bashrc\n")

    def write(text):
        (tmp_path / ".bashrc").write_text(f"case $- in *i*) ;; *) return;; esac\n{text}\n")

    return write


async def test_a_job_gets_all_of_a_login(far, bash_user):
    bash_user(
        "export SCRATCH=$'/a b\\n\\xe9' SBATCH_WAIT=1 SBATCH_WAIT_ALL_NODES=1\n"
        'module() { echo "loaded $1"; }; export -f module'
    )
    text = 'module gcc; echo "$SITE,$SBATCH_WAIT,$SBATCH_WAIT_ALL_NODES,${SCRATCH@Q},$_FUNCTIONS"'
    command = Command(("bash", "-s"), stdin=text, as_login=True, unset=("SBATCH_WAIT",))
    assert list(await far(command)) == ["loaded gcc\n", "here,,1,$'/a b\\n\\351',\n"]
    assert list(await far(shell('echo "$SITE$SCRATCH"'))) == ["\n"]


async def test_a_bashrc_that_starts_another_shell_leaves_the_profile(far, bash_user):
    bash_user("exec sh")
    assert (await far.environment())["SITE"] == "here"


async def test_a_scheduler_that_only_interactive_shells_have_is_found(far, bash_user, tmp_path):
    bash_user(f"PATH={tmp_path}/there:$PATH")
    (tmp_path / "there/site-qstat").symlink_to(shutil.which("echo", path=os.defpath))
    assert list(await far(Command(("site-qstat", "here")))) == ["here\n"]


async def test_failures_are_the_commands_own_or_the_links(far, tmp_path):
    with pytest.raises(SchedulerError, match=r"^sh failed: exit code 255$"):
        await far(shell("exit 255"))
    with pytest.raises(NotInstalledError, match="sinfo is not on the PATH of far"):
        await far(Command(("sinfo",), ""))
    (tmp_path / "down").touch()
    with pytest.raises(SchedulerError, match=r"cannot reach far: .*Connection refused"):
        await far(shell("echo up"))
    (tmp_path / "down").unlink()
    assert list(await far(shell("echo up"))) == ["up\n"]


async def test_only_a_program_that_is_absent_is_not_installed(far):
    reply = await far(shell("echo 812; no-such-helper", changes=True))
    assert (reply.output, reply.status) == ("812\n", 127)
    with pytest.raises(InputError, match="cannot enter /no/such on far"):
        await far(shell("true", cwd="/no/such"))


async def test_a_command_that_times_out_ends_over_there_and_its_words_are_kept(far, tmp_path):
    (tmp_path / "there/timeout").symlink_to(shutil.which("timeout", path=os.defpath))
    runner = SshRunner("far", 1, ())
    try:
        reply = await runner(shell("sleep 99 & echo $!; echo retrying >&2; wait", changes=True))
    finally:
        runner.close()
    assert (reply.failure, reply.status) == ("sh gave no answer on far in 1 s", None)
    assert reply.errors.startswith("retrying")
    wait_until(lambda: not is_running(int(reply.output)))


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_a_login_is_not_hurried(far, tmp_path):
    (tmp_path / "near/ssh").write_text('#!/bin/sh\necho "$*" >>"$HOME/asked"')
    far.log_in()
    options = dict(re.findall(r"-o (\w+)=(\w+)", (tmp_path / "asked").read_text()))
    assert "ConnectTimeout" not in options
    assert int(options["ServerAliveInterval"]) * int(options["ServerAliveCountMax"]) > 120


def test_a_host_that_is_down_exits_3(far, tmp_path, run):
    (tmp_path / "down").touch()
    assert "cannot log in to far: ssh: connect" in run("status", "--ssh", "far", exit_code=3).err


@pytest.mark.parametrize("host", ["-oProxyCommand=x", "a b", ""])
def test_a_host_is_never_an_option(run, host):
    assert "is not a host" in run("status", f"--ssh={host}", exit_code=2).err


async def test_a_jump_host_that_wants_a_prompt_is_told_from_one_that_is_down(far, tmp_path):
    lines = r"me@jump: Permission denied (password).\nConnection closed by UNKNOWN port 65535\n"
    (tmp_path / "near/ssh").write_text(f"#!/bin/sh\nprintf '{lines}' >&2; exit 255")
    with pytest.raises(LoginError, match="me@jump: Permission denied"):
        await far(shell("true"))
