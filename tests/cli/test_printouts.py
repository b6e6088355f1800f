import shutil

import pytest

from cluster_tui.cli.flags import commands
from cluster_tui.cli.flags.parsing import parse_arguments
from tests.support.paths import SLURM

SAVED = ("--replay", SLURM / "22.05")


@pytest.mark.parametrize("command", commands.PRINTOUTS)
def test_printouts(run, command, snapshot, monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    assert run(command, *SAVED).out == snapshot


def test_status_json(document):
    found = document("status", *SAVED, "--now", 1_800_000_000)
    (cluster,) = found["clusters"]
    assert (found["format"], cluster["scheduler"], cluster["taken_at"]) == (
        1,
        "slurm",
        1_800_000_000,
    )
    assert cluster["totals"] == {
        "nodes": 12,
        "cores_total": 332,
        "cores_allocated": 94,
        "cores_free": 183,
        "gpus_total": 12,
        "gpus_allocated": 7,
        "gpus_free": 4,
        "jobs_running": 27,
        "jobs_pending": 51,
    }


def test_a_saved_folder_gives_its_time_away(document):
    assert document("jobs", *SAVED)["taken_at"] == 1_798_198_678


@pytest.mark.parametrize(
    "argv",
    [("nodes", "--filter", "gpu02"), ("jobs", "23"), ("usage", "--by", "account", "-p", "debug")],
    ids=["nodes", "jobs", "usage"],
)
def test_json(document, argv, snapshot):
    assert document(*argv, *SAVED) == snapshot


def test_flags_go_before_or_after_the_command(run):
    assert run(*SAVED, "-p", "gpu", "nodes", "maya") == run("nodes", "maya", "-p", "gpu", *SAVED)


def test_a_command_name_can_be_a_value_or_a_search():
    assert parse_arguments(["--filter", "jobs", "usage"])[0] == "usage"
    assert parse_arguments(["-fn", "5", "log", "3"])[1].lines == 5
    assert parse_arguments(["-pgpu", "--theme", "dark", "nodes"])[0] == "nodes"
    command, parsed = parse_arguments(["--", "nodes"])
    assert (command, parsed.search) == ("dashboard", ["nodes"])


@pytest.mark.parametrize(
    ("search", "marked"),
    [
        (["maya"], "cpu01 cpu02 cpu03 fat01 gpu01 mig01"),
        (["cpu0"], ""),
        (["cpu0[56]", "20"], "cpu05 cpu06 gpu02"),
        (["-a", "biolab"], "cpu04 fat01 gpu01 gpu02 smt01"),
        (["-g", "ingrid", "-g", "none"], "cpu01 fat01 gpu02 mig01"),
    ],
)
def test_a_search_marks_nodes_and_hides_none(run, document, search, marked):
    nodes = document("nodes", *search, *SAVED)["nodes"]
    assert len(nodes) == 12
    assert " ".join(node["name"] for node in nodes if node["highlighted"]) == marked
    text = run("nodes", *search, *SAVED).out
    assert " ".join(node["name"] for node in nodes if f">{node['name']}" in text) == marked


def test_partitions_are_chosen_and_ignored(run, monkeypatch):
    def shown(*argv):
        lines = run("nodes", *argv, *SAVED).out.splitlines()
        return {line.split()[1] for line in lines if line.startswith(" ─")}

    assert shown("-p", "gpu", "--partition", "long,debug") == {"gpu", "long", "debug"}
    monkeypatch.setenv("GNODES_IGNORE", "g$")
    assert shown() == {"batch", "gpu", "private"}
    assert shown("-p", "long") == {"long"}


def test_options_of_the_views(run):
    assert "mmmmmmmmmmiiiiii" in run("nodes", "--owners", *SAVED).out
    assert "cpu01 ▇▅▇▇DX" in run("nodes", "--zoom", "map", *SAVED).out
    assert "23_[4-20%3]" in run("jobs", "--unfold", *SAVED).out
    assert run("jobs", "--sort", "cores", *SAVED).out.splitlines()[1].split()[0] == "11"


def test_a_pipe_gets_whole_names_and_no_escapes_unless_asked(run):
    text = run("jobs", *SAVED).out
    assert "56_[1,3,5-9,100,110,120,130,140,150,160,170,180,190,200,301,305,...]" in text
    assert "…" not in text
    assert "\x1b" not in text
    assert "\x1b[32m" in run("jobs", *SAVED, "--color", "always").out


@pytest.mark.parametrize("kind", ["node", "partition", "job", "reservation"])
def test_any_one_saved_file_works_and_the_rest_is_reported_missing(run, document, tmp_path, kind):
    shutil.copy(SLURM / f"22.05/scontrol-{kind}.txt", tmp_path)
    (cluster,) = document("status", "--replay", tmp_path)["clusters"]
    assert cluster["totals"]["nodes"] == (12 if kind == "node" else None)
    assert cluster["totals"]["jobs_running"] == (27 if kind == "job" else None)
    assert set(cluster["missing"]) == {"nodes", "partitions", "reservations", "jobs"} - {f"{kind}s"}
    for command in commands.PRINTOUTS:
        assert ("has no scontrol-" in run(command, "--replay", tmp_path).err) != (
            (command, kind) == ("jobs", "job")
        )


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (["nodes", "cpu[", *SAVED], "cpu[ is not a valid pattern"),
        (["jobs", "--filter", "usr:x", *SAVED], "did you mean user:"),
        (["nodes", "-p", "gpus", *SAVED], "no partition gpus; did you mean gpu?"),
        (["status", "--replay", "/no/such/folder"], "No such file or directory"),
        (["status", "--replay", SLURM], "holds no saved replies"),
        (["status", "--demo", *SAVED], "does not go with"),
        (["status", "--now", "5"], "--now goes with"),
        (["status", "--demo", "--now", "noon"], "not a time"),
        (["status", "--demo", "--timeout", "soon"], "--timeout: 'soon' is not a number"),
        (["--demo"], "needs a terminal"),
    ],
)
def test_bad_input_exits_2(run, argv, words):
    printed = run(*argv, exit_code=2)
    assert words in printed.err
    assert printed.out == ""


@pytest.mark.parametrize("kind", ["node", "job"])
@pytest.mark.parametrize(("content", "words"), [("<html>\n", "not a list of"), ("\n", "is empty")])
def test_a_wrong_or_empty_saved_file_exits_2(run, tmp_path, kind, content, words):
    (tmp_path / f"scontrol-{kind}.txt").write_text(content)
    assert words in run("status", "--replay", tmp_path, exit_code=2).err


@pytest.mark.parametrize("command", commands.PRINTOUTS)
def test_no_scheduler_exits_3(run, command, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "no scheduler found" in run(command, exit_code=3).err
    assert "not on the PATH" in run(command, "--scheduler", "slurm", exit_code=3).err


def test_the_demo_says_that_it_is_one(run):
    assert "simulated demo" in run("nodes", "--demo", "--json").err


def test_jobs_of_mine(document):
    everyones = document("jobs", "--demo", "--now", 1_798_193_400)["jobs"]
    own = document("jobs", "--me", "--demo", "--now", 1_798_193_400)["jobs"]
    assert own == [job for job in everyones if job["user"] == "demo"]
    assert 0 < len(own) < len(everyones)


def test_jobs_of_mine_says_so_if_there_are_none(run):
    assert "You have no jobs in the queue." in run("jobs", "--me", *SAVED).err
