import pytest

from cluster_tui.model.node import Gpus
from cluster_tui.schedulers.slurm.gres import job_gpus, node_gpus

TWO_TYPES = "gpu:v100:2,gpu:a100:1,shard:v100:8,shard:a100:4"


@pytest.mark.parametrize(
    ("gres", "used", "gpus"),
    [
        (
            "gpu:a100:4(S:0-1),gpumem:320G",
            "gpu:a100:3(IDX:0,2-3),gpumem:85899345920",
            [("a100", 4, 3, 0)],
        ),
        ("gpu:4(S:0-1)", "gpu:(null):2(IDX:0,3)", [("", 4, 2, 0)]),
        ("gpu:4", "gpu:a100:2(IDX:0-1)", [("", 4, 2, 0)]),
        ("gpu", "gpu:0", [("", 1, 0, 0)]),
        ("gpu:a100:2(S:0),gpu:a100:2(S:1)", "gpu:a100:3(IDX:0-2)", [("a100", 4, 3, 0)]),
        (
            "gpu:2080ti:3,gpu:3090:no_consume:1",
            "gpu:2080ti:1(IDX:0)",
            [("2080ti", 3, 1, 0), ("3090", 1, 0, 0)],
        ),
        (
            TWO_TYPES,
            "gpu:v100:1(IDX:0),shard:v100:1(IDX:1),shard:a100:0(IDX:N/A)",
            [("v100", 2, 1, 1), ("a100", 1, 0, 0)],
        ),
        (
            TWO_TYPES,
            "gpu:v100:1(IDX:0),shard:v100:3(-/4,3/4),shard:a100:0(0/4)",
            [("v100", 2, 1, 1), ("a100", 1, 0, 0)],
        ),
        ("gpu:a40:4,shard:32", "gpu:a40:0,shard:(null):3(1/8,0/8,2/8,0/8)", [("a40", 4, 0, 2)]),
        ("gpu:a40:4,shard:32", "gpu:a40:1,shard:9", [("a40", 4, 1, 2)]),
        ("gpu:2,mps:200", "gpu:0,mps:50(50/100,0/100)", [("", 2, 0, 1)]),
        ("(null)", "gpu:0,shard:0", []),
    ],
)
def test_gpus_from_gres(gres, used, gpus):
    assert node_gpus(gres, used, "", "") == (tuple(Gpus(*each) for each in gpus), True)


def test_without_details_tres_tells_and_untracked_types_take_the_rest():
    found = node_gpus("gpu:a100:1,gpu:v100:2", None, "gres/gpu=3,gres/gpu:a100=1", "gres/gpu=1")
    assert found == ((Gpus("a100", 1, 0), Gpus("v100", 2, 1)), True)


def test_without_details_or_tres_the_use_is_unknown():
    assert node_gpus("gpu:4", None, "", "")[1] is False


@pytest.mark.parametrize(
    ("tres", "requests", "found"),
    [
        ("cpu=1,gres/gpu=4,gres/gpu:a100=4,gres/gpumem=80G", (), (4, ("a100",), 0)),
        ("cpu=1,gres/gpu:a100=2", (), (2, ("a100",), 0)),
        ("cpu=1", (("gres:gpu:4", 8),), (32, (), 0)),
        ("cpu=1", (("gres/gpu:h100=2,cpu=4", 3),), (6, ("h100",), 0)),
        ("cpu=1", (("gpu:8", 1), ("gpu:4", 2)), (8, (), 0)),
        ("cpu=1", (("gres:gpu", 2),), (2, (), 0)),
        ("cpu=1", (("gres/shard:3", 1),), (0, (), 3)),
    ],
)
def test_a_jobs_gpus(tres, requests, found):
    assert job_gpus(tres, requests) == found
