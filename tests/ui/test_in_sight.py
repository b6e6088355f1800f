"""A key reaches the jobs and tasks that the list shows, and marks are always counted."""

from contextlib import asynccontextmanager

import pytest

from tests.support.pilot import dashboard, submit


@pytest.fixture
def with_an_array(moving, clock):
    """Its first task runs, and the other two wait for that node."""

    def has_started(user, job):
        jobs = user.dashboard.feed.cluster.snapshot.job_by_id
        if not (started := f"{job}_1" in jobs):
            clock.ahead += 5
        return started

    @asynccontextmanager
    async def opened():
        async with dashboard(source=moving, size=(80, 24)) as user:
            fields = {"name": "sweep2", "hosts": "dbg05", "cores": "16", "walltime": "30m"}
            job = await submit(user, command="sleep 1700", array="1-3", **fields)
            await user.wait_for(lambda: has_started(user, job))
            await user.press("2")
            user.app.main.messages.clear()
            yield user, job

    return opened


async def asked(user):
    await user.press("x")
    await user.wait_for("Cancel this?")
    command = user.line_with("demo-cancel").partition("demo-cancel ")[2]
    await user.press("escape")
    return command


@pytest.mark.parametrize(
    ("state", "ids"), [("", "{0}"), ("state:pending", "{0}_2 {0}_3"), ("state:running", "{0}_1")]
)
async def test_cancelling_a_filtered_array_spares_the_hidden_tasks(with_an_array, state, ids):
    async with with_an_array() as (user, job):
        await user.filter(f"name:sweep2 {state}")
        assert await asked(user) == ids.format(job)


async def test_a_row_that_stands_for_some_tasks_reaches_only_those(with_an_array):
    async with with_an_array() as (user, job):
        await user.press("6")
        await user.wait_for(f"{job} ▸")
        await user.press("slash", *"sweep2 pend", "enter")
        assert "2 pending" in user.line_with(f"{job} ▸")
        assert await asked(user) == f"{job}_2 {job}_3"


async def test_a_hidden_mark_is_counted_and_does_not_take_the_key(with_an_array):
    async with with_an_array() as (user, job):
        await user.filter("name:long-test")
        marked = user.on
        await user.press("v")
        assert user.line_with("1 marked") == " 1 marked  esc unmarks"
        await user.press("slash", "ctrl+u", *"name:sweep2", "enter")
        assert "keys leave out 1" in user.line_with("1 marked")
        assert await asked(user) == job
        await user.press("slash", "ctrl+u", "enter")
        assert await asked(user) == marked
