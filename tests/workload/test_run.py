import json
import os
import re
import signal

import pytest

from cluster_tui.model.errors import RefusedError
from cluster_tui.model.node import Node, NodeState, Partition
from cluster_tui.model.units import GIB, HOUR
from cluster_tui.workload.entries import Machine, Workload, WorkloadJob
from cluster_tui.workload.scaling import FILL, Routes, fit
from tests.support.clusters import snapshot as picture

RUN = ("workload", "run", "example:week.swf", "--first", 3, "--speed", 10_000)


def fitted(cores, scale=None, runtime=600, **limits):
    """On 4 nodes of 16 cores in service, from a machine of 128."""
    states = [NodeState.IDLE] * 4 + [NodeState.DOWN]
    nodes = [Node(f"n{i}", state, "", ("p",), 16, 0, 64 * GIB) for i, state in enumerate(states)]
    cluster = picture(nodes, partitions=(Partition("p", True, **limits),))
    workload = Workload(
        "w", [WorkloadJob("j", "u", "", 0, runtime, runtime, cores)], Machine(128, 1), {}
    )
    return fit(workload, cluster, Routes({}, {}), 2, scale)


@pytest.mark.parametrize(
    ("cores", "scale", "shape"),
    [(128, None, (4, 16)), (1, None, (1, 1)), (40, FILL, (2, 10)), (40, 1, (3, 13))],
)
def test_jobs_keep_their_share_of_the_machine(cores, scale, shape):
    [job] = (found := fitted(cores, scale)).sleepers
    assert (job.nodes, job.cores, job.seconds, job.walltime) == (*shape, 300, 360)
    assert not found.changes


def test_what_is_cut_down_to_a_partition_is_counted():
    [job] = (found := fitted(128, runtime=9 * HOUR, max_nodes=2, time_limit=HOUR)).sleepers
    assert (job.nodes, job.seconds, job.walltime) == (2, HOUR - 60, HOUR)
    assert list(found.changes.values()) == [1, 1]


def test_nothing_is_submitted_in_a_dry_run_or_unasked(fake_slurm, run, document):
    argv = (*RUN[:3], "--first", 20, "-p", "1=debug", "-p", "batch", "--qos", "2=normal")
    routes = {
        (j["class"], j["partition"], j["qos"]) for j in document(*argv, "--dry-run")["planned"]
    }
    assert routes == {("1", "debug", None), ("2", "batch", "normal")}
    assert "give -y" in run(*RUN, exit_code=2).err
    assert "read_only" in run(*RUN, "-y", "--read-only", exit_code=2).err
    assert "has no class 7" in run(*RUN, "-y", "-p", "7=debug", exit_code=2).err
    assert "did you mean debug?" in run(*RUN, "-y", "-p", "debg", exit_code=2).err
    assert not fake_slurm.ran("sbatch")


def test_a_run_to_its_end(fake_slurm, document):
    fake_slurm.on_poll = fake_slurm.finish_all
    found = document(*RUN, "-y")
    assert (found["ids"], found["jobs"], found["completed"]) == (["901", "902", "903"], 3, 3)
    assert [task.name for task in fake_slurm.tasks.values()] == [
        f"{found['tag']}-{n}" for n in (1, 2, 3)
    ]
    assert all(re.search(r"^sleep \d+", script, re.M) for script in fake_slurm.scripts)


def test_an_interrupt_cancels_only_its_own_jobs(fake_slurm, run):
    def interrupt_once():
        if "901" in fake_slurm.tasks:
            fake_slurm.on_poll = lambda: None
            os.kill(os.getpid(), signal.SIGINT)

    fake_slurm.add("700")
    fake_slurm.on_poll = interrupt_once
    found = json.loads(run(*RUN[:5], "-y", "--json", exit_code=130).out)
    assert (found["ids"], found["jobs"], found["mean_wait"]) == (["901"], 0, None)
    assert {id: task.state for id, task in fake_slurm.tasks.items()} == {
        "700": "PENDING",
        "901": "CANCELLED",
    }


def test_it_gives_up_on_a_scheduler_that_refuses_everything(fake_slurm, run):
    fake_slurm.ignored, fake_slurm.answers = {"sbatch"}, {"sbatch": RefusedError("over quota")}
    printed = run(*RUN, "--first", 50, "-y", exit_code=1)
    assert "job 5: over quota" in printed.err
    assert len(fake_slurm.ran("sbatch")) == 5
