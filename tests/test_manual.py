"""The examples in the manual and in --help are run, and its links and lists are checked."""

import asyncio
import json
import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from cluster_tui.cli.flags.commands import COMMANDS, DASHBOARD
from cluster_tui.cli.flags.examples import EXAMPLES
from cluster_tui.cli.flags.parsing import parse_arguments
from cluster_tui.services.jobs.presets import load_preset
from cluster_tui.services.preferences import JOB_COLUMNS, THEMES, Preferences
from cluster_tui.services.settings import Settings, load_configuration
from cluster_tui.ui.keyboard.keymap import Keymap
from tests.support.paths import DEMO_TIME, ROOT, SLURM
from tests.support.pilot import DEMO, dashboard

PAGES = {path: path.read_text() for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
ELSEWHERE = {"--ssh", "--url", "--cluster"}
ABOUT_JOBS = {"submit", "wait", "cancel", "hold", "release", "resubmit", "log", "change", "show"}
NAMED_KEYS = {"tab": "tab", "enter": "enter", "esc": "escape"}
# What the examples of a command print. Any other command must at least print a word.
PRINTS = {
    "status": r"nodes +\d+ ",
    "nodes": r"\b(cpu|gpu)\d\d ",
    "jobs": r"\d+ .* (running|pending) ",
    "usage": r"CORE(S|-HOURS).*\n \w+ +[\d,]+ ",
    "history": r"\d+ jobs? (since|from) .* core-hours",
    "shell": r"^srun |^#SBATCH",
    "show": r"^ (Job|Array) \d+",
    "plan": r"(Earliest|Most nodes) .*(cpu|gpu|mpi)",
    "limits": r"GPUs .* \d+ in use",
    "why": r"Why it waits",
    "submit": r"\A(\d+$|#!.*\n#SBATCH)",
    "resubmit": r"\A(\d+$|#!.*\n#SBATCH)",
    "wait": r"\d+_3 .* completed",
    "change": r"^changed \d+| already has",
    "cancel": r"^cancelled \d+",
    "hold": r"^held \d+",
    "release": r"^released \d+",
    "log": r"\Adone$",
    "workload prepare": r"Prepared +\d+ jobs",
    "workload simulate": r"Simulated +\d+ jobs",
    "workload run": r"as \d+ sleeping jobs",
    "workload forecast": r"Error +\d\.\d\d",
    "doctor": r"Python +3\.|^\[keys\]",
    "completion": r"resubmit",
}


def blocks(language):
    found = {}
    for path, text in PAGES.items():
        for kind, body in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S):
            if kind == language:
                found.setdefault(path.name, []).append(body)
    return found


def command_lines():
    manual = {}
    for page, bodies in blocks("sh").items():
        text = re.sub(r"^alias \w+='(.*?)'", r"\1", "".join(bodies), flags=re.M)
        manual[page] = re.findall(r"^cluster-tui (.*)", text, re.M)
    tables = PAGES[ROOT / "docs/slurm-commands.md"]
    ours = re.findall(r"^\| `.*?` \| `(.*?)` \|", tables, re.M)
    manual["slurm-commands.md"] = list(dict.fromkeys(ours))
    helps = {f"{command} --help": list(lines) for command, lines in EXAMPLES.items()}
    return {name: lines for name, lines in (manual | helps).items() if lines}


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("job.sh").write_text("#!/bin/sh\ntrue\n")
    Path("first.sh").write_text(*blocks("bash")["tutorial.md"])


