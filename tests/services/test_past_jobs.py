"""Long periods are fetched in pieces, and kept in a cache that may be lost or damaged."""

import os
import shutil
import time
from pathlib import Path

import pytest

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import JobState
from cluster_tui.model.units import DAY, GIB
from cluster_tui.model.use import GpuUse
from cluster_tui.services.use import cache
from tests.support.fake_scheduler import option
from tests.support.past_jobs import ran


@pytest.fixture
def slurm(fake_slurm):
    """One job has ended on each of the last 60 days."""
    for day in range(60):
        submit = int(time.time()) - day * DAY - 100
        fake_slurm.add(str(100 - day), state="COMPLETED", submit=submit, queued=False)
    return fake_slurm


def files():
    return [path for path in Path(os.environ["XDG_CACHE_HOME"]).rglob("*") if path.is_file()]


def ids(found):
    return [int(job["id"]) for job in found["jobs"]]


def test_past_pieces_are_asked_for_once(slurm, document):
    first = document("history", "--since", "50d")
    assert ids(first) == list(range(100, 50, -1))
    assert first["totals"]["jobs"] == 50
    assert len(slurm.ran("sacct")) >= 8
    slurm.commands.clear()
    assert document("history", "--since", "50d")["jobs"] == first["jobs"]
    assert len(slurm.ran("sacct")) <= 3
    assert {path.stat().st_mode & 0o077 for path in files()} == {0}
    assert ids(document("history", "--since", "30d", "--until", "28d")) == [72, 71]


@pytest.mark.parametrize("text", [None, "", "[]", '{"layout": [0]}', "\0" * 99])
def test_a_lost_or_damaged_cache_is_fetched_again(slurm, document, text):
    first = document("history", "--since", "50d")
    assert files()
    for path in files():
        path.write_text(text or "")
    if text is None:
        shutil.rmtree(os.environ["XDG_CACHE_HOME"])
    assert document("history", "--since", "50d")["jobs"] == first["jobs"]


def test_a_cache_that_cannot_be_written_costs_nothing_but_time(slurm, document):
    Path(os.environ["XDG_CACHE_HOME"]).write_text("a file")
    assert len(document("history", "--since", "50d")["jobs"]) == 50


def test_a_piece_that_is_too_wide_for_the_site_is_halved(slurm, document):
    def at_most_two_days(text):
        argv = slurm.ran("sacct")[-1]
        since, until = (int(option(argv, f"--{key}time")[3:]) for key in ("start", "end"))
        too_wide = SchedulerError("sacct: error: Too wide of a date range in query")
        return too_wide if until - since > 2 * DAY else text

    slurm.answers["sacct"] = at_most_two_days
    assert len(document("history", "--since", "20d")["jobs"]) == 20


def test_a_piece_that_fails_is_an_error_and_no_gap(slurm, run, document):
    down = SchedulerError("sacct: error: Connection refused")
    slurm.answers["sacct"] = lambda text: down if len(slurm.ran("sacct")) == 4 else text
    assert "Connection refused" in run("history", "--since", "50d", exit_code=3).err
    assert len(document("history", "--since", "50d")["jobs"]) == 50


def test_the_cache_keeps_every_field(tmp_path):
    jobs = [
        ran(1, use={"gpus": (GpuUse("n1", 0, 0.5, GIB),)}, gpu_types=("a100",), name="é\udcff"),
        ran(2, JobState.TIMEOUT, busy=None, outcome=None, task=3, nodes=("a", "b")),
    ]
    for each in (jobs, jobs[:1], []):
        cache.store(tmp_path / "piece", each)
        assert cache.load(tmp_path / "piece") == each
