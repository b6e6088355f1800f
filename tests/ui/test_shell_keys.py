"""The key for a shell, wherever it is offered."""

import time

from cluster_tui.model.units import MINUTE
from tests.support.clusters import Scripted, job, node
from tests.support.pilot import DEMO, dashboard, fill


def command(user):
    return " ".join(user.text.partition(" Runs ")[2].split())


async def test_a_free_gpu_gives_its_type_and_the_demo_runs_nothing():
    async with dashboard(*DEMO) as user:
        await user.press("*")
        chosen = user.dashboard.scene.selection.snapshot.node_by_name[user.on]
        await user.press("$")
        await user.wait_for("Start this shell?")
        assert f"--nodelist={chosen.name} --gres=gpu:{chosen.gpus[0].type}:1" in command(user)
        await user.press("K")
        await user.wait_for("Start this kept shell?")
        await user.press("y")
        await user.wait_for("The demo runs")


async def test_a_slot_and_a_script_give_their_size(tmp_path):
    (script := tmp_path / "job.sh").write_text("#!/bin/sh\n#SBATCH -c 3 -t 20\ntrue\n")
    async with dashboard(*DEMO) as user:
        await user.press("4", "tab", "1", "tab", *"2h", "enter")
        await user.settled()
        await user.press("$")
        await user.wait_for("Start this shell?")
        assert "--time=2:00:00" in command(user)
        await fill(user, command=str(script))
        await user.press("$")
        await user.wait_for("Start this shell?")
        assert "--cpus-per-task=3 --time=0:20:00" in command(user)


async def test_only_a_running_job_is_entered():
    async with dashboard(*DEMO) as user:
        await user.press("6")
        await user.settled()
        assert "$ shell" in user.lines[-1]
        running = user.on
        await user.press("$")
        await user.wait_for(f"--jobid={running}")
        await user.press("escape")
        await user.filter("state:failed")
        assert "$ shell" not in user.lines[-1]


async def test_read_only_removes_the_key():
    async with dashboard(*DEMO, "--read-only") as user:
        await user.press("$")
        assert "shell" not in user.text


async def test_a_kept_shell_warns_before_its_end():
    start = int(time.time()) - 55 * MINUTE
    kept = job("7", on="n1", name="kept-shell", start=start, time_limit=60 * MINUTE)
    source = Scripted([node(allocated=1)], [kept]).source()
    async with dashboard(source=source) as user:
        await user.wait_for("Your shell 7 ends in 4m")
