"""The dashboard while polls arrive, stall and fail."""

import time
from dataclasses import replace

from cluster_tui.cli.dashboard import Launch
from cluster_tui.cli.flags.parsing import parse_arguments
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.anonymous import Anonymizer
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import Causes
from cluster_tui.ui.feeds.feed import Feed
from tests.support.clusters import Scripted, job, node
from tests.support.paths import DEMO_TIME, SLURM
from tests.support.pilot import DEMO, dashboard


async def test_the_screen_comes_first_then_the_grid_then_the_jobs():
    cluster = Scripted([node(allocated=2)], [job(on="n1", cores=2)])
    nodes, jobs = cluster.hold_back("nodes"), cluster.hold_back("jobs")
    async with dashboard(source=cluster.source(), wait=False) as user:
        await user.wait_for("Waiting for the list of nodes")
        nodes.set()
        await user.wait_for("......__")
        await user.press("2")
        assert "Waiting for the list of jobs" in user.text
        jobs.set()
        await user.wait_for("job1")


async def test_a_failure_leaves_the_picture_with_its_age_and_cause():
    cluster = Scripted([node()])
    async with dashboard(source=cluster.source()) as user:
        cluster.answers["nodes"] = SchedulerError("[b]down[/]")
        await user.wait_for("nodes: [b]down[/]")
        assert "........" in user.text
        now = user.dashboard.feed.cluster.now()
        user.dashboard.feed.cluster.now = lambda: now + 150
        await user.wait_for("stale: 2m old")
        cluster.answers["nodes"] = [node(allocated=1)]
        await user.wait_for("......._")
        assert "stale" not in user.text
        assert "down" not in user.text


async def test_a_first_failure_says_so():
    cluster = Scripted(SchedulerError("controller down"), SchedulerError("controller down"))
    async with dashboard(source=cluster.source()) as user:
        assert "No nodes to show: controller down." in user.text
        assert "no data" in user.lines[0]


async def test_cursor_scroll_and_filter_survive_a_refresh():
    def jobs(numbers):
        return [job(str(number), on="n1") for number in numbers]

    cluster = Scripted([node()], jobs(range(100, 200)))
    async with dashboard(source=cluster.source(), size=(80, 24)) as user:
        await user.press("2", "/", *"job", "enter", "pagedown", "pagedown", "down", "down")
        chosen, before = user.on, user.lines[1:]
        cluster.answers["jobs"] = jobs(range(50, 200))
        await user.wait_for("50 of your jobs have started")
        user.app.main.messages.clear()
        await user.wait_for(lambda: "started" not in user.text)
        assert user.on == chosen
        assert [line[:78].strip() for line in user.lines[1:]] == [
            line[:78].strip() for line in before
        ]
        cluster.answers["jobs"] = jobs(n for n in range(50, 200) if str(n) != chosen)
        await user.wait_for("149 running")
        assert user.on == str(int(chosen) + 1)


async def test_a_job_that_vanishes_is_not_called_completed():
    cluster = Scripted([node()], [job(on="n1")])
    async with dashboard(source=cluster.source()) as user:
        await user.press("2", "enter")
        cluster.answers["jobs"] = []
        await user.wait_for("Job 1 has left the queue; how it ended is not known")


async def test_r_polls_at_once_but_not_within_the_minimum_interval():
    cluster = Scripted([node()])
    async with dashboard(source=cluster.source(interval=900)) as user:
        cluster.answers["nodes"] = [node("fresh")]
        await user.press("r")
        await user.wait_for("fresh")
    cluster = Scripted([node()])
    async with dashboard(source=cluster.source(interval=900, min_interval=600)) as user:
        await user.press(*"rrr231")
        await user.wait_for("to spare the scheduler")
        assert cluster.calls["nodes"] == cluster.calls["jobs"] == 1


