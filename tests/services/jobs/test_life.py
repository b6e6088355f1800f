"""From submit to resubmit, on the command line and from Python."""

import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from cluster_tui.api import Cluster, FieldError, InputError, JobRequest
from cluster_tui.model.errors import SchedulerError
from cluster_tui.services.jobs.drafts import load_draft
from cluster_tui.services.jobs.folders import Folders
from cluster_tui.services.jobs.store import Store
from tests.support.paths import FIXTURES

ARRAY = ("submit", "--wrap", "./fit", "--array", "1-6%2", "-t", "1h", "--cores", "2")


@pytest.fixture
def waited(run):
    def waited(*argv, exit_code=1):
        jobs = json.loads(run("wait", *argv, "--json", exit_code=exit_code).out)["jobs"]
        return {job["id"]: (job["state"], job["exit_code"]) for job in jobs}

    return waited


def records(tmp_path):
    return sorted(tmp_path.glob("state/cluster-tui/jobs/*/*"))


def test_only_the_failed_tasks_run_again_with_the_same_options(slurm, run, document, waited):
    assert run(*ARRAY, "--start", "+1h", "-d", "7").out == "901\n"
    slurm.finish_all("901_2", "901_5")
    outcomes = waited("901")
    assert [id for id in outcomes if outcomes[id] == ("failed", 3)] == ["901_2", "901_5"]
    assert len(outcomes) == 6

    assert document("resubmit", "901")["tasks"] == [2, 5]
    assert slurm.ran("sbatch")[1] == ("sbatch", "--parsable", "--array=2,5%2")
    assert slurm.scripts[0] == slurm.scripts[1]

    assert "2 pending" in run("resubmit", "901", exit_code=1).err
    slurm.finish_all("902_5")
    assert document("resubmit", "901")["tasks"] == [5]
    assert document("resubmit", "901_1")["tasks"] == [1]
    assert "--copy" in run("resubmit", "901", "--all", exit_code=1).err
    slurm.finish_all()
    assert document("resubmit", "901", "--all")["tasks"] == [1, 2, 3, 4, 5, 6]


def test_retries_end_with_the_last_attempt_at_each_task(slurm, run):
    slurm.on_poll = lambda: slurm.finish_all("901_2", "901_5", "902_5", "903_5")
    found = json.loads(run(*ARRAY, "--retries", "2", "--json", exit_code=1).out)
    assert {job["task"]: job["id"] for job in found["jobs"] if job["task"] in (2, 5)} == {
        2: "902_2",
        5: "903_5",
    }
    assert (len(found["jobs"]), len(slurm.ran("sbatch"))) == (6, 3)


def test_what_somebody_has_resubmitted_is_waited_for_and_not_retried(slurm, run, waited):
    run(*ARRAY)
    slurm.finish_all("901_2")
    run("resubmit", "901")
    polls = count()
    slurm.on_poll = lambda: next(polls) == 3 and slurm.finish_all()
    assert "902_2" in waited("901", "--retries", "1", exit_code=0)
    assert len(slurm.ran("sbatch")) == 2


def test_one_task_is_not_kept_waiting_by_the_others(slurm, run, waited):
    run(*ARRAY)
    slurm.tasks["901_1"].end("COMPLETED", queued=False)
    assert waited("901_1", exit_code=0) == {"901_1": ("completed", 0)}


def test_the_queue_is_enough_while_the_accounts_are_down(slurm, run, waited):
    run("submit", "--wrap", "true")
    slurm.finish_all()
    slurm.answers["sacct"] = SchedulerError("sacct failed: Connection refused")
    assert waited("901", exit_code=0) == {"901": ("completed", 0)}


def test_named_tasks_that_nobody_knows_are_unknown(slurm, run, waited):
    slurm.has_accounts = False
    slurm.add("7_2", state="COMPLETED")
    assert waited("7_[1-2]") == {"7_1": ("unknown", None), "7_2": ("completed", 0)}
    assert "may be missing" in run("wait", "7").err


def test_a_job_that_beats_the_action_is_reported_as_it_is(slurm, run):
    slurm.add("5")
    slurm.add("6")
    slurm.on_poll = lambda: len(slurm.ran("squeue")) == 2 and slurm.tasks["6"].end("RUNNING")
    printed = run("hold", "5", "6", exit_code=1)
    assert (printed.out, printed.err) == ("held 5\n", "cluster-tui: not held: 6 is running\n")


def test_a_dependency_is_respelt(slurm, run):
    run("submit", "--wrap", "true", "-d", "afterok:812.3,813[],814")
    assert slurm.ran("sbatch")[0][-1] == "--dependency=afterok:812_3:813:814"


def test_a_cancelled_job_is_not_retried(slurm, run):
    slurm.on_poll = lambda: slurm.tasks["901"].end("CANCELLED")
    run("submit", "--wrap", "true", "--retries", "2", exit_code=1)
    assert len(slurm.ran("sbatch")) == 1


