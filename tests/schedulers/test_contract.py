"""What every adapter must do, each reached as a user would reach it."""

import asyncio
import copy
import gzip
import json
import re
import shutil
import time
from contextlib import ExitStack

import pytest

from cluster_tui.cli.flags.commands import PRINTOUTS
from cluster_tui.cli.flags.parsing import parse_arguments
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.services.cluster.cluster import Cluster
from tests.support import oar_server, stand_ins
from tests.support.oar_3 import Oar3
from tests.support.paths import DEMO_TIME, FIXTURES
from tests.support.pilot import dashboard

KITS = {
    "slurm": stand_ins.SLURM,
    "openpbs": stand_ins.OPENPBS,
    "torque": stand_ins.TORQUE,
    "gridengine": stand_ins.GRID_ENGINE,
}
SERVERS = {"oar-2": oar_server.oar_2, "oar-3": lambda: Oar3(busy=True)}
# Nodes; cores: all, allocated, free; GPUs: all, allocated, free; jobs: running, pending.
TOTALS = {
    "slurm": (4, 48, 10, 6, 4, 1, 3, 5, 13),
    "openpbs": (7, 96, 45, 32, 6, 4, 2, 11, 13),
    "torque": (3, 20, 5, 3, 2, 1, 1, 3, 10),
    "gridengine": (5, 56, 30, 10, 4, 3, 0, 8, 14),
    "oar-2": (10, 80, 35, 21, 12, 7, 1, 5, 8),
    "oar-3": (10, 80, 24, 32, 12, 3, 5, 3, 3),
    "demo": (60, 2256),
}


@pytest.fixture(params=TOTALS)
def kind(request):
    return request.param


@pytest.fixture
def source(kind, tmp_path, monkeypatch):
    """The arguments that reach it."""
    with ExitStack() as stack:
        if kind in KITS:
            monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", KITS[kind]))
            yield ()
        elif kind in SERVERS:
            yield "--url", stack.enter_context(oar_server.serve(SERVERS[kind]()))
        else:
            yield "--demo", "--now", DEMO_TIME


def totals(document, *source):
    return document("status", *source)["clusters"][0]["totals"]


def test_totals(kind, source, document):
    assert tuple(totals(document, *source).values())[: len(TOTALS[kind])] == TOTALS[kind]


def test_the_snapshot_does_not_depend_on_the_order_of_the_queries(source):
    async def polled(order):
        cluster = Cluster(chosen_sources(parse_arguments(list(map(str, source)))[1])[0])
        for query in order:
            await cluster.ask(query)
        return [cluster.snapshot.records(query) for query in POLL]

    assert asyncio.run(polled(reversed(POLL))) == asyncio.run(polled(POLL))


def test_an_adapter_remembers_nothing_of_a_poll(source):
    async def poll():
        cluster = Cluster(chosen_sources(parse_arguments(list(map(str, source)))[1])[0])
        adapter = await cluster.scheduler()
        before = {name: copy.copy(value) for name, value in vars(adapter).items()}
        await cluster.collect(POLL, POLL)
        return adapter, before

    adapter, before = asyncio.run(poll())
    assert vars(adapter) == before or adapter.name == "demo"  # which is also its own server


def test_the_lists_add_up_to_the_totals(source, document):
    whole, nodes, jobs = (
        totals(document, *source),
        document("nodes", *source),
        document("jobs", *source),
    )
    assert nodes["missing"] == jobs["missing"] == []
    for key in ("cores_total", "cores_allocated", "cores_free", "gpus_total", "gpus_allocated"):
        assert sum(node[key] for node in nodes["nodes"]) == whole[key]
    for state in ("running", "pending"):
        assert (
            sum(job["tasks"] for job in jobs["jobs"] if job["state"] == state)
            == whole[f"jobs_{state}"]
        )
    names = {node["name"] for node in nodes["nodes"]}
    running = [job for job in jobs["jobs"] if job["state"] == "running"]
    assert all(job["nodes"] and set(job["nodes"]) <= names for job in running)
    assert sum(job["gpus"] for job in running) == whole["gpus_allocated"]
    assert all(
        job["explanation"] and not job["nodes"] for job in jobs["jobs"] if job["state"] == "pending"
    )
    assert sum(
        row["cores"] for row in document("usage", *source)["usage"] if row["kind"] == "group"
    ) == sum(job["cores"] for job in running)


def test_a_search_finds_a_jobs_nodes_by_its_user_and_by_its_id(source, document):
    running = [job for job in document("jobs", *source)["jobs"] if job["state"] == "running"]
    first = running[0]
    theirs = {name for job in running if job["user"] == first["user"] for name in job["nodes"]}
    for term, expected in ((first["id"], set(first["nodes"])), (first["user"], theirs)):
        marked = {
            node["name"]
            for node in document("nodes", term, *source)["nodes"]
            if node["highlighted"]
        }
        assert marked == expected if term == first["id"] else marked >= expected


