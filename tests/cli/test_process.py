"""The installed program, as a process."""

import getpass
import os
import subprocess
import sys

import pytest

from tests.support.paths import PROGRAM, SLURM
from tests.support.stand_ins import cat, install
from tests.support.terminal import Terminal


@pytest.fixture
def stand_in(tmp_path):
    """Puts a script on the PATH as scontrol."""

    def install(script):
        program = tmp_path / "scontrol"
        program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exit\n{script}\n')
        program.chmod(0o755)
        return {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    return install


@pytest.mark.parametrize("argv", [["--help"], ["nodes", "--json", "--demo"], ["jobs", "--demo"]])
def test_printing_loads_neither_textual_nor_pydantic(argv):
    command = [sys.executable, "-X", "importtime", "-m", "cluster_tui", *argv]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "cluster_tui.cli.flags.parsing" in imports
    assert "textual" not in imports
    assert "pydantic" not in imports


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    argv = [PROGRAM, "nodes", "--replay", SLURM / "small-26.05"]
    done = subprocess.run(argv, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_nodes_asks_for_the_dear_job_list_only_when_it_needs_it(stand_in, tmp_path):
    folder = SLURM / "cases/shards"
    env = stand_in(f'for w; do :; done; echo $w >>{tmp_path}/asked; cat "{folder}/scontrol-$w.txt"')
    for argv, wanted in (([], False), (["imara"], True)):
        done = subprocess.run([PROGRAM, "nodes", *argv], env=os.environ | env, capture_output=True)
        assert b"plover1" in done.stdout
        assert ("job" in (tmp_path / "asked").read_text().split()) == wanted


def test_a_scheduler_that_fails_exits_3(stand_in):
    env = stand_in("echo slurm_load_node error: Unable to contact slurm controller >&2; exit 1")
    done = subprocess.run([PROGRAM, "status"], env=os.environ | env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr == "cluster-tui: scontrol failed: Unable to contact slurm controller\n"


def test_keys_that_arrive_in_one_burst_act_in_order():
    with Terminal([PROGRAM, "--replay", SLURM / "22.05"]) as terminal:
        terminal.wait_for("27 running")
        terminal.send("2/qos-\rj\r")
        terminal.wait_for("Name          qos-second")


def test_an_ascii_locale_leaves_a_previewed_script_whole(tmp_path):
    script = tmp_path / "job.sh"
    script.write_text("#!/bin/sh\necho café\n", encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    argv = [PROGRAM, "submit", "--demo", "--dry-run", script]
    done = subprocess.run(argv, env=ascii_only, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(script.read_bytes())


def test_jobs_of_mine_asks_slurm_for_no_others(tmp_path):
    config = {
        "--version": "echo slurm 22.05.8",
        "show config": cat(SLURM / "22.05/scontrol-config.txt"),
    }
    path = install(
        tmp_path / "bin", {"scontrol": config, "squeue": {"*": f'echo "$*" >{tmp_path}/asked'}}
    )
    argv = [PROGRAM, "jobs", "--me", "--scheduler", "slurm"]
    subprocess.run(argv, env=os.environ | {"PATH": path}, check=True, capture_output=True)
    assert (tmp_path / "asked").read_text().split()[-1] == f"--user={getpass.getuser()}"
