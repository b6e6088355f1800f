"""A job that did not come from the form has its options in Extra when it is put there."""

from contextlib import asynccontextmanager

import pytest

from tests.support.pilot import DEMO, dashboard


@asynccontextmanager
async def on_the_sweep(size=(160, 45)):
    async with dashboard(*DEMO, size=size) as user:
        await user.press("6")
        await user.wait_for("long-test")
        await user.filter("scan")
        yield user


async def command_with(user, **texts):
    await user.press("E")
    await user.wait_for("Submitted with")
    view = user.dashboard.view
    view.fill(view.form.values | texts)
    await user.press("a", "a")
    await user.wait_for(lambda: view.composer.is_current)
    return view.composer.draft.commands[0].split()


@pytest.mark.parametrize(
    ("field", "text", "option"),
    [
        ("walltime", "8h", "--time=8:00:00"),
        ("walltime", "45", "--time=45"),
        ("partition", "debug", "--partition=debug"),
        ("memory", "6G", "--mem=6144M"),
        ("cores", "2", "--cpus-per-task=2"),
        ("name", "again", "--job-name=again"),
    ],
)
async def test_a_field_that_is_typed_replaces_the_option_that_the_job_had(field, text, option):
    async with on_the_sweep() as user:
        words = await command_with(user, **{field: text})
        flag = option.partition("=")[0]
        assert [word for word in words if word.startswith(f"{flag}=")] == [option]
        assert f"The fields replace {flag}=" in user.text
        assert "--nodes=1" in words


async def test_memory_replaces_memory_for_each_core_and_leaves_the_other_options():
    async with on_the_sweep() as user:
        words = await command_with(user, memory="6G", extra="--mem-per-cpu=1G --nice=5")
        assert {"--mem=6144M", "--nice=5"} <= set(words)
        assert "--mem-per-cpu=1G" not in words


async def test_options_that_agree_with_the_fields_stay():
    async with on_the_sweep() as user:
        fields = {"nodes": "2", "walltime": "1h", "extra": "--ntasks=8 --time=60"}
        assert "--ntasks=8" in await command_with(user, **fields)
        assert "The fields replace" not in user.text


async def test_the_question_before_a_rerun_offers_its_advice():
    async with on_the_sweep(size=(80, 24)) as user:
        assert user.lines[-1].startswith(" space tasks  i summary  o log  R rerun")
        await user.press("R")
        await user.wait_for("A puts that in the form")
        assert "A advice" in user.lines[-1]
        await user.press("A")
        await user.wait_for("The form asks for 4G of memory")
        assert user.dashboard.view.form.texts["memory"] == "4G"


async def test_a_cause_is_not_repeated_as_its_error_line():
    async with on_the_sweep() as user:
        await user.press("i")
        await user.wait_for("the matrix is singular")
        assert "out of memory" not in map(str.strip, user.lines)
