"""What jobs use and how they went, in My jobs, on a job's page and in Usage."""

import re
import time
from dataclasses import replace

from cluster_tui.schedulers.base import Options
from cluster_tui.schedulers.registry import SCHEDULERS
from tests.support.fake_slurm import FakeSlurm
from tests.support.pilot import DEMO, dashboard


async def my_jobs(user, text):
    await user.press("6")
    await user.settled()
    await user.filter(text)


async def test_one_call_serves_all_jobs_in_sight_and_only_while_they_are(moving):
    slurm = FakeSlurm()
    for number in ("5", "6"):
        slurm.add(number, state="RUNNING", submit=int(time.time()) - 10_000)
    source = replace(moving, run=slurm, scheduler=SCHEDULERS["slurm"].load(Options()), user="maya")

    async def some_polls():
        polls = len(slurm.ran("scontrol"))
        await user.wait_for(lambda: len(slurm.ran("scontrol")) >= polls + 5)

    async with dashboard(source=source) as user:
        await some_polls()
        assert slurm.ran("sstat") == []
        await user.press("6")
        await user.wait_for(lambda: len(re.findall(r"running .* 100%", user.text)) == 2)
        assert {argv[4] for argv in slurm.ran("sstat")} == {"--jobs=6,5"}
        await user.press("1")
        slurm.commands.clear()
        await some_polls()
        assert slurm.ran("sstat") == []


async def test_a_running_jobs_page_draws_its_node_and_gpu(no_pauses):
    async with dashboard(*DEMO) as user:
        await my_jobs(user, "48683")
        await user.press("enter")
        await user.wait_for("Over the last")
        assert "0% load, 31G of 80G" in user.line_with("GPU 0")
        assert "has been idle for" in user.text


async def test_from_a_sweep_to_its_failures_and_to_the_form():
    async with dashboard(*DEMO) as user:
        await my_jobs(user, "name:scan")
        await user.press("i")
        await user.wait_for("ValueError")
        assert "4 tasks" in user.line_with("out of memory (index 5, 10, 15, 20)")
        await user.press("escape", "f")
        assert sorted(map(int, re.findall(r"48150_(\d+) ", user.text))) == [5, 7, 10, 15, 20]
        await user.press("home", "A")
        await user.wait_for("The form asks for 4G of memory")
        texts = user.dashboard.view.form.texts
        assert (texts["memory"], texts["array"]) == ("4G", "5,7,10,15,20")


async def test_another_period_and_user():
    async with dashboard(*DEMO) as user:
        await user.press("6")
        await user.settled()
        await user.press("t", *"soon", "enter")
        await user.wait_for("neither a time ago")
        await user.press("escape", "6", "t", *"30d", "space", *"user:wei", "enter")
        await user.wait_for("jobs of wei since")
        assert {row.user for row in user.dashboard.view.viewport.sheet.rows} == {"wei"}
        assert "rerun" not in user.lines[-1]
        await user.press("escape")
        await user.wait_for("jobs in the last 7 days")


async def test_usage_over_a_period():
    async with dashboard(*DEMO) as user:
        await user.press("3", "t", *"30d", "enter")
        await user.wait_for("CORE-HOURS▼")
        await user.press("s")
        idle = [row.cores.idle for row in user.dashboard.view.viewport.sheet.rows]
        assert "IDLE▼" in user.text
        assert idle == sorted(idle, reverse=True)
        name = user.on
        await user.press("enter")
        await user.wait_for(f"jobs of {name} since")
        await user.press("escape", "escape")
        assert "CORES▼" in user.text


async def test_a_long_period_is_fetched_only_while_it_is_looked_at(moving):
    slurm = FakeSlurm()
    source = replace(moving, run=slurm, scheduler=SCHEDULERS["slurm"].load(Options()), user="maya")
    async with dashboard(source=source) as user:
        await user.press("3", "t", *"3000d", "enter")
        await user.wait_for("Asking accounting")
        await user.press("1")
        slurm.commands.clear()
        await user.wait_for(lambda: len(slurm.ran("scontrol")) >= 5)
        assert len(slurm.ran("sacct")) <= 1
