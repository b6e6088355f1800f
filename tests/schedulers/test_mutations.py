"""Our fixtures, damaged at random: records and notices, or one clear error."""

import asyncio
import gzip
import json
import random
import re

import pytest

from cluster_tui.model.cluster_queries import GROUPS, POLL
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.usage import Grouping, usage
from cluster_tui.render import documents
from cluster_tui.render.cluster.node_details import node_page
from cluster_tui.render.cluster.summary import status_lines
from cluster_tui.render.cluster.usage_table import usage_table
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sheet import Grid, GridOptions, Zoom
from cluster_tui.render.jobs.details import job_page
from cluster_tui.render.jobs.rows import JobRows, Sorting
from cluster_tui.render.jobs.table import JobTable, Widths
from cluster_tui.render.layout.line import plain
from cluster_tui.schedulers.gridengine import accounting as qacct
from cluster_tui.schedulers.gridengine.causes import parse_causes
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.pbs import tracker as pbs
from cluster_tui.schedulers.slurm import tracker as slurm
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.preferences import JOB_COLUMNS
from cluster_tui.services.settings import Configuration, Place
from tests.support.clusters import NOW, SAVED_SACCT_FIELDS, reply, selection
from tests.support.paths import FIXTURES

pytestmark = pytest.mark.stress
ROUNDS = 12
FOLDERS = (
    *("slurm/22.05-multiline", "slurm/small-26.05", "slurm/small-17.11", "slurm/cases/shards"),
    *("pbs/openpbs", "pbs/openpbs-json", "pbs/openpbs-table", "pbs/torque-2", "pbs/torque-6"),
    *("gridengine/8.1.9", "gridengine/8.1.9-qstat-only", "oar/2.5.9"),
    *("captures/format-1-raw", "captures/format-1-parsed"),
)
ACCOUNTS = {
    "slurm/22.05/sacct.txt": lambda lines: slurm.parse_accounting(lines, SAVED_SACCT_FIELDS),
    "gridengine/8.1.9/qacct-j.txt": lambda lines: qacct.latest_jobs(
        qacct.records(lines), Consumables(), {}
    ),
    "pbs/openpbs-answers/qstat-xf-array.out": lambda lines: pbs.parse_tasks(pbs._read(lines)[0]),
}
NUMBERS = (b"0", b"-1", b"9" * 12, b"9" * 400, b"1e999", b"nan", b"0.5", b"", b"null", b"[]")
NUMBERS += ("²".encode(), b"1-999999999")
INSERTS = (
    b"\x1b[31m",
    rb"\u001b[31m",
    b"&#27;",
    b"\x9b",
    "\x9b\u202e".encode(),
    b"\0",
    b"\n",
    b"\r",
)
INSERTS += (b"[", b"=", b":", b",", rb"\ud800")


def content_of(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())


def mutated(rng, data):
    start = rng.randrange(len(data) + 1)
    end = start + rng.randrange(200)

    def some(pattern, choices):
        share = rng.choice((0.003, 0.03, 0.3))
        choice = rng.choice(choices)
        return re.sub(pattern, lambda found: choice if rng.random() < share else found[0], data)

    return rng.choice(
        (
            lambda: data[:start],
            lambda: data[:start] + data[end:],
            lambda: data[:end] + data[start:],
            lambda: some(rb"\d+", NUMBERS),
            lambda: some(rb"\d+", NUMBERS),
            lambda: some(rb"(?<=[a-z0-9])(?=[<\"\s])", INSERTS),
            lambda: some(rb"(?<=[a-z0-9])(?=[<\"\s])", INSERTS[:5]),
            lambda: some(rb"[^\n]*\n", (b"",)),
        )
    )()


def everything_shown(snapshot):
    chosen = selection(snapshot)
    sheets = [
        Grid(chosen, GridOptions(), 120),
        Grid(chosen, GridOptions(Zoom.BARS, Owners(snapshot)), 120),
        JobTable(
            JobRows(chosen.jobs, Sorting(), (), NOW), JOB_COLUMNS, Widths.of(chosen.jobs), 200, NOW
        ),
        *(usage_table(usage(chosen, by), by, 120) for by in Grouping),
        *(node_page(node, snapshot, 120, NOW) for node in chosen.nodes[:4]),
        *(job_page(job, snapshot, 120, NOW) for job in chosen.jobs[::4]),
    ]
    json.dumps(documents.node_records(chosen, chosen.nodes, ()), allow_nan=False)
    lines = [*status_lines(chosen, "", 120), *(line for each in sheets for line in each.lines())]
    return [*snapshot.notices, *map(plain, lines)]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_saved_folder(tmp_path, folder):
    files = {p.name.removesuffix(".gz"): content_of(p) for p in (FIXTURES / folder).iterdir()}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    read = 0
    for name, data in sorted(files.items()):
        for number in range(ROUNDS):
            (tmp_path / name).write_bytes(mutated(random.Random(f"{name} {number}"), data))
            try:
                (source,) = open_sources(Configuration(), Place(replay=tmp_path), (), None)
                snapshot = asyncio.run(Cluster(source).collect((*POLL, GROUPS), ()))
            except ClusterTuiError:
                continue
            read += 1
            assert [t for t in everything_shown(snapshot) if not t.isprintable()] == []
        (tmp_path / name).write_bytes(data)
    assert read


@pytest.mark.parametrize("name", ACCOUNTS)
def test_accounts(name):
    read = 0
    for number in range(10 * ROUNDS):
        text = mutated(random.Random(number), content_of(FIXTURES / name)).decode(errors="replace")
        try:
            reports = ACCOUNTS[name](reply(text))
        except ClusterTuiError:
            continue
        read += len(reports)
        assert all(each.isprintable() for r in reports for each in r if isinstance(each, str))
    assert read


def test_causes():
    whole, told = content_of(FIXTURES / "gridengine/8.1.9/qstat-j.txt"), []
    for number in range(10 * ROUNDS):
        text = mutated(random.Random(number), whole).decode(errors="replace")
        told += parse_causes(reply(text)).words
    assert told
    assert all(map(str.isprintable, told))
