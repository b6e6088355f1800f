"""Each scheduler's real answers about finished jobs."""

import pytest

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.user_queries import QueuedJobs
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.gridengine import tracker as gridengine
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.pbs.tracker import PbsTracker
from cluster_tui.schedulers.slurm import own_jobs as slurm
from tests.support.clusters import SAVED_SACCT_FIELDS
from tests.support.paths import FIXTURES, SLURM


def answering(*names, folder="pbs/openpbs-answers"):
    replies = iter(names)

    async def run(command):
        return (FIXTURES / folder / next(replies)).read_text().splitlines(keepends=True)

    return run


def outcomes(reports):
    return {report.id: (report.state, report.exit_code) for report in reports}


async def on_pbs(*names, torque=False, **more):
    tracker = PbsTracker(torque=torque, unwrapped=False)
    return await DirectConnection(answering(*names, **more), tracker).need(
        QueuedJobs("alice", (Ref("1"),))
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ok", {"0.head": ("completed", 0)}),
        ("exit3", {"1.head": ("failed", 3)}),
        ("timeout", {"2.head": ("timeout", None)}),
        ("deleted", {"3.head": ("cancelled", None)}),
        ("never-ran", {"5.head": ("cancelled", None)}),
        ("array", {f"4[{n}].head": ("completed", 0) for n in (1, 2, 3)}),
    ],
)
async def test_openpbs_history(name, expected):
    assert outcomes(await on_pbs(f"qstat-xf-{name}.out")) == expected


async def test_openpbs_without_history_or_with_an_unknown_id_knows_nothing():
    assert await on_pbs("qstat-xf-unknown.err") == []
    assert await on_pbs("qstat-xf-history-off.err", "qstat-f-finished.err") == []


async def test_an_openpbs_server_that_is_down_has_not_forgotten_the_job():
    with pytest.raises(SchedulerError, match="cannot connect"):
        await on_pbs("qstat-server-down.err")


async def test_torque_tells_its_queue():
    reports = await on_pbs("qstat-f.txt", torque=True, folder="pbs/torque-6")
    assert {"running", "pending"} <= {report.state for report in reports}


def test_grid_engine_needs_both_its_fields_for_a_success():
    text = (FIXTURES / "gridengine/8.1.9/qacct-j.txt").read_text()
    reports = gridengine.parse_accounting([text], Consumables())
    assert {report.name: (report.state, report.exit_code) for report in reports} == {
        "done_array": ("completed", 0),
        "done_ok": ("completed", 0),
        "done_exit3": ("failed", 3),
        "done_deleted": ("cancelled", None),
        "done_timeout": ("timeout", None),
        "goes_Eqw": ("failed", None),
    }
    assert [report.id for report in reports if report.array_id] == ["3.1", "3.2", "3.3"]


def test_slurm_accounts():
    with (SLURM / "22.05/sacct.txt").open() as file:
        reports = {report.id: report for report in slurm.parse_accounting(file, SAVED_SACCT_FIELDS)}
    found = outcomes(reports.values())
    assert [found[id] for id in ("12_1", "12_2", "20", "21_3", "57")] == [
        ("completed", 0),
        ("failed", 3),
        ("cancelled", None),
        ("cancelled", None),
        ("timeout", None),
    ]
    assert (reports["12_1"].raw_id, reports["21_3"].start) == ("13", None)
    assert reports["128"].cpu_efficiency is None  # it was killed, and its children are uncounted
    assert reports["128"].memory_efficiency == pytest.approx(4852 / 1024 / 1000)