@pytest.mark.forecasts
@pytest.mark.parametrize("place", command_lines())
def test_commands(place, run, fake_slurm):
    """Jobs go to an imitation of Slurm, the rest to the demo; other hosts are only parsed."""
    for line in command_lines()[place]:
        words = shlex.split(line.partition(" >")[0].replace("$USER", "demo"), comments=True)
        command, _ = parse_arguments(words)
        if ELSEWHERE.intersection(words):
            continue
        if command in ABOUT_JOBS and "--demo" not in words:
            words = with_a_job(command, words, run, fake_slurm)
        elif command in ("shell", "why"):  # in the demo, the first job runs and the second waits
            job = "48683" if command == "shell" else "48144"
            words = ["--demo", "--now", str(DEMO_TIME), *(w.replace("812", job) for w in words)]
        elif "--replay" not in words:
            words += ["--demo", "--now", str(DEMO_TIME)]
        if command == DASHBOARD:
            assert "cores" in asyncio.run(first_screen(words))
        elif command == "capture":
            folder = re.search(r"--replay ([\w-]+)", run(*words).err)[1]
            assert re.search(PRINTS["status"], run("status", "--replay", folder).out), line
        elif "--json" in words:
            assert json.loads(run(*words).out)["format"] == 1, line
        elif command == "plan" and "--list" in words:  # each run of the demo starts with none
            assert "no reservations" in run(*words).err, line
        else:
            assert re.search(PRINTS.get(command, r"\w"), run(*words).out, re.M), line


async def first_screen(words):
    async with dashboard(*words) as user:
        return user.text


def with_a_job(command, words, run, slurm):
    """Ids in examples come to mean an array in a state that the command has a use for."""
    slurm.on_poll = lambda: None
    number = run("submit", "--wrap", "true", "--array", "1-3", "-t", "1h").out.strip()
    if command == "release":
        run("hold", number)
    if command == "resubmit":
        slurm.finish_all(f"{number}_2")
    if command not in ("cancel", "hold", "release", "change"):
        slurm.on_poll = slurm.finish_all
    if command == "log":
        for task in "123":
            path = run("log", f"{number}_{task}", "--path").out.strip()
            Path(path).write_text("done\n")
    return [re.sub(r"^81\d", number, word) for word in words]


@pytest.mark.forecasts
async def test_the_tutorial():
    """The keys in each row of its tables are pressed, and what the row quotes must appear."""
    steps = re.findall(r"^\| (`.*`) \| (.*) \|$", PAGES[ROOT / "docs/tutorial.md"], re.M)
    assert steps
    async with dashboard(*DEMO, size=(100, 30)) as user:
        for keys, result in steps:
            for key in re.findall(r"`(.*?)`", keys):
                await user.press(*([NAMED_KEYS[key]] if key in NAMED_KEYS else key))
            for words in re.findall(r"`(.*?)`", result):
                await user.wait_for(words)


def test_the_planners_answer(run):
    (example,) = blocks("console")["planner.md"]
    line, *shown = example.splitlines()
    printed = run(*line.split()[2:], "--now", DEMO_TIME).out.splitlines()
    assert printed[: len(shown)] == shown


def test_settings_and_presets():
    for page, bodies in blocks("toml").items():
        for body in bodies:
            (path := Path("example.toml")).write_text(body)
            if page == "templates.md":
                assert load_preset(str(path)).request.command
            else:
                configuration = load_configuration(path, {})
                assert configuration.origins or configuration.clusters
                Keymap.of(configuration)


def test_the_template(run, tmp_path):
    (folder := tmp_path / "config/cluster-tui/templates").mkdir(parents=True)
    (folder / "slurm.sh.j2").write_text(*blocks("jinja")["templates.md"])
    script = run("submit", "--replay", SLURM / "22.05", "--wrap", "true", "--dry-run").out
    assert "ulimit -s unlimited" in script


def test_python(fake_slurm, capsys):
    fake_slurm.on_poll = fake_slurm.finish_all
    exec(*blocks("python")["python.md"], {})
    assert capsys.readouterr().out == "901 completed 0\n902 completed 0\n"


def test_links_lead_somewhere():
    for path, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / file).resolve() if file else path
            assert target.exists(), (path.name, file)
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert not anchor or anchor in anchors, (path.name, file, anchor)


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("docs/settings.md", [each.name for each in (*fields(Settings), *fields(Preferences))]),
        ("docs/settings.md", [*THEMES, *JOB_COLUMNS]),
        ("docs/command-line.md", [name.split()[-1] for name in COMMANDS]),
        ("README.md", [path.name for path in PAGES if path.parent != ROOT]),
    ],
)
def test_nothing_is_left_out(page, words):
    text = PAGES[ROOT / page]
    assert [word for word in words if not re.search(rf"[`\[/ ]{word}[`\]) ]", text)] == []
