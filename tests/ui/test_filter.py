import pytest

from tests.support.clusters import Scripted, job, node
from tests.support.paths import SLURM
from tests.support.pilot import dashboard

SAVED = ("--replay", SLURM / "22.05")


def marked(user):
    return {word.strip("│>") for word in user.text.split() if word.lstrip("│").startswith(">")}


async def test_it_applies_as_you_type_to_all_views_and_the_totals():
    async with dashboard(*SAVED) as user:
        await user.press("/", *"a100")
        assert marked(user) == {"gpu01"}
        assert "matching:  23/32 cores, 1/4 GPUs free  1 running, 1 pending" in user.lines[0]
        assert user.on == "gpu01"
        await user.press("enter", "f")
        assert "cpu01" not in user.text
        await user.press("2")
        assert [line.split()[0] for line in user.lines if "a100  " in line] == ["14", "44"]
        await user.press("3")
        assert user.line_with("maya").split()[1] == "8"
        await user.press("escape")
        assert "matching" not in user.text


async def test_keys_are_letters_while_typing():
    async with dashboard(*SAVED) as user:
        await user.press("/", *"q2 m?!j/")
        assert "/ q2 m?!j/" in user.lines[1]
        await user.press("escape")
        assert "/ filter" in user.lines[1]


async def test_next_and_previous_match_go_round():
    async with dashboard(*SAVED, "-p", "batch", "cpu0[26]") as user:
        visited = []
        for key in "nnnN":
            await user.press(key)
            visited.append(user.on)
        assert visited == ["cpu02", "cpu06", "cpu02", "cpu06"]


async def test_a_half_typed_pattern_keeps_the_last_result():
    async with dashboard(*SAVED) as user:
        await user.press("/", *"gpu0[")
        assert marked(user) == {"gpu01", "gpu02"}
        assert "gpu0[ is not a valid pattern: unterminated character set" in user.text
        await user.press(*"2]")
        assert marked(user) == {"gpu02"}
        assert "Not applied" not in user.text


LONG_NAME = "an_ordinary_job_name_of_39_characters_-"
RUNAWAY = r"^(\w+_?)+$"


async def test_a_runaway_pattern_keeps_the_last_result():
    cluster = Scripted([node("n-1"), node("n-2")], [job("1+0", "a-b", "n-1", name=LONG_NAME)])
    async with dashboard(source=cluster.source()) as user:
        await user.press("/", *RUNAWAY)
        assert "takes too long" in user.text
        calls = cluster.calls["jobs"]
        await user.wait_for(lambda: cluster.calls["jobs"] > calls + 1)
        assert marked(user) == {"n-1", "n-2"}
        assert "takes too long" in user.text


async def test_a_pattern_that_a_new_job_makes_run_away_is_dropped():
    cluster = Scripted([node()], [job()])
    async with dashboard("--filter", RUNAWAY, "-a", "astro", source=cluster.source()) as user:
        assert "0 pending" in user.lines[0]
        cluster.answers["jobs"] = [job(name=LONG_NAME, account="astro"), job("2")]
        await user.wait_for("takes too long")
        assert "1 pending" in user.lines[0]


@pytest.mark.parametrize(("view", "words"), [("1", "No nodes"), ("2", "No jobs"), ("3", "No jobs")])
async def test_no_match_is_said(view, words):
    async with dashboard(*SAVED, "--filter", "nothing") as user:
        await user.press("f", view, "down", "enter", "end")
        assert f"{words} match." in user.text


async def test_the_dashboard_takes_the_arguments_of_gnodes(monkeypatch):
    monkeypatch.setenv("GNODES_IGNORE", "^(debug|private)$")
    monkeypatch.setenv("GNODES_SHORT_HEADER", "1")
    async with dashboard(*SAVED, "cpu05", "23", "-g", "ingrid") as user:
        assert marked(user) == {"cpu05", "fat01", "cpu01", "gpu02", "mig01"}
        assert "search: cpu05 or 23 or group ingrid" in user.text
        assert "─ batch 16c 62G 2d ─" in user.text
        assert "debug" not in user.text
        await user.press("escape")
        assert not marked(user)


@pytest.mark.parametrize(
    ("text", "hint"), [("pendng", "write state:running"), ("free:gpus", "finds only nodes")]
)
async def test_a_filter_that_finds_no_job_gives_a_hint(text, hint):
    async with dashboard(*SAVED, "--filter", text) as user:
        await user.press("2")
        assert hint in user.text
