import random
from dataclasses import replace

import pytest

from cluster_tui.model.job import JobState
from tests.support.clusters import job, node, saved, snapshot


def shares(picture, name):
    return {job.id: share[:3] for job, share in picture.placement.on(name)}


@pytest.mark.parametrize("release", ["22.05", "26.05"])
def test_deduced_shares_equal_the_ones_slurm_tells(release):
    told = saved(release)
    deduced = replace(told, jobs=tuple(job._replace(shares=()) for job in told.jobs))
    assert shares(deduced, "cpu01")["11"] == (10, 0, True)
    assert shares(deduced, "cpu02")["11"] == (13, 0, True)
    for name in told.node_by_name:
        assert shares(deduced, name) == shares(told, name)


def test_one_settled_job_settles_the_next():
    nodes = [node("a", allocated=1), node("b", allocated=7), node("c", allocated=6)]
    picture = snapshot(nodes, [job("1", on="a b", cores=6), job("2", on="b c", cores=8)])
    assert shares(picture, "b") == {"1": (5, 0, True), "2": (2, 0, True)}


def test_a_real_choice_is_marked_as_an_estimate():
    nodes = [node("a", allocated=5), node("b", allocated=5)]
    picture = snapshot(nodes, [job("1", on="a b", cores=4), job("2", on="a b", cores=6)])
    assert shares(picture, "a") == {"1": (2, 0, False), "2": (3, 0, False)}
    assert picture.placement.estimated_nodes == {"a", "b"}


def test_the_cores_of_hidden_jobs_are_not_given_to_mine():
    nodes = [node("a", allocated=8), node("b", allocated=2)]
    assert shares(snapshot(nodes, [job(on="a b", cores=4)]), "a") == {"1": (2, 0, False)}


def test_a_suspended_job_keeps_only_its_gpus():
    stopped = job(on="n1", cores=4, gpus=1, state=JobState.SUSPENDED)
    assert shares(snapshot([node()], [stopped]), "n1") == {"1": (0, 1, True)}


def test_what_is_called_exact_is_true():
    rng = random.Random(1)
    exact = 0
    for _ in range(300):
        names = [f"n{i}" for i in range(rng.randint(2, 9))]
        truth = [
            {
                name: rng.randint(1, 5)
                for name in rng.sample(names, rng.randint(1, min(4, len(names))))
            }
            for _ in range(rng.randint(1, 6))
        ]
        nodes = [node(name, 64, sum(held.get(name, 0) for held in truth)) for name in names]
        jobs = [
            job(str(i), on=" ".join(held), cores=sum(held.values())) for i, held in enumerate(truth)
        ]
        placement = snapshot(nodes, jobs).placement
        for each, held in zip(jobs, truth, strict=True):
            found = {name: placement.share(each, name) for name in held}
            assert sum(share.cores for share in found.values()) == each.cores
            assert all(share.cores == held[name] for name, share in found.items() if share.exact)
            exact += len(held) > 1 and all(share.exact for share in found.values())
    assert exact > 100
