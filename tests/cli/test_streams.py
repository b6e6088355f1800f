"""The exit code never depends on the reader, and a job's id is never lost with the output."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

SUBMIT = ("submit", "--wrap", "true")


@pytest.fixture
def broken(monkeypatch, tmp_path, capsys):
    """Replaces streams by one that is closed, full, or without a reader."""
    monkeypatch.chdir(tmp_path)
    opened = []

    def broken(kind, *names):
        for name in names:
            if kind == "pipe":
                reader, writer = os.pipe()
                os.close(reader)
                opened.append(os.fdopen(writer, "w"))
            elif kind == "full":
                opened.append(Path("/dev/full").open("w"))  # noqa: SIM115
            patch.setattr(sys, name, None if kind == "closed" else opened[-1])

    with monkeypatch.context() as patch:
        yield broken
    for file in opened:
        with suppress(OSError):
            file.close()


@pytest.mark.parametrize("kind", ["pipe", "full", "closed"])
@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
@pytest.mark.parametrize(("tasks", "flags"), [("1-2", ()), ("1-900", ()), ("1-900", ("--json",))])
@pytest.mark.parametrize(("failing", "exit_code"), [((), 0), (("901_2",), 1)])
def test_wait_exits_by_its_jobs(
    fake_slurm, run, broken, kind, streams, tasks, flags, failing, exit_code
):
    run(*SUBMIT, "--array", tasks)
    fake_slurm.finish_all(*failing)
    broken(kind, *streams)
    run("wait", "901", *flags, exit_code=exit_code)


@pytest.mark.parametrize("kind", ["pipe", "full", "closed"])
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_an_id_that_cannot_be_printed_goes_to_stderr(fake_slurm, run, broken, kind, flags):
    broken(kind, "stdout")
    assert run(*SUBMIT, *flags).err.endswith("\ncluster-tui: submitted 901\n")


@pytest.mark.parametrize(("kind", "cause"), [("full", "No space left"), ("closed", "it is closed")])
def test_a_printout_that_is_lost_is_a_failure(run, broken, kind, cause):
    broken(kind, "stdout")
    assert f"cannot write the output: {cause}" in run("status", "--demo", exit_code=1).err


def test_following_a_log_ends_with_its_reader(fake_slurm, run, broken):
    run(*SUBMIT)
    fake_slurm.tasks["901"].end("RUNNING")
    Path("true-901.out").write_text("one\n")
    broken("pipe", "stdout")
    assert run("log", "-f", "901").err == ""
