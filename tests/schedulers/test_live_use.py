"""What PBS and Grid Engine report of a running job."""

import pytest

from cluster_tui.efficiency.series import JobSeries
from cluster_tui.model.units import MIB
from cluster_tui.model.user_queries import LiveUse, RunningJob
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.gridengine import live_use
from cluster_tui.schedulers.pbs.tracker import PbsTracker
from tests.support.paths import FIXTURES


def replying(text):
    async def run(command):
        return text.splitlines(keepends=True)

    return DirectConnection(run, PbsTracker(torque=False, unwrapped=False))


def running(*ids):
    return tuple(RunningJob(id, id, "alice", 1000) for id in ids)


def use_of(sample):
    series = JobSeries()
    series.add(sample)
    return series.use


async def test_pbs():
    text = (FIXTURES / "pbs/openpbs-answers/qstat-fw.txt").read_text()
    text = text.replace("cput = 00:00:00", "cput = 00:10:12", 1)
    answer = await replying(text).need(LiveUse(running("6.head", "99.head")))
    use = use_of(answer["6.head"])
    assert (use.cores_busy, use.peak_memory) == (pytest.approx(2, rel=0.01), 5588 * 1024)
    assert answer["99.head"] == "PBS has no figure yet"


async def test_grid_engine():
    text = """\
job_number:                 7
usage         1:            cpu=00:01:00, mem=0.03044 GBs, io=0.19846, vmem=200.000M, maxvmem=288.000M
usage         2:            cpu=00:00:00, mem=0.00000 GBs, io=0.00000, vmem=N/A, maxvmem=N/A
job_number:                 8
usage    1:  wallclock=1:00:00:00, cpu=3:00:00:00, vmem=9.000G, maxvmem=9.000G, rss=1.000M, maxrss=2.000M
"""  # noqa: E501
    answer = await live_use.ask(replying(text), running("7.1", "7.2", "8"), lag=40)
    use = use_of(answer["7.1"])
    assert (use.memory, use.peak_memory, use.is_virtual) == (200 * MIB, 288 * MIB, True)
    assert answer["7.2"] == "its host has not reported it yet"
    use = use_of(answer["8"])
    assert (round(use.cores_busy, 2), use.memory, use.is_virtual) == (3, MIB, False)
