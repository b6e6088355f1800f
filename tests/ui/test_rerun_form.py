"""A job that did not come from the form has its options in Extra when it is put there."""

from contextlib import asynccontextmanager

import pytest

from tests.support.pilot import DEMO, dashboard, fill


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


async def test_only_what_is_replaced_is_named_however_it_was_spelt():
    async with on_the_sweep() as user:
        extra = "-t 60 -p debug -e old.err"
        words = await command_with(user, walltime="20m", error="new.err", extra=extra)
        assert "The fields replace --time=60 --error=old.err in Extra." in user.text
        assert {"--partition=debug", "--error=new.err"} <= set(words)
        assert "--error=old.err" not in words


async def test_a_field_that_is_unclear_and_would_be_ignored_is_a_problem():
    async with on_the_sweep() as user:
        await command_with(user, cores="4", extra="-n 8 -c 2")
        assert "can mean two things" in user.dashboard.view.composer.draft.problems["cores"]


async def test_ranks_beside_a_total_are_a_problem_until_the_nodes_are_given():
    async with on_the_sweep() as user:
        fields = {"tasks": "1", "walltime": "25m", "extra": "-t 10 -n 2"}
        await command_with(user, **fields)
        assert "give the nodes too" in user.dashboard.view.composer.draft.problems["tasks"]
    async with on_the_sweep() as user:
        words = await command_with(user, nodes="3", **fields)
        assert {"--nodes=3", "--ntasks-per-node=1", "--time=0:25:00"} <= set(words)
        assert not {"--time=10", "--ntasks=2"} & set(words)


async def test_memory_for_each_core_can_be_typed_as_it_is_shown():
    async with on_the_sweep() as user:
        words = await command_with(user, memory="300M a core", extra="--mem-per-cpu=200M")
        assert [word for word in words if word.startswith("--mem")] == ["--mem-per-cpu=300M"]


async def test_a_sent_rerun_leaves_no_fields_and_one_that_overrides_a_script_is_named(tmp_path):
    (script := tmp_path / "train.sh").write_text("#!/bin/bash\n#SBATCH -t 3:00:00\nsleep 9\n")
    async with on_the_sweep() as user:
        await user.press("A")
        await user.wait_for("Submitted with")
        await user.press("enter")
        await user.wait_for("Submit this job?")
        await user.press("y")
        await user.wait_for("Submitted     job")
        await user.press("5")
        assert user.dashboard.view.form.values == {}
        await fill(user, script=str(script), walltime="2m")
        await user.wait_for("The form overrides the script: walltime 2m for its 3h.")


async def test_the_form_says_when_it_has_a_copy_of_the_script_or_the_fields_of_a_rerun():
    async with on_the_sweep() as user:
        await user.press("E")
        await user.wait_for("Submitted with")
        assert "Run names a copy of it" in user.text
        assert "its last rerun" not in user.text
        await user.press("enter")
        await user.wait_for("Submit this job?")
        await user.press("y")
        await user.wait_for("Submitted     job")
        rerun = user.dashboard.view.job_id()
        await user.press("6")
        await user.filter("48150")
        await user.press("E")
        await user.wait_for(f"These are the fields of its last rerun, {rerun}.")


async def test_options_that_agree_with_the_fields_stay():
    async with on_the_sweep() as user:
        fields = {"nodes": "2", "extra": "--ntasks=8"}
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


async def test_the_advice_is_not_offered_once_the_rerun_is_sent():
    async with on_the_sweep() as user:
        await user.press("R")
        await user.wait_for("A puts that in the form")
        await user.press("y")
        await user.wait_for("Submitted")
        assert "A puts" not in user.text


async def test_a_cause_is_not_repeated_as_its_error_line():
    async with on_the_sweep() as user:
        await user.press("i")
        await user.wait_for("the matrix is singular")
        assert "out of memory" not in map(str.strip, user.lines)
