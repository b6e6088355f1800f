from dataclasses import replace

from cluster_tui.model.anonymous import Anonymizer
from cluster_tui.model.errors import SchedulerError
from tests.support.clusters import Scripted, job, node
from tests.support.pilot import dashboard


def three():
    """The first never answers, and the last is down."""
    stalled, well = (
        Scripted(),
        Scripted([node("w1", allocated=2), node("w2")], [job(on="w1", cores=2)]),
    )
    stalled.hold_back("partitions")
    down = Scripted(SchedulerError("no route"), SchedulerError("no route"))
    return [stalled.source("stalled"), well.source("well"), down.source("down")]


async def test_the_overview_shows_each_whatever_the_others_do():
    async with dashboard(sources=three(), size=(80, 24), wait=False) as user:
        await user.wait_for(
            lambda: "down: no route" in user.text and " 1 " in user.line_with("well")
        )
        assert "14/16" in user.line_with("well")
        assert "loading" in user.line_with("stalled")
        assert "no data" in user.line_with("down  ")
        await user.filter("w2")
        assert "8/8" in user.line_with("well")


async def test_one_key_switches_and_each_cluster_keeps_its_place():
    async with dashboard(sources=three(), wait=False) as user:
        await user.wait_for("14/16")
        await user.press("down", "enter", "right")
        assert ("well" in user.lines[0], user.on) == (True, "w2")
        await user.press("c")
        await user.wait_for("No nodes to show: no route")
        await user.press("2", "C")
        assert "job1" in user.text
        await user.press("1")
        assert user.on == "w2"
        await user.press("0", "up", "1")
        assert "stalled" in user.lines[0]
        await user.press("L")
        await user.wait_for("not reached over SSH")


async def test_an_anonymized_screen_keeps_its_stand_ins_and_knows_mine():
    cluster = Scripted([node("secret1")], [job("1", "maya", "secret1", name="thesis")])
    async with dashboard(source=replace(cluster.source("vault"), anonymizer=Anonymizer())) as user:
        await user.press("2", "m")
        before = user.line_with("host1")
        cluster.answers["jobs"] = [job("0", "tomas", "secret1"), *cluster.answers["jobs"]]
        cluster.answers["nodes"] = SchedulerError("secret1 is down")
        await user.wait_for("the query failed")
        assert user.line_with("running  ").split()[:3] == before.split()[:3]
        for keys in (["enter"], ["1"], ["enter"], ["3"], ["exclamation_mark"]):
            await user.press(*keys)
            assert not [
                word for word in ("secret", "maya", "tomas", "thesis", "vault") if word in user.text
            ]
