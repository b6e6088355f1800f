"""A slot that is booked as a job is an ordinary request."""

from contextlib import asynccontextmanager

import pytest

from tests.support.fake_slurm import IDLE, FakeSlurm
from tests.support.pilot import dashboard

BOOK = ("plan", "--cores", "4", "-s", "+2h", "--book")


@pytest.fixture
def slurm(as_this_machines, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return as_this_machines(FakeSlurm(idle=True))


def directives(script):
    return {line.split()[1] for line in script.splitlines() if line.startswith("#SBATCH")}


@asynccontextmanager
async def at_a_slot_of_four_cores():
    async with dashboard() as user:
        await user.press("4", "tab", "tab", "tab", "4", "enter")
        await user.settled()
        yield user


async def test_booking_and_the_form_ask_for_the_same(slurm):
    async with at_a_slot_of_four_cores() as user:
        await user.press("B")
        await user.wait_for("Book this slot?")
        await user.press("y")
        await user.wait_for("with no guarantee")
    slurm.finish_all()
    async with at_a_slot_of_four_cores() as user:
        await user.press("enter")
        await user.wait_for(lambda: "4" in user.line_with("Cores"))
        await user.press(*"./fit", "enter")
        await user.wait_for("Submit this job?")
        await user.press("y")
        await user.wait_for("Submitted     job")
    booked, submitted = map(directives, slurm.scripts)
    assert {"--cpus-per-task=4", "--time=1:00:00", "--partition=p"} <= booked & submitted
    differing = {option.partition("=")[0] for option in booked ^ submitted}
    assert differing <= {"--job-name", "--output", "--nodelist", "--comment"}


@pytest.mark.parametrize(
    ("allowed", "default", "asked"),
    [
        ("high", "normal", {"--qos=high"}),
        ("high,normal", "normal", set()),
        ("high,normal", "", set()),
        ("high,normal", "debug", {"--qos=high"}),
    ],
)
def test_a_qos_is_named_only_where_the_default_is_barred(
    slurm, run, monkeypatch, allowed, default, asked
):
    line = IDLE["partition"].replace(" Default=", f" AllowQos={allowed} Default=")
    monkeypatch.setitem(IDLE, "partition", line)
    slurm._sacctmgr = lambda _: f"maya|None|astro|testbed|astro|debug,high,normal|{default}|\n"
    run(*BOOK)
    assert {each for each in directives(*slurm.scripts) if each.startswith("--qos")} == asked
