"""Each scheduler's real answers about finished jobs."""

import re

import pytest

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.user_queries import QueuedJobs
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.gridengine import accounting
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.pbs import listing
from cluster_tui.schedulers.pbs.tracker import PbsTracker, parse_tasks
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
    reports = await on_pbs(*["qstat-f.txt"] * 2, torque=True, folder="pbs/torque-6")
    assert {"running", "pending"} <= {report.state for report in reports}


ENDINGS = {
    "ok": ("completed", 0),
    "three": ("failed", 3),
    "selfkill": ("failed", 137),
    "selfterm": ("failed", 143),
    "segv": ("failed", 139),
    "childkill": ("failed", 137),
    "doomed": ("failed", 1),
    **dict.fromkeys(("deleted", "deaf", "tidy", "tidy0"), ("cancelled", None)),
    **dict.fromkeys(("unstarted", "orphan"), ("cancelled", None)),
    "late": ("timeout", None),
    "memory": ("out_of_memory", None),
}
PRO_ENDINGS = FIXTURES / "pbs/openpbs-answers/qstat-xf-endings.out"
TORQUE_ENDINGS = FIXTURES / "pbs/torque-6.1.3/qstat-f-endings.txt"


def by_name(reports):
    return {report.name: (report.state, report.exit_code) for report in reports}


def pbs_endings(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return by_name(parse_tasks(list(listing.records(text.splitlines(True), listing.JOBS))))


def test_every_ending_on_openpbs():
    assert pbs_endings(PRO_ENDINGS) == ENDINGS | {"cpu": ("failed", 137)}


@pytest.mark.parametrize("path", [PRO_ENDINGS, TORQUE_ENDINGS])
def test_a_job_that_pbs_has_deleted_for_its_dependency_says_so(path):
    jobs = parse_tasks(list(listing.records(path.read_text().splitlines(True), listing.JOBS)))
    assert [job.name for job in jobs if "dependency" in job.outcome.remark] == ["orphan"]


def test_every_ending_on_torque():
    """Its job `memory` has the exit status of a deletion."""
    assert pbs_endings(TORQUE_ENDINGS) == ENDINGS | {
        "cpu": ("failed", None),
        "STDIN": ("completed", 0),
    }


@pytest.mark.parametrize(
    ("path", "old", "new", "name", "state"),
    [
        (PRO_ENDINGS, "= -29", "= 271", "late", "timeout"),  # up to OpenPBS 20
        (PRO_ENDINGS, "= -27", "= 271", "memory", "out_of_memory"),
        (PRO_ENDINGS, "= -29", "= -11", "late", "failed"),  # Torque's number for a time-out
        (TORQUE_ENDINGS, "= -11", "= 271", "late", "timeout"),  # Torque 2.5
        (TORQUE_ENDINGS, "= 271", "= -10", "memory", "out_of_memory"),
        (TORQUE_ENDINGS, "= 271", "= 265", "deaf", "unknown"),
        (TORQUE_ENDINGS, "nodect = 2", "nodect = 1", "memory", "unknown"),
    ],
)
def test_the_exit_statuses_of_other_releases(path, old, new, name, state):
    assert pbs_endings(path, (old, new))[name][0] == state


@pytest.mark.parametrize(
    ("substate", "there", "expected"),
    [(42, True, "completed"), (42, False, "pending"), (92, False, "unknown")],
)
async def test_a_moved_job_is_followed_to_its_new_server(substate, there, expected):
    async def run(command):
        if command.argv[-1] != "0.head@peer":
            fields = "Job_Name = a", "Job_Owner = alice@h", "job_state = M", "queue = q@peer"
            return [
                "Job Id: 0.head\n",
                *(f"    {f}\n" for f in (*fields, f"substate = {substate}")),
            ]
        name = "qstat-xf-ok.out" if there else "qstat-server-down.err"
        return await answering(name)(command)

    connection = DirectConnection(run, PbsTracker(torque=False, unwrapped=False))
    (job,) = await connection.need(QueuedJobs("alice", (Ref("0"),)))
    assert job.state == expected


async def on_ocs(*replacements, has_file=True, queue_limit=None):
    cell = FIXTURES / "gridengine/ocs-9.1.4"

    async def run(command):
        if not has_file:
            raise SchedulerError("no such file")
        return (cell / "accounting.jsonl").read_text().splitlines()

    text = (cell / "qacct-j.txt").read_text()
    for old, new in replacements:
        text = re.sub(old, new, text)
    listed = await accounting.with_requests(run, accounting.records([text]))
    jobs = accounting.latest_jobs(listed, Consumables(), {"all.q": queue_limit})
    return by_name(job._replace(name="notified") if job.id == "32" else job for job in jobs)


async def test_every_ending_on_open_cluster_scheduler():
    assert await on_ocs() == {
        "ok": ("completed", 0),
        "three": ("failed", 3),
        "segv": ("failed", 139),
        "cpu": ("failed", 137),
        "selfkill": ("unknown", None),
        **dict.fromkeys(("deleted", "warned"), ("cancelled", None)),
        **dict.fromkeys(("late", "soft", "notified"), ("timeout", None)),
        **dict.fromkeys(("memory", "rss"), ("out_of_memory", None)),
    }


@pytest.mark.parametrize(("queue_limit", "state"), [(None, "failed"), (5, "timeout")])
async def test_a_kill_at_a_limit_that_the_job_did_not_name(queue_limit, state):
    found = await on_ocs((" -l h_rt=5", ""), has_file=False, queue_limit=queue_limit)
    assert found["late"][0] == state


@pytest.mark.parametrize(
    "request_text", ["-l s_rt=5", "-soft -l h_rt=5", "-l h_rss=1M", "job.sh -l h_rt=5"]
)
async def test_a_limit_that_need_not_kill_does_not_make_a_deletion_a_failure(request_text):
    edits = ("deleted_by.*\n", ""), ("(-N deleted -j y) .*", rf"\1 {request_text}")
    assert (await on_ocs(*edits))["deleted"][0] == "unknown"


async def test_before_9_1_2_a_deletion_is_not_guessed():
    found = await on_ocs(("deleted_by.*\n", ""))
    names = "deleted", "warned", "late", "memory"
    assert [found[name][0] for name in names] == ["unknown", "unknown", "timeout", "out_of_memory"]


@pytest.mark.parametrize(("limit", "state"), [("h_rt", "timeout"), ("h_vmem", "out_of_memory")])
async def test_univa_names_the_limit(limit, state):
    found = await on_ocs(("100 : assumedly after job", f"44  : execd enforced {limit} limit"))
    assert found["selfkill"][0] == state


def test_grid_engine_needs_both_its_fields_for_a_success():
    text = (FIXTURES / "gridengine/8.1.9/qacct-j.txt").read_text()
    reports = accounting.latest_jobs(accounting.records([text]), Consumables(), {})
    assert {report.name: (report.state, report.exit_code) for report in reports} == {
        "done_array": ("completed", 0),
        "done_ok": ("completed", 0),
        "done_exit3": ("failed", 3),
        "done_deleted": ("unknown", None),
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
