"""Changing a waiting job, in place or by replacing it."""

import pytest

from cluster_tui.api import Cluster, FieldError, RefusedError
from cluster_tui.model.command import Printed

SUBMIT = ("submit", "--wrap", "./fit", "-t", "1h")
REFUSAL = Printed("", "sbatch: error: Batch job submission failed: Invalid qos specification\n", 1)


def updates(slurm):
    return [argv[2:] for argv in slurm.ran("scontrol") if argv[1] == "update"]


def test_a_job_is_changed_in_place_and_a_rerun_keeps_the_change(slurm, run, document):
    run(*SUBMIT)
    assert document("change", "901", "-t", "20m", "--mem", "2G")["changed"] == ["901"]
    assert updates(slurm) == [("JobId=901", "TimeLimit=0:20:00", "MinMemoryNode=2048")]
    assert slurm.active() == ["901"]
    slurm.finish_all("901")
    run("resubmit", "901")
    assert "--time=0:20:00" in slurm.scripts[-1]


def test_a_change_that_does_not_show_is_a_failure(slurm, run):
    run(*SUBMIT)
    slurm._update = lambda fields: ""
    assert "its walltime is still 1h" in run("change", "901", "-t", "20m", exit_code=1).err


def test_a_dependency_that_stays_is_a_failure(slurm, run):
    slurm.add("5")
    run(*SUBMIT, "-d", "5")
    slurm._update = lambda fields: ""
    assert "is still afterany:5" in run("change", "901", "-d", "none", exit_code=1).err


def test_a_change_after_which_it_could_not_run_needs_force(slurm, run):
    run(*SUBMIT)
    assert "debug allows 30m" in run("change", "901", "-p", "debug", exit_code=1).err
    assert not updates(slurm)
    run("change", "901", "-p", "debug", "--force")
    assert updates(slurm) == [("JobId=901", "Partition=debug")]


def test_only_ones_own_waiting_jobs_are_changed(slurm, run):
    slurm.add("5", user="tomas")
    slurm.add("6", state="RUNNING")
    slurm.add("7", state="FAILED")
    error = run("change", 5, 6, 7, "-t", "5m", exit_code=1).err
    assert "5 is tomas's; 6 is not waiting (running); 7 is not waiting (failed); resubmit" in error
    assert not updates(slurm)


def test_a_change_to_one_task_is_not_kept_for_the_others(slurm, run):
    run(*SUBMIT, "--array", "1-3")
    run("change", "901_2", "-t", "7m")
    slurm.finish_all("901_2", "901_3")
    assert "--time=0:07:00" in run("resubmit", "901_2", "--dry-run").out
    both = run("resubmit", "901", "--dry-run")
    assert "--time=1:00:00" in both.out
    assert "The walltime that only tasks 2 were given is not kept" in both.err


def test_a_replacement_is_asked_for_and_never_beside_a_job_that_could_start(slurm, run, document):
    run(*SUBMIT)
    run(*SUBMIT, "-d", "afterok:901")
    assert "--replace" in run("change", "901", "--cores", 2, exit_code=1).err
    reasons = []
    slurm.answers["sbatch"] = lambda reply: reasons.append(slurm.tasks["901"].reason) or reply
    assert document("change", "901", "--cores", 2, "--replace")["replaced"] == {"901": "903"}
    assert (reasons, slurm.active()) == (["JobHeldUser"], ["902", "903"])
    assert slurm.tasks["902"].shown["Dependency"] == "afterok:903"


def test_a_job_stays_as_it_was_if_its_replacement_is_refused(slurm, run):
    run(*SUBMIT)
    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": REFUSAL}
    assert "stays as it was" in run("change", "901", "--cores", 2, "--replace", exit_code=1).err
    assert (slurm.active(), slurm.tasks["901"].reason) == (["901"], "Priority")


def test_a_held_job_is_replaced_by_a_held_one_but_a_rerun_is_not_held(slurm, run):
    run(*SUBMIT, "--hold")
    run("change", "901", "--cores", 2, "--replace")
    slurm.finish_all("902")
    run("resubmit", "901")
    assert [slurm.tasks[id].reason for id in ("902", "903")] == ["JobHeldUser", "Priority"]


def test_from_python(slurm):
    with Cluster() as cluster:
        job = cluster.submit(command="./fit", walltime="1h")
        assert cluster.change(job, walltime="5m") == "901"
        with pytest.raises(RefusedError, match="replace=True"):
            cluster.change(job, cores=2)
        assert cluster.change(job, cores=2, replace=True) == "902"
    assert "--time=0:05:00" in slurm.scripts[-1]


def test_read_only_changes_nothing(slurm, run):
    slurm.add("5")
    run("change", "5", "-t", "5m", "--read-only", exit_code=2)
    assert not updates(slurm)


def test_the_tasks_of_a_job_cannot_be_changed(slurm):
    with Cluster() as cluster:
        job = cluster.submit(command="./fit", array="1-4")
        with pytest.raises(FieldError, match="only its throttle"):
            cluster.change(job, array="1-2", replace=True)
    assert slurm.active() == ["901"]


def test_a_job_is_not_replaced_by_one_that_could_not_run(slurm, run):
    run(*SUBMIT)
    assert "There is no folder" in run("change", 901, "-D", "none", "--replace", exit_code=1).err
    assert slurm.active() == ["901"]


def test_a_replacement_keeps_what_was_changed_by_hand(slurm, run):
    run(*SUBMIT)
    slurm.tasks["901"].shown |= {"Partition": "debug", "TimeLimit": "00:20:00"}
    run("change", 901, "--exclusive", "--replace")
    assert {"debug", "0:20:00"} <= set(slurm.tasks["902"].shown.values())


def test_each_component_is_changed(slurm, run):
    slurm.add("5+0", shown={"TimeLimit": "00:05:00"})
    slurm.add("5+1", shown={"TimeLimit": "00:10:00"})
    assert "walltime 5m + 10m → 5m" in run("change", 5, "-t", 5).out
    assert ("JobId=5+1", "TimeLimit=0:05:00") in updates(slurm)
