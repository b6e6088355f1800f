"""The key that finds a GPU."""

from cluster_tui.model.node import Gpus
from tests.support.clusters import Scripted, node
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
