"""The examples in docs/architecture.md: a new scheduler, and a new query.

Neither touches anything outside this file but the registry.
"""

import asyncio
from typing import ClassVar, NamedTuple

import pytest

from cluster_tui.model.cluster_queries import JobList, NodeList
from cluster_tui.model.command import Command
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import Node, occupancy
from cluster_tui.model.query import ListQuery
from cluster_tui.schedulers.answering import answers
from cluster_tui.schedulers.base import Scheduler
from cluster_tui.schedulers.parsing import parse_each, run_and_parse
from cluster_tui.schedulers.registry import SCHEDULERS, Registration
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place
from tests.support import stand_ins
from tests.support.pilot import dashboard


class Licence(NamedTuple):
    name: str
    total: int
    used: int
    server: str = ""


class LicenceList(ListQuery[Licence]):
    name = "licences"
    every = 10
    optional = True
    record = Licence
    kept = "total used"
    aliased: ClassVar = {"name": "licence"}


class Tiny(Scheduler):
    name, title = "tiny", "Tiny"

    @answers(NodeList)
    async def nodes(self, query, connection):
        return await table(connection, "nodes", node)

    @answers(JobList)
    async def jobs(self, query, connection):
        return await table(connection, "jobs", job)

    @answers(LicenceList)
    async def licences(self, query, connection):
        return await table(connection, "licences", licence)


async def table(connection, what, parse):
    command = Command(("tinyq", what), saved_as=f"tinyq-{what}.txt")
    return await run_and_parse(connection.run, command, lambda r: parse_each(r, parse, what))


def node(line):
    name, total, used = line.split()
    return Node(name, occupancy(int(used), int(total)), "up", ("all",), int(total), int(used))


def job(line):
    number, user, host, cores = line.split()
    return Job(number, "job", user, JobState.RUNNING, "R", nodes=(host,), cores=int(cores))


def licence(line):
    name, total, used, server = line.split()
    return Licence(name, int(total), int(used), server)


TINY = ("--scheduler", "tiny")
TINYQ = {
    "nodes": r"printf 'n1 8 2\nn2 8 0\n'",
    "jobs": "echo 7 maya n1 2",
    "licences": "echo matlab 10 4 flexhost",
}


@pytest.fixture(autouse=True)
def _registered(monkeypatch, tmp_path):
    monkeypatch.setitem(SCHEDULERS, "tiny", Registration(f"{__name__}:Tiny", "tinyq-nodes.txt"))
    monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", {"tinyq": TINYQ}))


def test_it_is_printed_captured_and_examined(run, document, tmp_path):
    totals = document("status", *TINY)["clusters"][0]["totals"]
    assert (totals["cores_free"], totals["jobs_running"]) == (14, 1)
    run("capture", tmp_path / "saved", *TINY)
    assert document("status", "--replay", tmp_path / "saved")["clusters"][0]["totals"] == totals
    assert "No faults" in run("doctor", *TINY).out


@pytest.mark.parametrize(
    "words", [("submit", "--wrap", "true"), ("wait", "7"), ("cancel", "7"), ("log", "7"), ("plan",)]
)
def test_commands_that_it_cannot_serve_say_so(run, words):
    assert "is not possible on Tiny" in run(*words, *TINY, exit_code=2).err


async def test_keys_that_it_cannot_serve_are_not_offered(monkeypatch):
    monkeypatch.setenv("LOGNAME", "maya")
    async with dashboard(*TINY, size=(160, 120)) as user:
        assert user.lines[1].split()[:7] == ["1", "Nodes", "2", "Jobs", "3", "Usage", "/"]
        assert not {"plan", "submit"} & set(user.lines[-1].split())
        await user.press("2")
        assert "mark" in user.lines[-1]
        assert not {"log", "cancel"} & set(user.lines[-1].split())
        await user.press("question_mark")
        assert "Jobs: the queue" in user.text
        assert not [words for words in ("My jobs", "Cancel it", "Plan") if words in user.text]
        await user.press("6")
        await user.wait_for("is not possible on Tiny")


async def licences_of(**place):
    (source,) = open_sources(Configuration(), Place(**place), (), None)
    return (await Cluster(source).collect([LicenceList()], ())).records(LicenceList())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [((), Licence("matlab", 10, 4, "flexhost")), (("--anonymize",), Licence("licence1", 10, 4))],
)
def test_a_new_query_is_captured_anonymized_and_replayed(run, tmp_path, flags, expected):
    run("capture", tmp_path / "saved", *TINY, *flags)
    assert asyncio.run(licences_of(replay=tmp_path / "saved")) == (expected,)
