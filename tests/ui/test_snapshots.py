"""Whole screens, as text. After a wanted change: make test ARGS=--snapshot-update."""

import pytest

from tests.support.paths import SLURM
from tests.support.pilot import DEMO, dashboard

SAVED = ("--replay", SLURM / "26.05")
TOURS = {
    "demo": (
        DEMO,
        {"nodes": "", "owners": "o", "bars": "o z", "map": "z", "usage": "3", "jobs": "2"},
    ),
    "testbed": (
        SAVED,
        {
            "nodes": "down",
            "node": "enter",
            "jobs": "2 pagedown",
            "job": "/ r e s e r v enter enter",
            "filter": "1",
            "help": "question_mark",
        },
    ),
}


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
@pytest.mark.parametrize("tour", TOURS)
async def test_screens(tour, size, snapshot):
    argv, stops = TOURS[tour]
    async with dashboard(*argv, size=size) as user:
        for name, keys in stops.items():
            await user.press(*keys.split())
            assert user.text == snapshot(name=name)


async def test_without_colour_the_cursor_and_matches_still_show(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with dashboard(*SAVED, "cpu02", "-p", "batch") as user:
        segments = [segment for strip in user.strips for segment in strip]
        assert all(
            len(set(s.style.color.triplet)) == 1 for s in segments if s.style and s.style.color
        )
        assert [s.text.strip() for s in segments if s.text.strip() and s.style.reverse] == [
            "1 Nodes",
            "old-7",
        ]
        assert ">cpu02" in user.text


async def test_a_light_terminal_gets_dark_text(monkeypatch):
    monkeypatch.setenv("COLORFGBG", "0;15")
    async with dashboard(*DEMO) as user:
        for text, style, _ in user.strips[3]:
            if text.strip():
                assert sum(style.color.triplet) + 200 < sum(style.bgcolor.triplet)
