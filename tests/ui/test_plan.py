import asyncio

from cluster_tui.planning.plan import plans
from tests.support.paths import PROGRAM, SLURM
from tests.support.pilot import DEMO, dashboard
from tests.support.terminal import Terminal

GPUS = ("4", "tab", "2", "tab", *"8h", "tab", "tab", "tab", "4", "enter")


async def test_from_a_request_to_a_booking_and_its_cancellation(snapshot):
    async with dashboard(*DEMO, size=(80, 24)) as user:
        await user.press(*GPUS)
        await user.settled()
        assert user.text == snapshot
        before = user.line_with("Earliest")

        await user.press("enter")
        await user.wait_for("demo-reserve slot 'gpu[07-08]'")
        await user.press("y", "y")
        await user.wait_for("R1 on demo")
        await user.press("escape")
        await user.wait_for(lambda: user.line_with("Earliest") != before)

        await user.press("b")
        assert "R2" not in user.text
        await user.press("x")
        await user.wait_for("demo-release R1")
        await user.press("y")
        await user.wait_for("Cancelled")
        await user.press("escape")
        assert "None." in user.text
        await user.press("escape")
        await user.wait_for(lambda: user.line_with("Earliest") == before)


async def test_a_mistake_is_shown_at_its_field_and_cannot_be_booked():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        await user.press("4")
        await user.settled()
        await user.press("e", "down", "8", "enter")
        await user.wait_for("write 8h")
        assert user.line_with("!Walltime   8")
        await user.press("enter", "y")
        assert "Book this" not in user.text
        await user.press("e", *"[/]")
        await user.wait_for("'[/]' is not a duration")


async def test_an_alternative_fills_the_form():
    async with dashboard(*DEMO) as user:
        await user.press("4", "tab", *"99", "enter")
        await user.settled()
        assert "No slot. Too large" in user.text
        await user.press("enter")
        await user.wait_for("38 whole nodes for 1h")
        assert user.line_with("Nodes      38")


async def test_p_opens_it_for_the_node_or_its_partition():
    async with dashboard(*DEMO) as user:
        await user.press("down", "p")
        await user.settled()
        assert "cpu02 in batch" in user.line_with("Earliest")
        await user.press("escape", "end", "P")
        await user.settled()
        assert user.line_with("Partition  gpu")
        assert user.line_with("Only on    anywhere")


async def test_the_charts_pan_and_zoom():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        await user.press(*GPUS, "t")
        await user.settled()

        def slot():
            row = user.line_with(" gpu07 ")
            return row.find("■"), row.count("■")

        column, width = slot()
        assert "Walltime" not in user.text
        await user.press("Z")
        assert slot()[1] > width
        await user.press("z", "z")
        assert 0 < slot()[1] < width
        await user.press("home", "right")
        assert slot()[0] < column
        await user.press("home")
        assert slot() == (column, width)


async def test_typing_does_not_wait_for_the_planner(monkeypatch):
    loop, go_on = asyncio.get_running_loop(), asyncio.Event()

    def slow(calendars, request):
        asyncio.run_coroutine_threadsafe(go_on.wait(), loop).result()
        return plans(calendars, request)

    monkeypatch.setattr("cluster_tui.ui.plan.background.plans", slow)
    async with dashboard(*DEMO) as user:
        try:
            await user.press("4", "tab", *"12", "enter", "enter")
            assert "One moment" in user.text
        finally:
            go_on.set()
        await user.wait_for("Book this slot?")
        assert len(user.dashboard.view._proposal.slot.nodes) == 12


async def test_a_saved_cluster_shows_the_command_but_books_nothing():
    async with dashboard("--replay", SLURM / "22.05") as user:
        await user.press("4", "B")
        await user.wait_for("is a saved picture")
        assert "sbatch --parsable" in user.text
        assert "No guarantee" in user.text


async def test_a_pending_job_names_what_is_in_its_way():
    async with dashboard("--replay", SLURM / "22.05") as user:
        await user.press("2", "/", *"wants-4-a100", "enter", "enter")
        assert "of maya on gpu01" in user.line_with("In its way")
        await user.press("enter")
        assert "train-a100" in user.text


def test_keys_that_come_in_one_burst_reach_their_fields():
    with Terminal([PROGRAM, *DEMO]) as terminal:
        terminal.wait_for(" running")
        terminal.send("4\t3\t90m\t4\r\r")
        terminal.wait_for("Book this slot?")
        assert " 1h30m" in terminal.text
        terminal.send("n")
        terminal.wait_for("3 nodes with 4 cores each for 1h30m")