async def test_without_a_scheduler_the_demo_opens_and_says_so(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    async with dashboard(size=(80, 24)) as user:
        assert "simulated demo: no scheduler found (scontrol is not on the PATH" in user.text
        assert "DEMO" in user.lines[0]
        assert "cpu01" in user.text


async def test_awkward_names_are_harmless_text_everywhere():
    async with dashboard("--replay", SLURM / "22.05", size=(200, 60)) as user:
        await user.filter("fat01")
        for keys in (["1", "enter"], ["2"]):
            await user.press(*keys)
            for name in (
                "[bold]loud[/bold] [/oops]",
                "\ufffd[31mred\ufffd[0m",
                "two\ufffdJobId=999",
            ):
                assert name in user.text
            assert all(line.isprintable() for line in user.lines)
            assert {strip.cell_length for strip in user.strips} == {200}
        await user.press("escape", "/", *"oops", "enter", "enter")
        assert "Name          [bold]loud[/bold] [/oops]" in user.text


async def test_a_poll_leaves_the_cursor_alone_under_only_mine():
    cluster = Scripted([node("n1"), node("n2")], [job(on="n1")])
    async with dashboard(source=cluster.source()) as user:
        await user.press("m", "right")
        cluster.answers["jobs"] = [job(on="n1"), job("2", on="n1")]
        await user.wait_for("2 running")
        assert user.on == "n2"


async def test_the_cursor_follows_an_array_as_its_records_change():
    def queue(*ids):
        return [job("5"), *(job(id, array_id="9") for id in ids), job("12")]

    cluster = Scripted([node()], queue("9_[1-9]"))
    async with dashboard(source=cluster.source()) as user:
        await user.press("2", "down")
        for ids, expected in ((["9_[2-9]"], "9_[2-9]"), (["9_2", "9_3"], "9"), (["9_3"], "9_3")):
            cluster.answers["jobs"] = [job("1"), *queue(*ids)]
            await user.wait_for(lambda expected=expected: user.on == expected)


async def test_a_failure_of_something_else_does_not_make_the_nodes_stale():
    cluster = Scripted([node()])
    cluster.answers["reservations"] = SchedulerError("odd")
    async with dashboard(source=cluster.source()) as user:
        assert "reservations: odd" in user.text
        assert "updated" in user.lines[0]


async def test_a_job_that_ends_between_two_queries():
    cluster = Scripted([node(allocated=4)], [job(on="n1", cores=2)])
    async with dashboard(source=cluster.source()) as user:
        await user.press("o")
        assert "....mm??" in user.line_with("n1 ")
        assert "job not listed" in user.text
        cluster.answers["nodes"] = [node(allocated=2)]
        await user.wait_for("......mm")


async def test_a_forgotten_window_is_woken_by_any_key(monkeypatch):
    cluster = Scripted([node()])
    async with dashboard(source=cluster.source(interval=30)) as user:
        poller, an_hour_ago = user.dashboard.feed.cluster, time.monotonic() - 3_600
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: an_hour_ago)
            poller.touch()
        assert poller.seconds_to_next_poll() > 300
        await user.press("f5")
        assert poller.seconds_to_next_poll() <= 33


async def test_why_a_job_waits_is_asked_once_an_interval():
    cluster = Scripted([node()], [job()])
    cluster.answers["causes"] = Causes(("[b]no room",), not_before=int(time.time()) + 9000)
    async with dashboard(source=cluster.source(interval=3600)) as user:
        await user.press("2", "enter", "escape", "enter")
        await user.wait_for("Reasons given [b]no room")
        assert "Not before" in user.line_with("Expected")
        assert cluster.calls["causes"] == 1
        cluster.answers["causes"] = SchedulerError("qmaster is down")
        await user.press("r")
        await user.wait_for("Reasons given not known: qmaster is down")


async def test_no_causes_are_shown_beside_made_up_names():
    cluster = Scripted([node()], [job()])
    cluster.answers["causes"] = Causes(("/home/maya is full",))
    async with dashboard(source=replace(cluster.source(), anonymizer=Anonymizer())) as user:
        await user.press("2", "enter")
        polls = cluster.calls["jobs"]
        await user.wait_for(lambda: cluster.calls["jobs"] > polls + 2)
        assert "Why it waits" in user.text
        assert cluster.calls["causes"] == 0


async def test_jobs_that_came_before_the_screen_are_drawn_at_the_present_time():
    arguments = parse_arguments([str(word) for word in DEMO])[1]
    feed = Feed(chosen_sources(arguments)[0])
    feed.note_on_screen()
    await feed.publish(await feed.cluster.collect(POLL, POLL))
    board = Launch.of(arguments).app([feed]).main.dashboard
    board.update()
    assert board.scene.now == DEMO_TIME
