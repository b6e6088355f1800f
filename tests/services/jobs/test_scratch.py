"""A result is whole at home, or still on the node with the job failed and the log saying where."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.paths import SLURM
from tests.support.testbeds import wait_until

CUTS_OFF = """#!/bin/bash
# A cp that meets a quota for as long as the file "full" exists.
[ -e "$TMPDIR/../full" ] && { trap '' XFSZ; ulimit -f 8; }
/bin/cp "$@"
status=$?
touch "$TMPDIR/../tried"
exit $status
"""
RESULT = "head -c 100000 /dev/zero >big"


@pytest.fixture
def node(tmp_path):
    (folder := tmp_path / "node").mkdir()
    return folder


@pytest.fixture
def job(document, tmp_path, node):
    (tools := tmp_path / "bin").mkdir()
    (tools / "cp").write_text(CUTS_OFF)
    (tools / "cp").chmod(0o755)

    def job(command, *flags):
        argv = ("--replay", SLURM / "22.05", "--dry-run", "--scratch", "--wrap", command, *flags)
        script = document("submit", *argv)["script"]
        env = {"PATH": f"{tools}:{os.defpath}", "TMPDIR": str(node), "WORK": str(Path.cwd())}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(["bash", "-c", script], env=env, start_new_session=True, **pipes)

    return job


def ended(process):
    output, errors = process.communicate()
    return process.returncode, output, errors


def test_results_come_back_after_a_failure(job, node):
    Path("in").mkdir()
    Path("in/a b.txt").write_text("data")
    Path().chmod(0o750)
    files = ("--input", "in/a b.txt", "--result", "out/%s.res")
    status, output, _ = ended(job('pwd; cp "$INPUT" "$RESULT"; exit 4', *files))
    assert (status, Path(output.strip()).parent) == (4, node)
    assert Path("out/a b.res").read_text() == "data"
    assert (list(node.iterdir()), Path().stat().st_mode & 0o777) == ([], 0o750)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR2])
def test_results_come_back_when_time_is_up(job, node, number):
    with job("echo half >part; exec sleep 99") as process:
        try:
            wait_until(lambda: any(path.read_text() for path in node.glob("job.*/part")))
            process.send_signal(number)
            wait_until(Path("part").exists)
            assert Path("part").read_text() == "half\n"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_a_checkpoint_that_is_written_on_term_comes_back_whole(job, node, tmp_path):
    slowly = 'echo first >state; until [ -e "$WORK/early" ]; do sleep 0.01; done; echo last >>state'
    loop = "touch early; while :; do sleep 0.01; done"
    (program := tmp_path / "program.sh").write_text(f"trap '{slowly}; exit' TERM\n{loop}\n")
    process = job(f"sh -c 'bash {program}; true'; true")
    wait_until(lambda: any(node.glob("job.*/early")))
    os.killpg(process.pid, signal.SIGTERM)
    assert (ended(process)[0], list(node.iterdir())) == (143, [])
    assert Path("state").read_text() == "first\nlast\n"


def test_a_copy_that_fails_at_the_warning_is_made_again_at_the_end(job, node, tmp_path):
    (tmp_path / "full").touch()
    wait = 'until [ -e "$TMPDIR/../tried" ]; do sleep 0.01; done; rm "$TMPDIR/../full"'
    status, _, _ = ended(job(f"{RESULT}; kill -USR2 $$; {wait}"))
    assert (status, Path("big").stat().st_size) == (0, 100_000)
    assert (os.listdir(), list(node.iterdir())) == (["big"], [])  # noqa: PTH208


def test_what_cannot_be_copied_stays_on_the_node_and_spoils_nothing(job, node, tmp_path):
    (tmp_path / "full").touch()
    Path("big").write_text("of the last run")
    status, _, errors = ended(job(f"{RESULT}; echo fits >small"))
    (folder,) = node.iterdir()
    assert (status, (folder / "big").stat().st_size) == (1, 100_000)
    assert errors.splitlines()[-1].endswith(f":{folder}")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {
        "big": "of the last run",
        "small": "fits\n",
    }


def test_a_killed_job_has_said_where_its_results_are(job, node):
    _, _, errors = ended(job("echo half >part; kill -KILL $$"))
    (folder,) = node.iterdir()
    assert f":{folder}," in errors


def test_a_result_comes_back_whatever_its_date_and_an_untouched_input_does_not(job):
    Path("in").write_text("first")
    command = 'echo new >out; touch -d 2001-01-01 out; echo old >"$WORK/out"; echo edit >"$WORK/in"'
    assert ended(job(command, "--input", "in"))[0] == 0
    assert (Path("out").read_text(), Path("in").read_text()) == ("new\n", "edit\n")


def test_an_input_that_was_cut_off_on_its_way_does_not_come_back(job, node, tmp_path):
    (tmp_path / "full").touch()
    Path("in").write_bytes(bytes(100_000))
    assert ended(job("true", "--input", "in"))[0] == 1
    assert (Path("in").stat().st_size, list(node.iterdir())) == (100_000, [])


def test_odd_names_links_and_private_folders_arrive_as_they_are(job):
    names = ["-n", "a  b ", "new\nline", "$(touch hit)", "]", "@", "x" * 255]
    made = r"""for name in -n 'a  b ' $'new\nline' '$(touch hit)' ] @ $(printf 'x%.0s' {1..255})"""
    rest = "mkdir -m 700 own; ln -s own link; mkfifo pipe"
    assert ended(job(f'{made}; do echo 1 >"./$name"; done; {rest}'))[0] == 0
    assert sorted(path.name for path in Path().iterdir()) == sorted([*names, "own", "link"])
    assert (Path("own").stat().st_mode & 0o777, Path("link").readlink()) == (0o700, Path("own"))
