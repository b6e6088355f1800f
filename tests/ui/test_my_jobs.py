"""My jobs has the table, the filter and the page of the queue, and asks only while it is open."""

import asyncio
from dataclasses import replace

import pytest

from cluster_tui.model.errors import SchedulerError
from cluster_tui.schedulers.base import Options
from cluster_tui.schedulers.registry import SCHEDULERS
from tests.support.fake_slurm import FakeSlurm
from tests.support.pilot import DEMO, dashboard


def states(user):
    return {row.state for row in user.dashboard.view.viewport.sheet.rows}


async def test_the_filter_is_that_of_the_queue_with_a_text_of_its_own():
    async with dashboard(*DEMO) as user:
        await user.filter("free:gpus")
        await user.press("6")
        await user.settled()
        assert {"failed", "completed", "pending"} <= states(user)
        await user.filter("state:failed")
        assert states(user) == {"failed"}
        await user.press("escape")
        await user.filter("partition:debug !state:completed")
        assert states(user) == {"running", "pending"}
        assert {row.partition for row in user.dashboard.view.viewport.sheet.rows} == {"debug"}
        assert "matching" not in user.lines[0]
        await user.press("m", "1")
        assert "matching" in user.lines[0]
        assert "free:gpus" in user.lines[1]
        assert "only demo" not in user.text


@pytest.mark.parametrize(
    ("state", "facts"),
    [("pending", ["Why it waits", "Expected"]), ("failed", ["Exit code", "at its peak"])],
)
async def test_enter_opens_the_jobs_page(state, facts):
    async with dashboard(*DEMO) as user:
        await user.press("6")
        await user.settled()
        await user.filter(f"state:{state}")
        job = user.on
        await user.press("enter")
        assert [words for words in (f"Job {job}", *facts) if words not in user.text] == []


async def test_it_recovers_by_itself_if_the_jobs_could_not_be_reached_at_first(moving, monkeypatch):
    async def unreachable(asker):
        raise SchedulerError("no route")

    async with dashboard(source=moving) as user:
        with monkeypatch.context() as patch:
            patch.setattr(moving.scheduler, "tracker", unreachable)
            await user.press("6")
            await user.wait_for("no route")
        await user.wait_for("long-test")


@pytest.fixture
def slow_sacct(moving, clock):
    """A Slurm with one running job, whose sacct answers only while the gate is open."""
    slurm, gate = FakeSlurm(), asyncio.Event()
    slurm.add("5", state="RUNNING")

    async def run(command):
        if command.argv[0] == "sacct":
            await gate.wait()
        return await slurm(command)

    adapter = SCHEDULERS["slurm"].load(Options())
    return slurm, gate, replace(moving, run=run, scheduler=adapter, user="maya", clock=clock)


async def test_the_queue_stays_current_while_accounting_is_asked_again(slow_sacct, clock):
    slurm, gate, source = slow_sacct
    gate.set()
    async with dashboard(source=source) as user:
        await user.press("6")
        await user.wait_for(lambda: "running" in "".join(user.lines[2:]))
        gate.clear()
        clock.ahead += 3_600
        await user.press("1", "6")
        slurm.tasks["5"].end("FAILED", 3)
        await user.wait_for(lambda: "failed " in "".join(user.lines[2:6]))


async def test_closing_a_page_does_not_ask_accounting_again(slow_sacct):
    slurm, gate, source = slow_sacct
    gate.set()
    async with dashboard(source=source) as user:
        await user.press("6")
        await user.settled()
        for _ in range(3):
            await user.press("question_mark", "escape")
            polls = len(slurm.ran("squeue"))
            await user.wait_for(lambda polls=polls: len(slurm.ran("squeue")) > polls + 2)
        assert len(slurm.ran("sacct")) == 1
        await user.press("1", "6")
        await user.wait_for(lambda: len(slurm.ran("sacct")) == 2)


async def test_the_users_jobs_are_asked_for_only_while_they_are_shown(moving):
    slurm, asked = FakeSlurm(), []

    async def run(command):
        is_own = any(word.startswith("--user=") for word in command.argv)
        asked.append(f"own {command.argv[0]}" if is_own else command.saved_as)
        return await slurm(command)

    async def some_polls():
        polls = asked.count("scontrol-node.txt")
        await user.wait_for(lambda: asked.count("scontrol-node.txt") >= polls + 3)

    source = replace(moving, run=run, scheduler=SCHEDULERS["slurm"].load(Options()), user="maya")
    async with dashboard(source=source) as user:
        await some_polls()
        assert not {"own squeue", "own sacct"} & set(asked)
        await user.press("6")
        await user.wait_for(lambda: asked.count("own squeue") >= 3)
        assert asked.count("own sacct") == 1
        await user.press("1")
        await some_polls()
        asked.clear()
        await some_polls()
        assert not {"own squeue", "own sacct"} & set(asked)


async def test_a_filter_does_not_take_the_columns_for_cpu_and_memory_away():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        await user.press("6")
        await user.wait_for(" CPU  MEM")
        await user.filter("state:pending")
        assert "long-test" in user.text
        assert " CPU  MEM" in user.text
