import asyncio
from dataclasses import replace

import pytest

from cluster_tui.render.logs.sheet import LogLines
from cluster_tui.schedulers.base import Options
from cluster_tui.schedulers.registry import SCHEDULERS
from tests.support.fake_slurm import FakeSlurm
from tests.support.paths import FIXTURES, PROGRAM
from tests.support.pilot import DEMO, dashboard, fill, submit
from tests.support.terminal import Terminal

SMALL = (80, 24)


def own_jobs(user, name):
    return [job for job in user.dashboard.feed.cluster.snapshot.jobs if job.name == name]


async def test_two_gpus_for_four_hours_take_nine_keys(snapshot):
    async with dashboard(*DEMO, size=SMALL) as user:
        await user.press("5", "tab", *"./train", "tab", "4", "h", "tab", "2")
        await user.wait_for("gpu:2")
        await user.settled()
        assert user.text == snapshot
        await user.press("enter")
        await user.wait_for("Submit this job?")
        await user.press("y", "y", "enter")
        await user.wait_for(lambda: own_jobs(user, "train"))
        (job,) = own_jobs(user, "train")
        assert (job.gpus, job.time_limit, job.partition) == (2, 4 * 3_600, "gpu")
        assert job.state == "running"


async def test_mistakes_show_at_their_fields_and_block_the_review():
    async with dashboard(*DEMO, size=SMALL) as user:
        await user.press("5", "tab", "tab", *"4x", "tab", "9")
        await user.wait_for("with 9 GPUs")
        assert "duration" in user.lines[user.lines.index(user.line_with("!Walltime   4x")) + 1]
        assert "!Run" not in user.text
        await user.press("enter")
        await user.wait_for("give a command")
        await user.press(*"[/]")
        await user.wait_for("Run        [/]")


async def test_fields_and_choices_are_the_clusters():
    async with dashboard("--replay", FIXTURES / "oar/2.5.9") as user:
        await user.press("5", "a")
        await user.wait_for("#OAR")
        assert user.line_with(" Queue ")
        assert "Memory" not in user.text
        await user.press("tab", *["tab"] * 7)
        await user.wait_for("Here: alder, birch")
        await user.press("ctrl+n", "ctrl+n")
        await user.wait_for("cluster IN ('birch')")


async def test_a_node_or_a_slot_fills_the_form():
    async with dashboard(*DEMO) as user:
        await user.press("down", "s", *"./a")
        await user.wait_for("--nodelist=cpu02")
        await user.press("escape", "4", "tab", "2", "tab", *"8h", "tab", "tab", "tab", "4", "enter")
        await user.press("s")
        await user.wait_for("--gres=gpu:4")
        assert all(each in user.text for each in ("--nodes=2", "--time=8:00:00", "Run        ./a"))
        assert "--nodelist" not in user.text


async def test_the_draft_and_presets_outlast_the_program(tmp_path):
    async with dashboard(*DEMO) as user:
        await fill(user, command="./a\n./b")
        await user.press("tab", "tab", *"4x", "escape")
    async with dashboard(*DEMO) as user:
        await user.press("5")
        await user.wait_for("!Walltime   4x")
        await user.press("tab", "tab", *"4h", "escape", "P", *"Mine", "enter", "x", "p")
        await user.wait_for("yours")
        await user.press("enter")
        await user.wait_for("--time=4:00:00")
        await user.press("w", *str(tmp_path / "job.sh"), "enter")
        assert (tmp_path / "job.sh").read_text().endswith("\n./a\n./b\n")
        await user.press("w", *str(tmp_path / "job.sh"), "enter")
        await user.wait_for("File exists")
        assert "Save the script as" in user.text
        await user.press("escape", "tab", "tab", "x", "escape")
        await user.wait_for("!Walltime")
        await user.press("w")
        await user.wait_for("Mend walltime first")


