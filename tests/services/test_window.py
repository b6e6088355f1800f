"""Several windows of one user, and the commands that they run."""

import asyncio
import gc
import gzip
import os
import stat
from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import pytest

from cluster_tui.model.cluster_queries import CONFIGURATION, NODES, POLL
from cluster_tui.model.query import Parsed
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place
from cluster_tui.services.source import for_a_dashboard
from tests.support import stand_ins

KITS = {"slurm": stand_ins.SLURM, "pbs": stand_ins.OPENPBS, "gridengine": stand_ins.GRID_ENGINE}


@pytest.fixture
def window(tmp_path, monkeypatch):
    def open_one(scheduler="slurm", **settings):
        monkeypatch.setenv("PATH", stand_ins.install(tmp_path / scheduler, KITS[scheduler]))
        (source,) = open_sources(Configuration(), Place(scheduler), (), None)
        return Cluster(
            for_a_dashboard(replace(source, settings=replace(source.settings, **settings)))
        )

    return open_one


def folder():
    return Path(os.environ["XDG_RUNTIME_DIR"], f"cluster-tui-{os.getuid()}")


async def poll(cluster, parts=POLL, max_age=30):
    """How many commands it ran itself."""
    cluster.source.journal.entries.clear()
    for part in parts:
        attempt = await cluster.poll_now(part, max_age) if max_age is not None else None
        assert (attempt.error if attempt else await cluster.fetch(part)) is None
    return sum(not entry.shared for entry in cluster.source.journal.entries)


@pytest.mark.parametrize("scheduler", KITS)
async def test_a_second_window_asks_nothing_and_shows_the_true_age(window, scheduler):
    first, second = window(scheduler), window(scheduler)
    assert await poll(first) >= len(POLL)
    assert await poll(second) == 0
    for field in ("nodes", "jobs", "partitions", "reservations", "about"):
        assert getattr(first.snapshot, field) == getattr(second.snapshot, field)
    assert second.snapshot.taken_at <= first.snapshot.reading(CONFIGURATION).taken_at


async def test_windows_that_ask_at_once_take_turns(window):
    windows = [window() for _ in range(3)]
    assert sum(await asyncio.gather(*(poll(each, [NODES]) for each in windows))) == 1


async def test_a_reply_is_not_taken_twice_nor_too_old_nor_for_a_change(window):
    first, second, third = window(), window(), window()
    await poll(first, [NODES])
    assert [await poll(second, [NODES]) for _ in range(3)] == [0, 1, 1]
    assert await poll(third, [NODES], max_age=0) == 1
    assert await poll(first, [NODES], max_age=None) == 1


async def test_another_cluster_shares_nothing(window, monkeypatch):
    await poll(window())
    monkeypatch.setenv("SLURM_CONF", "/other/slurm.conf")
    assert await poll(window(), [NODES]) == 1
    assert await poll(window(share=False), [NODES]) == 1


async def test_the_files_are_private_hold_no_environments_and_go_with_the_window(window):
    await poll(first := window("pbs"))
    assert stat.S_IMODE(folder().stat().st_mode) == 0o700
    with ZipFile(next(folder().glob("*jobs.zip"))) as archive:
        listing = gzip.decompress(archive.read("qstat-f.txt"))
    assert b"Job_Name" in listing
    assert b"PBS_O_HOME" not in listing
    first.source.shared.close()
    assert list(folder().iterdir()) == []


@pytest.mark.parametrize("fault", ["open to others", "a link", "a file"])
async def test_a_folder_that_is_not_ours_alone_is_left_alone(window, tmp_path, fault):
    (elsewhere := tmp_path / "elsewhere").mkdir(mode=0o700)
    if fault == "a link":
        folder().symlink_to(elsewhere)
    elif fault == "a file":
        folder().touch()
    else:
        folder().mkdir()
        folder().chmod(0o755)
    first, second = window(), window()
    assert await poll(first) == await poll(second) == len(POLL)
    assert str(folder()) in second.source.shared.problem
    assert not list(tmp_path.parent.glob(f"{folder().parent.name}/*/*")) + list(elsewhere.iterdir())


async def test_lending_a_reply_leaves_no_records_to_the_cycle_collector(window):
    """The collector runs seldom, so each poll's jobs would pile up until it does."""
    cluster = window()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        await poll(cluster, [NODES])
        gc.collect()
        assert [each for each in gc.garbage if isinstance(each, Parsed)] == []
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


async def test_a_damaged_file_costs_one_question(window):
    await poll(window(), [NODES])
    (path,) = folder().glob("*.zip")
    whole = path.read_bytes()
    for damaged in (b"", whole[:-30], whole[:90] + b"!" + whole[91:]):
        path.write_bytes(damaged)
        assert await poll(window(), [NODES]) == 1