def test_printouts_are_text_that_fits(source, run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    extra = (["nodes", "--owners"], ["nodes", "--zoom", "bars"], ["usage", "--by", "partition"])
    for argv in (*([command] for command in PRINTOUTS), *extra):
        lines = run(*argv, *source).out.splitlines()
        assert len(lines) > 1
        assert all(line.isprintable() and len(line) <= 80 for line in lines)


async def test_every_view_opens(source):
    async with dashboard(*source, size=(80, 24)) as user:
        await user.press("o", "enter")
        assert "Node " in user.text
        await user.press("2", "/", *"state:pend", "enter", "end", "right", "end", "enter")
        assert "Why it waits" in user.text
        await user.press("3")
        assert "SHARE" in user.text


def test_a_capture_replays_to_the_same_in_any_zone(source, run, document, tmp_path, monkeypatch):
    run("capture", tmp_path / "saved", *source)
    live = [document(command, *source)[command] for command in ("nodes", "jobs")]
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    replay = ("--replay", tmp_path / "saved")
    assert [document(command, *replay)[command] for command in ("nodes", "jobs")] == live
    assert totals(document, *replay) == totals(document, *source)


def test_a_capture_holds_no_command_of_a_job(source, run, tmp_path):
    run("capture", folder := tmp_path / "saved", *source)
    text = "".join(path.read_text() for path in folder.iterdir())
    assert re.findall(r"sleep \d+|oarsub |Command=[^(]|jsdl-hpcpa", text) == []


def test_an_anonymized_capture_keeps_the_totals_and_no_name(source, run, document, tmp_path):
    run("capture", "--anonymize", folder := tmp_path / "saved", *source)
    assert totals(document, "--replay", folder) == totals(document, *source)
    assert totals(document, "--anonymize", *source) == totals(document, *source)

    nodes, jobs = document("nodes", *source)["nodes"], document("jobs", *source)["jobs"]
    names = {
        job[key] for job in jobs for key in ("name", "user", "group", "account", "qos", "reason")
    }
    names |= {
        word
        for node in nodes
        for word in (*node["name"].split("."), node["reason"], *node["partitions"])
    }
    names |= {job["id"].partition(".")[2] for job in jobs if not job["array_id"]}
    text = " ".join(path.read_text() for path in folder.iterdir())
    text = re.sub(r'"\w+":', "", text)  # our own keys
    # Some jobs are named after the words for their states, and the demo after its scheduler.
    ordinary = {
        "held",
        "draining",
        "later",
        "never",
        "demo",
        "Dead",
        "Absent",
        "Suspected",
        "besteffort",
        None,
        "",
    }
    assert [name for name in names - ordinary if re.search(rf"\b{re.escape(name)}\b", text)] == []
    replayed = document("jobs", "--replay", folder)["jobs"]
    assert len({job["user"] for job in replayed}) == len({job["user"] for job in jobs})


SAVED = {
    "pbs/openpbs": "pbsnodes.txt qstat-f.txt",
    "pbs/openpbs-json": "pbsnodes.json qstat-f.json qstat-Qf.json",
    "pbs/torque-2": "pbsnodes.xml qstat-x.xml",
    "gridengine/8.1.9": "qhost.xml qstat.xml",
    "oar/2.5.9": "resources.json jobs.json",
}
WRONG = {
    "empty": "",
    "web page": "<!DOCTYPE html>\n<html><body><h1>502 Bad Gateway</h1></body></html>\n",
    "bare web page": "<html><body>Gone</body></html>\n",
    "prose": "Permission denied\n",
    "other JSON": json.dumps({"hello": []}),
    "cut off": None,
}


@pytest.mark.parametrize("fault", WRONG)
@pytest.mark.parametrize(
    ("folder", "name"), [(f, name) for f in SAVED for name in SAVED[f].split()]
)
def test_a_wrong_file_gives_one_message(run, tmp_path, folder, name, fault):
    shutil.copytree(FIXTURES / folder, saved := tmp_path / "saved")
    (original,) = saved.glob(f"{name}*")
    content = (gzip.decompress if original.suffix == ".gz" else bytes)(original.read_bytes())
    original.unlink()
    cut = content[: len(content) // 2]
    (saved / name).write_bytes(cut if WRONG[fault] is None else WRONG[fault].encode())
    if (name, fault) == ("qstat-f.txt", "empty"):  # which is how PBS says that there are no jobs
        assert "0 running" in run("status", "--replay", saved).out
        return
    printed = run("status", "--replay", saved, exit_code=2)
    assert (printed.out, len(printed.err.splitlines())) == ("", 1)


@pytest.mark.parametrize("folder", SAVED)
def test_files_saved_on_windows_read_the_same(document, tmp_path, folder):
    for path in (FIXTURES / folder).iterdir():
        content = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        windows = b"\xef\xbb\xbf\r\n" + content.replace(b"\n", b"\r\n")
        (tmp_path / path.name.removesuffix(".gz").upper()).write_bytes(windows)
    assert totals(document, "--replay", tmp_path) == totals(document, "--replay", FIXTURES / folder)
