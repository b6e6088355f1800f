"""Which nodes a queue of PBS has, and where a routing queue leads."""

import shutil

import pytest

from tests.support.paths import FIXTURES

ROUTES = FIXTURES / "pbs/openpbs-routes"


def node(name, *lines):
    usual = f"Mom = {name}", "state = free", "resources_available.ncpus = 8"
    return "\n     ".join([name, *usual, *lines]) + "\n\n"


def queue(name, *lines):
    usual = "queue_type = Execution", "enabled = True", "started = True"
    return "\n    ".join([f"Queue: {name}", *usual, *lines]) + "\n\n"


@pytest.fixture
def queues_of(document, tmp_path):
    def read(nodes, queues, server=""):
        (tmp_path / "pbsnodes.txt").write_text(nodes)
        (tmp_path / "qstat-Qf.txt").write_text(queues)
        (tmp_path / "qstat-Bf.txt").write_text(f"Server: h\n    server_state = Active\n{server}")
        return [" ".join(n["partitions"]) for n in document("nodes", "--replay", tmp_path)["nodes"]]

    return read


def test_a_real_server_that_ties_by_qlist_and_by_a_resource_of_its_own(document):
    nodes = document("nodes", "--replay", ROUTES)["nodes"]
    assert {each["name"]: each["partitions"] for each in nodes} == {
        "n1": ["workq", "desk"],
        "n2": ["workq", "desk"],
        "n3": ["workq", "accel"],
    }


@pytest.mark.parametrize(
    ("first", "second", "tie", "expected"),
    [
        ("resources_available.ib = True", "", "default_chunk.ib = True", ["all q", "all"]),
        ("resources_available.ib = True", "", "default_chunk.ib = False", ["all", "all q"]),
        ("resources_available.a = x,y", "", "resources_default.a = y", ["all q", "all"]),
        ("partition = p", "", "partition = p", ["q", "all"]),
        ("resources_available.ngpus = 2", "", "resources_min.ngpus = 1", ["all q", "all"]),
        (
            "resources_available.gm = 80gb",
            "resources_available.gm = 40gb",
            "default_chunk.gm = 80gb",
            ["all q", "all"],
        ),
        ("resources_available.qlist = x", "", "default_chunk.qlist = x", ["all q", "all"]),
        ("queue = q", "", "hasnodes = True", ["q", "all"]),
        ("resources_available.Qlist = q", "", "", ["q", "all q"]),
        ("", "", "default_chunk.mem = 2gb", ["all q", "all q"]),
        ("", "", "resources_default.place = scatter", ["all q", "all q"]),
    ],
)
def test_each_kind_of_tie(queues_of, first, second, tie, expected):
    assert (
        queues_of(node("n1", first) + node("n2", second), queue("all") + queue("q", tie))
        == expected
    )


def test_the_servers_default_holds_for_queues_without_their_own(queues_of):
    nodes = node("n1", "resources_available.kind = a") + node("n2", "resources_available.kind = b")
    queues = queue("all") + queue("q", "default_chunk.kind = b")
    assert queues_of(nodes, queues, "    default_chunk.kind = a\n") == ["all", "q"]
    assert queues_of(nodes, queue("all"), "    default_chunk.kind = a\n") == ["all", "all"]


def test_torque_ties_by_properties(queues_of):
    nodes = "".join(
        f"{name}\n     state = free\n     np = 8\n     properties = {properties}\n\n"
        for name, properties in (("n1", "fat"), ("n2", "fat,ib"))
    )
    queues = queue("all") + queue("q", "resources_default.neednodes = 1:ppn=2:fat:ib")
    assert queues_of(nodes, queues) == ["all", "all q"]


@pytest.mark.parametrize(("walltime", "nodes"), [("1h", ["n2"]), ("10h", ["n3"])])
def test_a_plan_for_a_routing_queue_is_for_its_destinations(document, walltime, nodes):
    request = "--partition", "route", "--cores", "8", "-w", walltime
    assert document("plan", "--replay", ROUTES, *request)["slot"]["nodes"] == nodes


def test_a_job_may_name_a_routing_queue(run):
    found = run("submit", "--replay", ROUTES, "--wrap", "true", "-q", "route", "--dry-run")
    assert "#PBS -q route" in found.out
    assert "route (routes to desk or accel)" in run("status", "--replay", ROUTES).out


def test_a_queue_that_cannot_be_named_is_reached_by_its_route(run, tmp_path):
    shutil.copytree(ROUTES, site := tmp_path / "routes")
    text = (site / "qstat-Qf.txt").read_text()
    text = text.replace("Queue: workq\n", "Queue: workq\n    resources_max.walltime = 00:10:00\n")
    (site / "qstat-Qf.txt").write_text(
        text.replace("Queue: accel\n", "Queue: accel\n    from_route_only = True\n")
    )
    assert (
        "#PBS -q route"
        in run("submit", "--replay", site, "--wrap", "true", "-t", "1h", "--dry-run").out
    )


def test_a_backslash_that_json_does_not_allow_costs_no_job(document, tmp_path):
    job = '"Job_Name":"a\\\\b","Job_Owner":"u@h","job_state":"Q","queue":"q"'
    variables = r""""Variable_List":{"A":"x\,y\'z"}"""
    (tmp_path / "qstat-f.json").write_text(f'{{"Jobs":{{"41.h":{{{job},{variables}}}}}}}')
    assert [each["name"] for each in document("jobs", "--replay", tmp_path)["jobs"]] == ["a\\b"]
