"""Every key in the table, pressed on the saved testbed."""

import pytest
from textual import events

from cluster_tui.ui.keyboard.keymap import Keymap
from cluster_tui.ui.keyboard.table import KEYS, Scope
from cluster_tui.ui.terminal.widgets import SheetView
from tests.support.paths import SLURM
from tests.support.pilot import DEMO, dashboard

SAVED = ("--replay", SLURM / "22.05")
SMALL = (80, 24)
# Keys that lead to where each key has something to do.
PREPARATION = {
    Scope.NODES: ["/", "m", "a", "enter"],
    Scope.JOBS: ["2", "/", *"swe|hel", "enter"],
    Scope.USAGE: ["3"],
    Scope.PAGE: ["down", "enter"],
    Scope.FILTER: ["/", "m"],
}


def test_no_key_has_two_meanings_at_once():
    for scope in set(Scope) - {Scope.EVERYWHERE, Scope.MOVING}:
        names = [name for key in Keymap().active(scope) for name in key.keys.split()]
        assert len(names) == len(set(names))


@pytest.mark.parametrize("scope", PREPARATION)
async def test_each_key_of_a_view_changes_the_screen(scope):
    for name in [name for key in KEYS if key.scope is scope for name in key.keys.split()]:
        async with dashboard(*SAVED, size=SMALL) as user:
            await user.press(*PREPARATION[scope])
            before = user.text
            await user.press(name)
            assert user.text != before, name


@pytest.mark.parametrize(
    "keys", [("down", "up", "right", "left", "end", "home"), ("j", "k", "l", "h", "G", "g")]
)
async def test_moving_in_the_grid(keys):
    async with dashboard(*DEMO, size=SMALL) as user:
        visited = []
        for key in keys:
            await user.press(key)
            visited.append(user.on)
            assert user.lines[-3].startswith(f" {user.on} ·")
            assert any(user.on in line for line in user.lines[3:-3])
        assert visited == ["cpu02", "cpu01", "cpu15", "cpu01", "gpu13", "cpu01"]


async def test_paging_keeps_the_header_in_sight():
    async with dashboard(*DEMO, size=SMALL) as user:
        await user.press("pagedown")
        assert user.on.startswith("mpi")
        assert "batch (default) · 64 cores" in user.lines[2]
        await user.press("pageup")
        assert user.on == "cpu01"


async def test_from_a_node_to_its_job_to_its_other_node_and_back():
    async with dashboard(*SAVED) as user:
        await user.press("down", "enter")
        assert "Node cpu01" in user.text
        await user.press("down", "enter")
        assert "Name          uneven-mpi" in user.text
        await user.press("down", "enter")
        assert "Node cpu02" in user.text
        await user.press("escape", "escape", "escape")
        assert user.on == "cpu01"
        assert "cores free" in user.text


async def test_zoom_and_owners():
    async with dashboard(*SAVED) as user:
        await user.press("down", "o")
        assert "mmmmmmmmmmiiiiii" in user.line_with("cpu01")
        assert "m maya" in user.lines[-2]
        await user.press("o", "z")
        assert "cpu01 ■■■■■■■■  0" in user.text
        await user.press("z")
        assert "cpu01 ◆▅▇▇DX" in user.text
        await user.press("Z", "Z")
        assert "______OOOOOOOOOO" in user.line_with("cpu01")
        assert user.on == "cpu01"


async def test_arrays_fold_and_unfold():
    async with dashboard(*SAVED, "--filter", "sweep") as user:
        await user.press("2")
        assert "3 running, 17 pending" in user.line_with("23 ▸")
        for unfold, fold in (("space", "space"), ("right", "left"), ("enter", "h")):
            await user.press(unfold, "down")
            assert user.on == "23_1"
            assert "17× throttled" in user.line_with("23_[4-20%3]")
            await user.press(fold)
            assert user.on == "23"
            assert "23_1" not in user.text


async def test_sorting_by_key_and_by_mouse():
    async with dashboard(*SAVED) as user:
        await user.press("2", "s")
        assert (user.on, "ID▲" in user.text) == ("1", True)
        await user.press("S")
        assert user.on.startswith("56_")
        header = user.line_with("CORES")
        await user.pilot.click(SheetView, offset=(header.index("CORES"), 0))
        await user.wait_for("CORES▼")
        assert user.on == "11"


@pytest.mark.parametrize("keys", [["u"], ["3", "right"]])
async def test_who_fills_this_partition(keys):
    async with dashboard(*SAVED, size=SMALL) as user:
        await user.press(*keys)
        assert user.line_with("maya").split()[:3] == ["maya", "49", "19%"]
        await user.press("enter")
        assert "user:^maya$ partition:^batch$" in user.lines[1]
        assert "uneven" in user.text
        assert "train" not in user.text
        await user.press("escape")
        assert ("SHARE" in user.text, "/ filter" in user.lines[1]) == (True, True)
        await user.press("escape")
        assert ("cpu01" in user.text) == (keys == ["u"])


async def test_usage_groupings():
    async with dashboard(*SAVED) as user:
        await user.press("3", "b")
        assert user.on == "astro"
        await user.press("b", "down")
        assert user.on == "gpu"
        await user.press("enter")
        assert user.line_with("maya").split()[1] == "9"
        await user.press("left", "left", "left")
        assert user.line_with("maya").split()[1] == "58"


async def test_mine_holds_in_every_view_until_escape():
    async with dashboard(*DEMO) as user:
        await user.press("m")
        assert "only demo's jobs" in user.text
        for view in "23":
            await user.press(view)
            assert "maya" not in user.text
        await user.press("escape")
        assert "maya" in user.text
        await user.press("1")
        assert ">" not in user.text


async def test_help_lists_every_key_and_notices_are_one_key_away():
    async with dashboard(*DEMO, size=(80, 190)) as user:
        await user.press("question_mark")
        assert [key.help for key in KEYS if key.help not in user.text] == []
    async with dashboard(*SAVED) as user:
        await user.press("exclamation_mark")
        assert "Last good reply" in user.text
        await user.press("r")
        await user.wait_for("nothing to refresh")


@pytest.mark.parametrize("key", ["q", "ctrl+c"])
async def test_quitting(key):
    async with dashboard(*DEMO) as user:
        await user.pilot.press(key)
        assert user.app.return_code == 0


async def test_the_palette_runs_a_key():
    async with dashboard(*DEMO) as user:
        await user.press("ctrl+p", *"the queue")
        await user.wait_for(lambda: "Key: 2" in user.text and "Key: 1" not in user.text)
        await user.press("enter")
        await user.wait_for("WHERE OR WHY")


async def test_the_mouse():
    async with dashboard(*DEMO, size=SMALL) as user:
        await user.pilot.click(SheetView, offset=(50, 2))
        await user.wait_for(" cpu16 ·")
        sheet = user.app.screen.query_one(SheetView)
        sheet.post_message(events.MouseScrollDown(sheet, 5, 5, 0, 1, 0, False, False, False))
        await user.wait_for(lambda: "cpu01" not in user.text)
        await user.pilot.double_click(SheetView, offset=(5, 3))
        await user.wait_for("Node cpu")
        await user.pilot.click("#tabs", offset=(23, 0))
        await user.wait_for("SHARE")


async def test_a_letter_with_alt_is_not_that_letter():
    async with dashboard(*DEMO, size=SMALL) as user:
        user.app.post_message(events.Key("alt+2", "2"))
        await user.press("plus")
        assert user.dashboard.view.scope is Scope.NODES
        assert user.dashboard.view.options.zoom == "map"