def test_many_jobs_take_one_poll_and_outlast_a_failed_one(slurm):
    polls = count(1)

    def on_poll():
        if (number := next(polls)) == 2:
            raise SchedulerError("squeue gave no answer")
        if number == 3:
            slurm.finish_all()

    with Cluster(interval=1) as cluster:
        jobs = [cluster.submit(JobRequest(command="true"), name=f"n{n}") for n in range(20)]
        slurm.on_poll = on_poll
        assert {report.state for report in cluster.wait(jobs)} == {"completed"}
        with pytest.raises(FieldError, match="walltime"):
            cluster.submit(command="true", walltime=5)
    polled = [argv for argv in slurm.ran("squeue") if "--user=maya" in argv]
    assert (len(polled), len(slurm.ran("squeue")), len(slurm.ran("sacct"))) == (3, 23, 1)
    assert sum("node" in argv for argv in slurm.ran("scontrol")) == 1


def test_a_job_that_vanished_did_not_complete(slurm, run, waited):
    slurm.has_accounts = False
    run(*ARRAY)
    slurm.finish_all()
    slurm.tasks["901_4"].queued = False
    assert waited("901")["901_4"] == ("unknown", None)
    assert waited("77") == {"77": ("unknown", None)}
    assert "1 unknown" in run("resubmit", "901", exit_code=1).err


def test_the_record_keeps_what_the_scheduler_forgets(slurm, run, waited):
    run("submit", "--wrap", "true")
    slurm.tasks["901"].end("TIMEOUT", accounted=False)
    assert waited("901") == {"901": ("timeout", None)}
    slurm.tasks.clear()
    assert waited("901") == {"901": ("timeout", None)}


def test_accounts_that_lag_are_waited_for(slurm, run, waited):
    run("submit", "--wrap", "true")
    slurm.tasks["901"].end("RUNNING", queued=False)
    slurm.on_poll = lambda: len(slurm.ran("squeue")) == 4 and slurm.tasks["901"].end("COMPLETED")
    assert waited("901", exit_code=0) == {"901": ("completed", 0)}


def test_an_id_that_has_come_round_is_not_the_old_job(slurm, run, waited):
    run("submit", "--wrap", "true")
    slurm.tasks["901"].end("COMPLETED", queued=False, submit=1_000_000_000)
    assert waited("901") == {"901": ("unknown", None)}


def test_a_stray_row_of_the_accounts_is_no_task(slurm, run, waited):
    run(*ARRAY)
    slurm.add("901", queued=False)
    slurm.finish_all()
    assert len(waited("901", exit_code=0)) == 6


def test_waiting_gives_up_on_a_job_that_can_never_start(slurm, run):
    slurm.add("5", reason="DependencyNeverSatisfied")
    assert "It cannot start" in run("wait", "5", exit_code=1).err


def test_actions_are_checked_and_touch_only_what_is_named(slurm, run, document):
    run(*ARRAY)
    assert document("hold", "901_[2-3]")["held"] == ["901_2", "901_3"]
    assert document("release", "901")["released"] == ["901_2", "901_3"]
    assert document("cancel", "901_4")["cancelled"] == ["901_4"]
    assert slurm.ran("scancel") == [("scancel", "901_4")]
    slurm.ignored = {"scancel"}
    assert "not cancelled: 901 (tasks 1-3,5-6) is pending" in run("cancel", "901", exit_code=1).err


def test_what_cannot_be_cancelled_is_said(slurm, run):
    slurm.add("5", user="tomas", state="RUNNING")
    slurm.add("6", state="COMPLETED")
    slurm.add("7")
    error = run("cancel", "5", "6", "7", "8", exit_code=1).err
    assert "5 is tomas's; 6 has ended (completed); 8 is not in your queue" in error
    assert slurm.ran("scancel") == [("scancel", "7")]


@pytest.mark.parametrize(
    "argv",
    [ARRAY, ("cancel", "5"), ("hold", "5"), ("resubmit", "5"), ("wait", "5", "--retries", "1")],
)
def test_read_only_sends_nothing_and_the_sites_cannot_be_undone(
    slurm, run, argv, tmp_path, monkeypatch
):
    slurm.add("5")
    assert "read_only" in run(*argv, "--read-only", exit_code=2).err
    (tmp_path / "site/config.toml").write_text("read_only = true")
    monkeypatch.setenv("CLUSTER_TUI_READ_ONLY", "false")
    assert "read_only" in run(*argv, exit_code=2).err
    assert "read_only" in run("plan", "-N", "1", "--book", exit_code=2).err
    assert not slurm.ran("sbatch") + slurm.ran("scancel")
    assert slurm.tasks["5"].reason == "Priority"


def test_variables_neither_overrule_fields_nor_leak_the_login(slurm, run):
    run(*ARRAY)
    (unset,) = (command.unset for command in slurm.commands if command.argv[0] == "sbatch")
    assert {"SBATCH_TIMELIMIT", "CLUSTER_TUI_PASSWORD"} <= set(unset)
    assert "SBATCH_ACCOUNT" not in unset


