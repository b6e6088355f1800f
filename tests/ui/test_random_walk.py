"""Thousands of keys through all views of a cluster that keeps changing."""

import asyncio
import random
from dataclasses import replace

import pytest

from cluster_tui.services.demo import demo_source
from cluster_tui.services.settings import Settings
from cluster_tui.ui.keyboard.table import TYPING, Scope
from tests.support.paths import DEMO_TIME
from tests.support.pilot import dashboard

pytestmark = pytest.mark.stress
STEPS = 1_000
SIZES = ((20, 5), (80, 24), (33, 11), (80, 24), (160, 45))
WORDS = ("1", "2h", "gpu", "(", "[b]", "1-4", "user:maya", "-3", "true", "é\u4e16", "9" * 30, "")


@pytest.mark.parametrize("seed", range(2))
async def test_nothing_is_raised(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # it saves scripts
    monkeypatch.setattr("textual.screen.UPDATE_PERIOD", 0.2)  # our own drawing is at every key
    rng, now = random.Random(seed), [DEMO_TIME]
    monkeypatch.setattr("cluster_tui.services.demo._clock", lambda *_: lambda: now[0])
    monkeypatch.setattr("cluster_tui.services.demo.time.time", lambda: now[0])
    sources = [
        replace(demo_source(Settings()), name=name, named=True, settings=Settings(0.3, 0.1))
        for name in ("east", "west")
    ]
    visited, pictures = set(), set()
    async with dashboard(sources=sources) as user:
        screen = user.app.main
        for step in range(STEPS):
            now[0] += 10
            if step % 100 == 0:
                await user.pilot.resize_terminal(*(size := rng.choice(SIZES)))
            if screen.scope in TYPING and rng.random() < 0.5:
                screen.focused.value = rng.choice(WORDS)
            keys = user.dashboard.live_keys(screen.scope)
            keys = [key for key in keys if key.action not in ("quit", "palette")]
            weights = [5 if key.scope in (screen.scope, Scope.JOB) else 1 for key in keys]
            await screen.perform(rng.choices(keys, weights)[0])
            await asyncio.sleep(0)
            visited.add(screen.scope)
            pictures.add(user.dashboard.feed.index.snapshot.taken_at)
            if step % 25 == 24:
                await user.pilot.pause()
                assert [strip.cell_length for strip in user.strips] == [size[0]] * size[1]
                assert all(line.isprintable() for line in user.lines)
    tabs = {Scope.NODES, Scope.JOBS, Scope.USAGE, Scope.PLAN, Scope.SUBMIT, Scope.MINE}
    assert visited >= tabs | {Scope.PAGE, Scope.FILTER, Scope.CLUSTERS}
    assert len(pictures) > 3
