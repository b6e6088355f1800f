"""The key that finds a GPU."""

import re

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.node import Gpus
from cluster_tui.render.cluster.summary import status_lines
from cluster_tui.render.grid.sections import header, sections
from cluster_tui.render.layout.line import plain
from cluster_tui.services.planner import Planner
from tests.support.clusters import Scripted, node, selection, snapshot
from tests.support.pilot import DEMO, dashboard


async def test_the_list_leads_to_the_form_the_planner_and_back():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        await user.press("*")
        await user.wait_for(" yes")
        assert user.line_with("gpu10").split()[:5] == ["gpu10", "8", "×", "h100", "80G"]
        assert "cpu01" not in user.text
        await user.filter("gpu:h100")
        assert user.on == "gpu10"
        await user.press("s")
        assert user.dashboard.view.form.texts["gpus"] == "h100:1"
        await user.press("escape", "escape", "p")
        assert user.dashboard.view.form.texts["gpus"] == "h100:1"
        await user.press("escape", "*")
        assert "cpu01" in user.text


async def test_it_says_so_if_none_is_free():
    async with dashboard(source=Scripted([node(gpus=(Gpus("t4", 1, 1),))]).source()) as user:
        await user.press("*", "$", "s", "p", "enter")
        assert "No GPU is free." in user.text


async def test_a_filter_is_seen_whole_in_80_columns():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        assert user.lines[1].endswith("7 Limits  / filter")
        await user.filter("user:demo")
        assert user.lines[1].endswith("/ user:demo")


async def test_limits_that_cannot_be_read_are_not_known(monkeypatch):
    async def refuse(cluster):
        raise SchedulerError("qconf failed")

    monkeypatch.setattr(Planner, "open", refuse)
    async with dashboard(*DEMO) as user:
        await user.press("*")
        await user.wait_for("Your accounts and limits could not be read: qconf failed.")
        assert user.line_with("gpu10").endswith("not known")
        await user.press("7")
        await user.wait_for("The limits could not be read: qconf failed.")


def test_slices_are_not_counted_as_gpus_in_status_or_in_a_header():
    gpus = Gpus("a100", 2, 1), Gpus("1g.10gb", 7, 3)
    shown = selection(snapshot([node(gpus=gpus)]))
    status = "\n".join(map(plain, status_lines(shown, "Slurm", 120)))
    assert re.search(r"GPUs .* 1 of 2 allocated, 1 free\n MIG .* 3 of 7 allocated, 4 free", status)
    assert " 1/2, 4/7 MIG " in status
    section = sections(shown, shown.nodes)[0]
    words = plain(header(section, shown.snapshot, 160, short=False))
    assert "1 of 2 GPUs, 4 of 7 MIG free" in words