def test_records_are_private_and_a_damaged_one_costs_only_itself(slurm, run, tmp_path):
    for _ in range(3):
        run("submit", "--wrap", "true")
    slurm.finish_all()
    first, second, _ = records(tmp_path)
    assert [path.stat().st_mode & 0o777 for path in (first, first.parent)] == [0o600, 0o700]
    first.write_text(first.read_text()[:40])
    second.write_text('{"format": 2}')
    error = run("wait", "901", "902", "903").err
    assert f"skipped the record {first}" in error
    assert "a later cluster-tui" in error
    assert second.read_text() == '{"format": 2}'
    run("resubmit", "903")


def test_a_state_folder_that_cannot_be_written_stops_no_job(slurm, run, tmp_path):
    (tmp_path / "state").write_text("a file")
    printed = run("submit", "--wrap", "true")
    assert (printed.out, "cannot keep a record" in printed.err) == ("901\n", True)


def test_format_1_opens_whole(tmp_path):
    folder = shutil.copytree(FIXTURES / "records/format-1", tmp_path / "jobs/old")
    store = Store(Folders(tmp_path, "old"))
    for record in store.since(0):
        before = json.loads((folder / record.file_name).read_text())
        store.save(record)
        assert json.loads((folder / record.file_name).read_text()).items() >= before.items()
    found = store.find({"83", "175"})
    assert (found["83"].tasks, found["83"].task_ids) == ((2, 5), ("83", "84"))
    assert [r.task for r in found["175"].outcomes if r.state == "failed"] == [2, 5]
    assert (load_draft(folder / "draft.json")["walltime"], store.notices) == ("12h", [])


def test_a_log_is_found_by_its_pattern_and_followed_to_the_end(slurm, run):
    run(*ARRAY, "-o", "100%%-%x-%A-%a.txt")
    assert "does not exist yet: the job is pending" in run("log", "901_2", exit_code=1).err
    (path := Path("100%-fit-901-2.txt")).write_text("one\n10%\r")

    def on_poll():
        if len(slurm.ran("squeue")) == 4:
            with path.open("a") as file:
                file.write("\x1b[32mdone\x1b[0m\x1b]0;title\x07\nno end")
            slurm.finish_all("901_2")

    slurm.on_poll = on_poll
    assert run("log", "-f", "901_2").out == "one\ndone\nno end\n"
    assert run("log", "901", "-n", "1").out == "no end\n"
    assert run("log", "901", "--path").out == f"{path.absolute()}\n"
    assert "never written" in run("log", "901_1", exit_code=1).err


@pytest.mark.parametrize("command", ["resubmit", "log", "wait", "cancel"])
@pytest.mark.parametrize("submitted", [ARRAY, ("submit", "--wrap", "true")])
def test_a_task_that_was_never_submitted_is_an_error(slurm, run, command, submitted):
    run(*submitted)
    slurm.finish_all()
    assert "901 has no task 9" in run(command, "901_9", exit_code=2).err
    assert len(slurm.ran("sbatch")) == 1


def test_a_folder_for_the_output_holds_it_and_must_be_writable(slurm, run, document, monkeypatch):
    Path("logs").mkdir()
    told = document("submit", "--wrap", "./fit", "-o", "logs")
    assert told["output"] == str(Path("logs/fit-901.out").absolute())
    monkeypatch.setattr("os.access", lambda *_: False)  # root can write anywhere
    assert "cannot write its log" in run("submit", "--wrap", "./fit", exit_code=1).err


@pytest.mark.parametrize(("status", "reason"), [(4021, "Slurm could not open its log."), (1, None)])
def test_slurms_own_error_numbers_are_no_exit_codes(slurm, run, status, reason):
    slurm.has_accounts = False
    words = ["5", "5", "FAILED", status, 100, 100, 100, 1]
    slurm.answers["squeue"] = "".join(f"{word:<24}" for word in words) + f"{'None':<100}fit\n"
    (job,) = json.loads(run("wait", "5", "--json", exit_code=1).out)["jobs"]
    assert (job["state"], job["exit_code"], job["reason"]) == ("failed", None, reason)


def test_python_takes_its_own_results_and_refuses_what_would_surprise(slurm):
    with pytest.raises(InputError, match="did you mean read_only"):
        Cluster(readonly=True)
    with Cluster() as cluster:
        first = cluster.submit(command="true")
        cluster.submit(command="true", dependency=first)
        assert slurm.ran("sbatch")[1][-1] == "--dependency=afterany:901"
        cluster.cancel([])
        cluster.hold(cluster.status(first))
        assert [task.reason for task in slurm.tasks.values()] == ["JobHeldUser", "Priority"]
        with pytest.raises(TimeoutError, match="not over after"):
            cluster.wait(first, timeout=0.01)
        with pytest.raises(FieldError, match="names no task"):
            cluster.submit(command="true", array=[])
        with pytest.raises(InputError, match="not a job id"):
            cluster.status(None)


def test_an_array_over_the_sites_limit_is_told_that_limit(slurm, run):
    error = run("submit", "--wrap", "true", "--array", "1-1001", exit_code=1).err
    assert "indexes up to 1,000 (MaxArraySize)" in error
    run("submit", "--wrap", "true", "--array", "1-1000")