async def test_a_refusal_keeps_all_that_was_typed(moving):
    slurm = FakeSlurm()
    slurm.answers["sbatch"] = "sbatch: error: [/] Invalid qos specification\n"
    source = replace(moving, run=slurm, scheduler=SCHEDULERS["slurm"].load(Options()))
    async with dashboard(source=source) as user:
        await fill(user, command="./fit", qos="nope")
        await user.press("enter")
        await user.wait_for("Submit this job?")
        await user.press("y")
        await user.wait_for("[/] Invalid qos specification")
        await user.press("escape")
        assert user.dashboard.view.form.values == {"command": "./fit", "qos": "nope"}


async def test_from_the_form_to_the_log_and_word_of_the_failure(moving, clock):
    async with dashboard(source=moving) as user:
        job = await submit(user, command="./sim; exit 3")
        await user.press("o")
        await user.wait_for(f"A simulated log of job {job}")
        await user.wait_for(f"{job} sim has started")
        clock.ahead += 30
        await user.wait_for(f"{job} sim failed with exit code 3")
        await user.wait_for("step 5    converged")
        await user.press("Y")
        assert user.app.clipboard == f"/home/demo/sim-{job}.out"


async def test_an_array_is_held_released_cancelled_and_resubmitted(moving, clock):
    async def do(key, question, outcome):
        await user.press(key)
        await user.wait_for(question)
        await user.press("y")
        await user.wait_for(outcome)
        await user.press("escape")

    async with dashboard(source=moving) as user:
        job = await submit(user, command="./sweep", array="1-3", hosts="dbg05", cores="16")
        await user.press("6")
        await user.wait_for(f"{job} ▸")
        while user.on != job:
            await user.press("down")
        await do("H", f"demo-hold {job}", "Held")
        await user.wait_for(lambda: "held" in user.line_with(f"{job} ▸"))
        await do("U", f"demo-release {job}", "Released")
        await user.press("space", "down", "down", "v", "v")
        assert user.line_with(f"*  {job}_2")
        await do("x", f"demo-cancel {job}_2 {job}_3", f"{job} (tasks 2-3)")
        await user.wait_for("2 cancelled")
        await user.press("up", "up", "v", "v", "E")
        await user.wait_for("Array      2-3")
        await user.press("escape", "6", "escape", "up", "left")
        await do("R", f"{job} sweep, tasks 2-3", "Submitted     job")
        await user.wait_for(lambda: "rerun as" in user.line_with(f"{job} ▸"))
        user.app.main.messages.clear()
        await user.press("slash", *"sweep canc", "enter")
        assert (user.text.count("▸"), "long-test" in user.text) == (1, False)
        await user.press("escape")
        assert "long-test" in user.text


