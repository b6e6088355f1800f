"""Open Cluster Scheduler, after the replies of a real 9.1.4, and other Grid Engines of today."""

import re
import shutil

import pytest

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.user_queries import RunningJob
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.gridengine import live_use, origin, site, values
from cluster_tui.schedulers.gridengine.assembly import count_gpus
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.hosts import ExecHost, Instance
from cluster_tui.schedulers.gridengine.submitter import GridEngineSubmitter
from tests.support import stand_ins
from tests.support.clusters import saved
from tests.support.paths import FIXTURES

CELL = FIXTURES / "gridengine/ocs-9.1.4"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(CELL, tmp_path / "cell")


def test_reservations_have_their_hosts_and_jobs_their_submit_time():
    snapshot = saved(CELL)
    assert [each.nodes for each in snapshot.reservations] == [("n3",), ("n1", "n2")]
    assert {job.name: (job.reservation, bool(job.submit)) for job in snapshot.jobs} == {
        "inside": ("4 now", False),
        "outside": ("", False),
        "held": ("", True),
    }


def test_a_job_in_a_reservation_is_not_counted_twice(document, copy):
    """The reservation has two slots and two GPUs, and its job uses one of each."""
    hosts = (copy / "qhost.xml").read_text()
    hosts = re.sub(r"(name='num_proc'[^>]*>)2", r"\g<1>8", hosts)
    (copy / "qhost.xml").write_text(re.sub(r"(name='gpu'[^>]*>)1", r"\g<1>3", hosts))
    n3 = document("nodes", "--replay", copy)["nodes"][2]
    assert (n3["cores_allocated"], n3["cores_free"]) == (1, 6)
    assert (n3["gpus_total"], n3["gpus_allocated"], n3["gpus_free"]) == (4, 1, 2)


def test_without_the_jobs_a_busy_hosts_gpus_are_not_counted(document, run, copy):
    (copy / "qstat.xml").unlink()
    assert [node["gpus_total"] for node in document("nodes", "--replay", copy)["nodes"]] == [
        0,
        0,
        None,
    ]
    assert document("status", "--replay", copy)["clusters"][0]["totals"]["gpus_total"] is None
    assert "? GPUs" in run("nodes", "--replay", copy).out


def test_a_job_that_ends_between_two_replies_leaves_the_total_alone():
    host = ExecHost("n3", gpus_left=1, queues={"all.q": Instance(8, 1, "")})
    assert count_gpus([host], [], {"n3": 2}) == {"n3": 2}


def test_an_environment_that_only_a_host_group_has():
    (queue,) = site.queue_settings([(CELL / "qconf-sq.txt").read_text()])
    rules = {"make": "$round_robin", "smp": "$pe_slots"}
    cell = Cell(values.Consumables(), queues=[queue], allocation_rules=rules)
    assert cell.environment(["$pe_slots"], ["all.q"]) == "smp"


@pytest.mark.parametrize("gpus", [1, 2, 3, 8])
def test_a_gpu_that_is_spread_over_slots_adds_up_again(gpus):
    """With gpu=0.333333 on three slots, the job ran without a GPU."""
    for slots in range(1, 257):
        (request,) = Cell(values.Consumables()).resources(slots, gpus, 0)
        assert gpus <= float(request.removeprefix("gpu=")) * slots < gpus + 1e-12


async def test_the_use_and_the_request_of_a_running_job():
    text = (CELL / "qstat-j-running.txt").read_text()

    async def run(command):
        return [text]

    job = RunningJob.of(Job.sparse("58", JobState.RUNNING, start=1))
    (step,) = (await live_use.ask(DirectConnection(run), [job], 5))[job.id].steps
    assert 2**20 < step.memory < 2**22
    kept = origin.of_queued(values.fields(text))
    assert kept.script == "#!/bin/sh\nsleep 290\n"
    assert kept.fields["extra"].startswith("-N outside -q all.q@n1 -l h_rt=300")
    assert "-v" not in kept.fields["extra"].split()


def test_other_tasks_replace_the_directive_since_a_second_one_is_refused():
    script = "#!/bin/sh\n#$ -N a -t 1-9 -tc 2\n#$-t 4\necho -t 1\n"
    submitter = GridEngineSubmitter(Cell(values.Consumables()), version="9.1.4")
    sent = submitter.command(JobRequest(), [("-t", "2-3")], script).stdin
    assert sent == "#!/bin/sh\n#$ -N a  -tc 2\n#$\necho -t 1\n"
    assert submitter.command(JobRequest(), [], script).stdin == script


def test_the_version_of_daimhs_grid_engine_is_recognised(document, monkeypatch, tmp_path):
    qstat = stand_ins.GRID_ENGINE["qstat"] | {"-help": "echo 'SGE r191.8.1.9-180-g657a9d1'"}
    kit = stand_ins.GRID_ENGINE | {"qstat": qstat}
    monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", kit))
    assert document("status")["clusters"][0]["version"] == "r191.8.1.9-180-g657a9d1"


@pytest.mark.parametrize(
    "submitted", ["1772528400", "1772528400000", "1772528400000000", "2026-03-03T09:00:00.000000"]
)
def test_a_saved_job_runs_although_it_has_no_start(document, tmp_path, submitted):
    (tmp_path / "qstat-j.xml").write_text(
        "<detailed_job_info><element><JB_job_number>5</JB_job_number><JB_owner>a</JB_owner>"
        f"<JB_job_name>n</JB_job_name><JB_submission_time>{submitted}</JB_submission_time>"
        "<JB_ja_tasks><e><JAT_status>128</JAT_status></e></JB_ja_tasks></element></detailed_job_info>"
    )
    (job,) = document("jobs", "--replay", tmp_path)["jobs"]
    assert (job["state"], job["submit"], job["start"]) == ("running", 1772528400, None)


def test_a_finished_job_keeps_its_options_but_no_relative_script():
    kept = origin.of_accounted({"submit_cmd_line": "qsub -cwd -l h_rt=40 -v X=1 b.sh in.dat"})
    assert kept.fields == {"extra": "-cwd -l h_rt=40 -v X=1", "script": "", "arguments": "in.dat"}


def test_a_limit_on_memory_is_not_called_the_default(run, tmp_path):
    (script := tmp_path / "job.sh").write_text("#!/bin/sh\n#$ -l h_vmem=500M\ntrue\n")
    printed = run("submit", "--replay", CELL, script, "--dry-run")
    assert "at most 500M a slot" in printed.out + printed.err
