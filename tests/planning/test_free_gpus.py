"""Which nodes have a free GPU, and whether the user may have it."""

from dataclasses import replace

import pytest

from cluster_tui.model.gpu_types import gpu_memory
from cluster_tui.model.limits import LIMITS, Measure
from cluster_tui.model.node import Gpus, NodeState, Partition, Rule
from cluster_tui.model.snapshot import Reading
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.planning.free_gpus import Allowed, free_gpus
from cluster_tui.render.cluster.free_gpus import gpu_summary
from cluster_tui.render.cluster.summary import top_line
from cluster_tui.render.layout.line import plain
from tests.planning.test_limits import MAIN, MAYA, mine, of_qos, site
from tests.support.clusters import node, selection
from tests.support.planning import calendar

A100 = (Gpus("a100", 4, 1),)
SLICES = (Gpus("1g.10gb", 4, 1), Gpus("3g.40gb", 1))


def found_on(cluster, wanted=""):
    return free_gpus(selection(cluster, wanted), calendar(cluster, identity=MAYA))


def test_only_nodes_with_a_free_gpu_are_listed_each_once_and_slices_last():
    debug = Partition("debug", time_limit=30 * MINUTE)
    nodes = [
        node("cpu"),
        node("mig", gpus=SLICES),
        node("twice", gpus=A100, partitions=("debug", "main")),
        node("taken", gpus=(Gpus("a100", 4, 4),)),
        node("coreless", allocated=8, gpus=A100),
        node("drained", gpus=A100, state=NodeState.DRAINED),
        node("small", gpus=(Gpus("t4", 2),)),
        node("large", gpus=(Gpus("h200", 2),)),
    ]
    rows = found_on(site(nodes=nodes, partitions=[debug, MAIN]))
    assert [(row.node.name, row.partition.name) for row in rows] == [
        (name, "main") for name in ("twice", "small", "large", "mig")
    ]
    assert rows[0].fields == {"hosts": "twice", "partition": "main", "gpus": "a100:1"}
    assert [plain(line) for line in gpu_summary(rows, 80)] == [
        " Free GPUs: 3 × a100 · 2 × t4 · 2 × h200",
        " Free MIG slices: 3 × 1g.10gb · 1 × 3g.40gb",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu:3g.40gb", [("3g.40gb:1", "main")]),
        ("free:1g.10gb", [("1g.10gb:1", "main")]),
        ("gpu:t4", []),
        ("partition:long", [("a100:1", "long")]),
    ],
)
def test_the_filter_chooses_the_type_and_the_partition(text, expected):
    host = node(gpus=(*A100, *SLICES, Gpus("t4", 1, 1)), partitions=("main", "long"))
    rows = found_on(site(nodes=[host], partitions=[MAIN, Partition("long")]), text)
    assert [(row.fields["gpus"], row.fields["partition"]) for row in rows] == expected


def test_limits_that_could_not_be_read_are_no_yes():
    cluster = site(nodes=[node(gpus=A100)])
    failed = replace(cluster, readings={**cluster.readings, LIMITS: Reading(error="timed out")})
    assert found_on(failed)[0].access.allowed is Allowed.UNKNOWN


def test_the_top_line_counts_slices_apart():
    cluster = site(nodes=[node("a", gpus=A100), node("b", gpus=SLICES)])
    assert "3/4 GPUs, 4/5 MIG free" in plain(top_line(selection(cluster), "", 160))


@pytest.mark.parametrize(
    ("rule", "allowed", "named"),
    [
        (Rule("account", ("astro",)), Allowed.YES, {}),
        (Rule("account", ("bio",)), Allowed.YES, {"account": "bio"}),
        (Rule("qos", ("high",)), Allowed.YES, {"qos": "high"}),
        (Rule("account", ("geo",)), Allowed.NO, {}),
        (Rule("group", ("staff",)), Allowed.UNKNOWN, {}),
    ],
)
def test_a_restricted_partition(rule, allowed, named):
    partitions = [MAIN._replace(restricted=True, rules=(rule,))]
    (row,) = found_on(site(nodes=[node(gpus=A100)], partitions=partitions))
    assert row.access.allowed is allowed
    assert row.fields == {"hosts": "n1", "partition": "main", "gpus": "a100:1", **named}


def test_limits_say_no_or_not_now_and_put_the_node_last():
    limits = [
        of_qos(name, *limit)
        for name in ("normal", "high")
        for limit in (("gpus:a100", 0, Measure.JOB), ("gpus:v100", 1))
    ]
    nodes = [node(name, gpus=(Gpus(name, 4, 1),)) for name in ("a100", "v100", "x")]
    held = {"cores": 1, "gpus": 1, "gpu_types": ("v100",), "user": "maya"}
    jobs = [mine("1", "v100", HOUR, **held), mine("2", "v100", HOUR, qos="high", **held)]
    rows = found_on(site(limits, jobs, nodes))
    assert [(row.node.name, row.access.allowed) for row in rows] == [
        ("x", Allowed.YES),
        ("v100", Allowed.AT_A_LIMIT),
        ("a100", Allowed.NO),
    ]
    assert "QOS normal allows 0 a100 GPUs" in rows[-1].access.cause


@pytest.mark.parametrize(
    ("gpu_type", "features", "gigabytes"),
    [
        ("nvidia_a100-sxm4-80gb", (), 80),
        ("nvidia_h100_80gb_hbm3", (), 80),
        ("nvidia_a100_80gb_pcie_3g.40gb", (), 40),
        ("1g.10gb", (), 10),
        ("tesla_t4", (), 16),
        ("a100", ("512gb", "a100-40g"), 40),
        ("v100", ("GPU_MEM:32GB",), 32),
        ("", ("vram24",), 24),
        ("a100", ("512gb", "ib100g"), None),
        ("h200_1g", (), None),
        ("a40-8q", (), None),
        ("rtx_2080", (), None),
    ],
)
def test_the_memory_of_a_gpu_is_read_only_from_names_that_are_about_it(
    gpu_type, features, gigabytes
):
    host = node(gpus=(Gpus(gpu_type, 1),), features=features)
    assert gpu_memory(gpu_type, host) == (gigabytes and gigabytes * GIB)