async def test_a_large_log_is_paged_and_searched(moving, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slurm = FakeSlurm()
    source = replace(moving, run=slurm, scheduler=SCHEDULERS["slurm"].load(Options()), user="maya")
    lines = (f"line {n} {'x' * 90}{' Needle' * (n == 77)}\n" for n in range(30_000))
    (tmp_path / "fit-901.out").write_text("".join(lines))
    (tmp_path / "errors").write_text("oops\n")
    async with dashboard(source=source, size=SMALL) as user:
        await submit(user, command="./fit", error="errors")
        await user.press("o")
        await user.wait_for("line 29999 ")
        await user.press("slash", *"needle", "enter")
        await user.wait_for(lambda: any(n.startswith(">") and "Needle" in n for n in user.lines))
        await user.press("N")
        await user.wait_for("No needle above")
        await user.press("end")
        await user.wait_for("line 29999 ")
        index, loop = LogLines.of, asyncio.get_running_loop()

        def interrupted_by_a_poll(*arguments):
            loop.call_soon_threadsafe(user.app.main.work_done)
            return index(*arguments)

        monkeypatch.setattr(LogLines, "of", interrupted_by_a_poll)
        await user.press("home")
        await user.wait_for("line 0 ")
        await user.press("right")
        assert "line 0 " not in user.text
        await user.press("e")
        await user.wait_for("oops")
        await user.press("right")
        assert "oops" in user.text


async def test_read_only_has_no_way_to_change_anything():
    async with dashboard(*DEMO, "--read-only") as user:
        await user.press("s", "5")
        assert "Submit" not in user.text
        await user.press("2", "m", "x", "H", "R", "E")
        assert (user.dashboard.pages, "cancel" in user.lines[-1]) == ([], False)
        assert "o log" in user.lines[-1]
        await user.press("4", "enter")
        await user.wait_for("read_only is on")


def test_in_a_terminal_a_burst_keeps_its_order_and_the_editor_is_heeded(tmp_path):
    editor = {"EDITOR": "sed -i s/4:00:00/3:00:00/", "VISUAL": ""}
    with Terminal([PROGRAM, *DEMO], env=editor) as terminal:
        terminal.wait_for(" running")
        terminal.send("5\t\x1b[200~./a\n./b\x1b[201~\t9\x7f4h")
        terminal.wait_for("--time=4:00:00")
        assert "./a⏎./b" in terminal.text
        terminal.send("\x1b")
        terminal.wait_for("E editor")
        terminal.send("E")
        terminal.wait_for("--time=3:00:00")
        terminal.send("\r")
        terminal.wait_for("Submit this job?")
        assert "4:00:00" not in terminal.text


async def test_my_jobs_opens_on_the_new_job_and_stays_with_it(moving, clock):
    async with dashboard(source=moving, size=SMALL) as user:
        number = await submit(user, command="echo hello")
        await user.press("6")
        await user.wait_for(lambda: user.dashboard.view.job_id() == number)
        await user.press("home", "o")
        top = user.dashboard.tab.job_id()
        await user.wait_for(f"{top} ")
        clock.ahead += 600
        await user.press("escape")
        await user.wait_for(lambda: user.dashboard.view.viewport.cursor.row > 0)
        assert user.on == top


@pytest.mark.parametrize("width", [1, 4, 8, 10])
async def test_the_forms_survive_the_narrowest_terminal(width):
    async with dashboard(*DEMO, size=(width, 24)) as user:
        await fill(user, walltime="soon")
        await user.press("4", "tab", "x")
        await user.wait_for(lambda: user.dashboard.background_planner.problem)
        assert user.app.is_running


@pytest.mark.parametrize("scratch", ["yes", ""])
async def test_the_question_before_a_cancellation_warns_of_scratch(moving, scratch):
    async with dashboard(source=moving) as user:
        job = await submit(user, command="./sim", scratch=scratch)
        await user.press("6")
        await user.wait_for(lambda: user.on == job and "running" in user.line_with(job))
        await user.press("x")
        await user.wait_for(f"demo-cancel {job}")
        assert ("stay on the node" in user.text) == bool(scratch)


async def test_the_first_field_completes_a_script_and_the_others_show_its_values(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reef.sh").write_text("#!/bin/sh\n#SBATCH -n 16 -t 45\n./reef\n")
    async with dashboard(*DEMO, size=SMALL) as user:
        await user.press("5", "tab", *"re")
        await user.wait_for("reef.sh")
        await user.press("right", *" in.dat")
        await user.wait_for("Walltime   45m")
        await user.press("tab", "tab", "tab", "8")
        await user.wait_for("mean two things")
        assert "MPI ranks  16 in all" in user.text
        await user.press("backspace", *"--ntasks=8")
        await user.wait_for("8 nodes, 8 cores")


async def test_the_key_on_a_waiting_job_changes_it_and_makes_no_copy(moving):
    async with dashboard(source=moving, size=SMALL) as user:
        await user.press("6", "slash", *"long-test", "enter")
        await user.wait_for("never: time limit")
        await user.press("enter")
        await user.wait_for("To change it  E")
        await user.press("E")
        await user.wait_for("Type what is to change")
        await user.press(*"20m", "enter")
        await user.wait_for("Change this?")
        await user.press("y")
        await user.wait_for("Changed ")
        await user.wait_for(lambda: own_jobs(user, "long-test")[0].time_limit == 1_200)
        assert len(own_jobs(user, "long-test")) == 1
