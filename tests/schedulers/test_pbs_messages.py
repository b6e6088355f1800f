"""PBS writes why it killed a job to a file of its own, which is read as the end of the log."""

import pytest

from cluster_tui.model.files import piece_of
from cluster_tui.services.jobs.logs import _followed_by
from tests.support.fake_posix import FakePbs

KILLED = "=>> PBS: job killed: walltime 6 exceeded limit 5\n"


@pytest.mark.parametrize("torque", [False, True])
def test_the_log_ends_with_them(run, as_this_machines, monkeypatch, tmp_path, torque):
    monkeypatch.chdir(tmp_path)
    fake = as_this_machines(FakePbs(torque=torque))
    job = run("submit", "--scheduler", "pbs", "--wrap", "./fit").out.strip()
    number = job.removesuffix(".head")
    (tmp_path / f"fit-{number}.out").write_text("step 1\n")
    (tmp_path / f"fit.o{number}").write_text(f"The log of this job is fit-{number}.out\n{KILLED}")
    assert run("log", job, "--scheduler", "pbs").out == "step 1\n"
    fake.tasks[number].end("FAILED", 1)
    assert run("log", job, "--scheduler", "pbs").out == f"step 1\n{KILLED}"


@pytest.mark.parametrize("offset", range(8))
def test_a_read_at_any_offset_gives_the_joined_text(offset):
    piece = _followed_by(piece_of(b"log", offset, 100), b"more", offset)
    assert piece == piece_of(b"logmore", offset, 100)
