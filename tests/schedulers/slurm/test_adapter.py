import json

import pytest

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.base import Options
from cluster_tui.schedulers.slurm.adapter import Slurm
from tests.support.clusters import reply, saved, saved_text, selection
from tests.support.paths import SLURM


@pytest.mark.parametrize("case", sorted(path.name for path in (SLURM / "cases").iterdir()))
def test_cases(case):
    expected = json.loads(saved_text(f"cases/{case}/expected.json"))
    del expected["why"]
    totals = selection(saved(f"cases/{case}")).totals._asdict()
    assert {key: totals[key] for key in expected} == expected


@pytest.mark.parametrize("release", ["17.11", "20.11", "26.05"])
def test_the_same_small_cluster_reads_the_same_on_each_release(release):
    picture = saved(f"small-{release}")
    assert tuple(selection(picture).totals) == (4, 48, 10, 6, 4, 1, 3, 5, 13)
    assert [node.state for node in picture.nodes] == ["drained", "down", "maintenance", "mixed"]
    assert picture.about.version.startswith(release)
    assert picture.notices == ()


def test_ten_thousand_nodes_with_gpus_missing_from_tres():
    picture = saved("big")
    totals = selection(picture).totals
    assert (totals.nodes, totals.cores_total, totals.gpus_total) == (10_000, 864_000, 6_000)
    assert (len(picture.jobs), totals.jobs_running) == (49_783, 19_783)
    running = [job for job in picture.jobs if job.state == "running"]
    assert sum(job.cores for job in running) == totals.cores_allocated
    assert sum(job.gpus for job in running) == totals.gpus_allocated > 0


@pytest.mark.parametrize(("release", "program"), [("17.11", "scontrol"), ("20.11", "squeue")])
async def test_squeue_is_used_where_it_has_delimiters(release, program):
    commands = []

    async def run(command):
        commands.append(command)
        return reply(saved_text(f"small-{release}/{command.saved_as}"))

    jobs = await DirectConnection(run, Slurm(Options())).need(JOBS)
    assert len(jobs.records) == 11
    assert commands[-1].argv[0] == program
    assert "SQUEUE_" in commands[-1].unset


def _ask_for_nodes(slurm, run):
    return DirectConnection(run, slurm).need(NODES)


@pytest.mark.parametrize(
    ("ask", "words", "error"),
    [
        (_ask_for_nodes, "slurm_load_node error: Access/permission denied", MissingError),
        (Slurm.probe, "fatal: Could not establish a configuration source", NotInstalledError),
    ],
)
async def test_failures_that_asking_again_will_not_mend(ask, words, error):
    async def run(command):
        raise SchedulerError(words)

    with pytest.raises(error):
        await ask(Slurm(Options()), run)
