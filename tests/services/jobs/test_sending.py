"""Only a known refusal is a refusal, and an id counts only once it is known to be the job's."""

import json
import socket
import subprocess
import time
from pathlib import Path

import pytest

from cluster_tui.api import Cluster
from cluster_tui.model.command import Printed
from cluster_tui.model.errors import SchedulerError, SlowError
from tests.support.fake_slurm import FakeSlurm
from tests.support.records import Killed, edit, records

SUBMIT = ("submit", "--wrap", "./fit")
FAILED = "sbatch: error: Batch job submission failed: "
TIMED_OUT = Printed("", f"{FAILED}Socket timed out on send/recv operation\n", 1)
SCRIPT = "#!/bin/sh\n./fit\n"


@pytest.mark.parametrize(
    "answer",
    [
        TIMED_OUT,
        SlowError("sbatch gave no answer in 60 s"),
        Printed("", f"{FAILED}Connection reset by peer\n", 1),
        Printed("", "hook: No space left on device\n", 1),
        Printed("", f"{FAILED}Invalid qos specification\n", 1),
        Printed("", f"{FAILED}Unable to contact slurm controller (connect failure)\n", 1),
        Printed("", "", 127),
    ],
)
def test_a_job_that_went_in_is_reported_whatever_was_said(slurm, run, answer):
    run(*SUBMIT)  # of the same name, script and time, but known to be another
    slurm.answers["sbatch"] = answer
    printed = run(*SUBMIT)
    assert (printed.out, slurm.active()) == ("902\n", ["901", "902"])
    assert "but the job is there" in printed.err
    assert [path.name[:4] for path in records()] == ["901-", "902-"]


@pytest.mark.parametrize(
    "wrapper",
    [
        lambda id: f"Submitted batch job {id}",
        lambda id: f"Core-hours left on your account:\n13\n{id}",
        lambda id: f"{id}Core-hours left on your account:\n13\n",
        lambda id: f"Welcome!{id}",
        lambda id: f"job #{id.strip()} is queued\n",
        lambda id: Printed(id, "13\n"),
        lambda id: Printed(id, "no-such-helper: not found\n", 127),
        lambda id: Printed(id, status=None, failure="sbatch gave no answer in 60 s"),
        lambda id: "13\n",
        lambda id: "4242\n",
        lambda id: "",
    ],
)
def test_the_id_is_the_jobs_whatever_a_wrapper_prints(slurm, run, wrapper):
    slurm.add("13", "fit", submit=int(time.time()) - 60)
    slurm.answers["sbatch"] = wrapper
    assert run(*SUBMIT).out == "901\n"


@pytest.mark.parametrize(
    "answer",
    [
        Printed("", "Quota exceeded. Core-hours left:\n0\n", 1),
        Printed("Core-hours left:\n13\n"),
        Printed("13\n"),
        Printed("14\n"),
        Printed("4242\n"),
    ],
)
def test_a_number_is_no_job(slurm, run, answer):
    slurm.add("13", "fit", submit=int(time.time()) - 60)
    slurm.add("14", "fit", user="tomas")
    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": answer}
    printed = run(*SUBMIT, exit_code=3)
    assert (printed.out, "not known whether" in printed.err) == ("", True)


def test_the_usual_answer_counts_while_the_queue_cannot_be_asked(slurm, run):
    slurm.answers["squeue"] = SlowError("squeue gave no answer in 60 s")
    assert run(*SUBMIT).out == "901\n"
    slurm.answers["sbatch"] = TIMED_OUT
    assert "It could not be looked for (squeue gave" in run(*SUBMIT, exit_code=3).err


@pytest.mark.parametrize("cause", ["Invalid qos specification", "Unspecified error"])
def test_a_refusal_has_the_schedulers_words_and_leaves_no_record(slurm, run, cause):
    errors = f"sbatch: error: Please contact support\n{FAILED}{cause}\n"
    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": Printed("Welcome\n" * 500, errors, 1)}
    assert cause in run(*SUBMIT, exit_code=1).err
    assert records() == []


@pytest.mark.parametrize("queued", [True, False])
@pytest.mark.parametrize(
    ("answer", "exit_code"),
    [(Printed("", f"{FAILED}Requested node configuration is not available", 1), 1), (TIMED_OUT, 3)],
)
def test_the_trace_that_slurm_keeps_of_a_refusal_is_no_job(slurm, run, answer, exit_code, queued):
    def refuse(_):
        slurm.tasks["901"].end("FAILED", refused=True, queued=queued)
        return answer

    slurm.answers["sbatch"] = refuse
    assert run(*SUBMIT, exit_code=exit_code).out == ""
    assert "Slurm refused it when it was submitted" in run("wait", "901", exit_code=1).out


def test_a_refusal_beside_an_id_is_not_believed_without_a_look(slurm, run):
    errors = "sbatch: error: Invalid --mail-type specification\n"
    slurm.answers["sbatch"] = lambda id: Printed(f"Welcome\nSubmitted batch job {id}", errors)
    slurm.answers["squeue"] = SlowError("squeue gave no answer in 60 s")
    assert "the id 901 is not confirmed" in run(*SUBMIT, exit_code=3).err
    assert len(records()) == 1


def test_a_matching_job_that_is_dated_a_little_early_is_named(slurm, run):
    def by_a_slow_clock(_):
        slurm.tasks["901"].submit -= 5
        return TIMED_OUT

    slurm.answers["sbatch"] = by_a_slow_clock
    assert "whether it is job 901" in run(*SUBMIT, exit_code=3).err


def test_a_job_that_will_never_start_is_remarked_on(slurm, run):
    def over_a_limit(job_id):
        slurm.tasks["901"].reason = "AssocMaxWallDurationPerJobLimit"
        return job_id

    slurm.answers["sbatch"] = over_a_limit
    printed = run(*SUBMIT)
    assert (printed.out, "never will unless it is changed. It is over" in printed.err) == (
        "901\n",
        True,
    )


def test_the_queues_name_counts_while_accounting_has_a_placeholder(slurm, run, document):
    run(*SUBMIT)
    slurm.finish_all()
    slurm.answers["sacct"] = lambda reply: reply.replace("|fit", "|allocation")
    assert document("wait", "901")["jobs"][0]["name"] == "fit"


def test_a_controller_that_was_not_reached_has_no_job(slurm, run):
    errors = f"{FAILED}Unable to contact slurm controller (connect failure)\n"
    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": Printed("", errors, 1)}
    assert "not known" not in run(*SUBMIT, exit_code=3).err
    assert records() == []


@pytest.mark.parametrize("queued", [True, False])
@pytest.mark.parametrize("other", ["script", "file", "folder"])
def test_a_namesake_from_plain_sbatch_is_not_the_job(slurm, run, other, queued):
    Path("run.sh").write_text(SCRIPT)
    same = {"script": SCRIPT, "directory": str(Path.cwd()), "queued": queued, "state": "FAILED"}
    different = {
        "script": {"script": "#!/bin/sh\n./other\n"},
        "file": {"file": f"{Path.cwd()}/run.sh"},
        "folder": {"directory": "/elsewhere"},
    }

    def meanwhile(_):
        slurm.add("85", "run.sh", **same | different[other])
        return TIMED_OUT

    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": meanwhile}
    assert "not known whether the job was submitted" in run("submit", "run.sh", exit_code=3).err
    assert "85 has no record" in run("resubmit", "85", exit_code=2).err
    assert [path.name[:10] for path in records()] == ["unanswered"]


def killed_while_submitting(slurm, *argv, run):
    slurm.answers["sbatch"] = Killed()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cluster_tui.services.jobs.senders.stop_waiting", lambda *_: None)
        with pytest.raises(Killed):
            run(*argv)
    del slurm.answers["sbatch"]
    with subprocess.Popen(["true"]) as gone:
        edit("unanswered", lambda record: record["sender"].update(pid=gone.pid))


@pytest.mark.parametrize("forgotten", [False, True])
@pytest.mark.parametrize("command", ["resubmit", "wait", "log"])
def test_any_command_takes_up_the_job_of_one_that_was_killed(slurm, run, command, forgotten):
    killed_while_submitting(slurm, *SUBMIT, run=run)
    slurm.tasks["901"].end("COMPLETED", queued=not forgotten)
    Path("fit-901.out").touch()
    assert "is job 901" in run(command, "901").err
    assert records()[0].name.startswith("901-")


def test_a_killed_resubmission_counts_as_the_rerun(slurm, run, document):
    run(*SUBMIT, "--array", "1-4")
    slurm.finish_all("901_3", "901_4")
    killed_while_submitting(slurm, "resubmit", "901", run=run)
    assert "2 pending" in run("resubmit", "901", exit_code=1).err
    slurm.finish_all("902_4")
    assert document("resubmit", "901")["tasks"] == [4]


def test_a_resubmission_that_was_killed_before_it_sent_anything_blocks_nothing(slurm, run):
    run(*SUBMIT)
    slurm.finish_all("901")
    slurm.ignored = {"sbatch"}
    killed_while_submitting(slurm, "resubmit", "901", run=run)
    slurm.ignored = set()
    assert (run("resubmit", "901").out, slurm.active()) == ("902\n", ["902"])


def test_a_sender_finds_its_job_although_another_has_taken_it_up(slurm, run, monkeypatch):
    def taken_up_elsewhere(_):
        with monkeypatch.context() as patch:
            patch.setattr(socket, "gethostname", lambda: "login2")
            Cluster().close()
        assert records()[0].name.startswith("901-")
        return TIMED_OUT

    slurm.answers["sbatch"] = taken_up_elsewhere
    assert run(*SUBMIT).out == "901\n"


def test_a_twin_that_awaits_its_answer_keeps_its_job(slurm, run):
    def a_twin_times_out(id):
        slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": TIMED_OUT}
        with Cluster() as twin, pytest.raises(SchedulerError, match="whether it is job 901"):
            twin.submit(command="./fit")
        return id

    slurm.answers["sbatch"] = a_twin_times_out
    assert run(*SUBMIT).out == "901\n"


def test_a_record_is_given_up_after_a_quarter_of_an_hour(slurm, run):
    slurm.ignored, slurm.answers = {"sbatch"}, {"sbatch": TIMED_OUT}
    run(*SUBMIT, exit_code=3)
    edit("unanswered", lambda record: record.update(time=record["time"] - 999, sender=None))
    Cluster().close()
    asked = len(slurm.commands)
    Cluster().close()
    assert {command.argv[0] for command in slurm.commands[asked:]} == {"scontrol"}


@pytest.fixture
def birch(slurm):
    slurm.neighbours["birch"] = FakeSlurm()
    Path("job.sh").write_text("#!/bin/sh\n#SBATCH --clusters=birch\n./fit\n")
    return slurm.neighbours["birch"]


@pytest.mark.parametrize("lost", [False, True])
def test_a_job_on_another_cluster_is_followed_and_cancelled_there(slurm, birch, run, lost):
    slurm.add("901", submit=int(time.time()) - 60)
    slurm.answers = {"sbatch": TIMED_OUT} if lost else {}
    told = json.loads(run("submit", "job.sh", "-p", "only-there", "--json").out)
    assert (told["id"], told["cluster"], Path(told["output"]).name) == (
        "901",
        "birch",
        "slurm-901.out",
    )
    assert "901@birch is still pending" in run("resubmit", "901", exit_code=1).err
    assert "and not for 901@testbed" in run("cancel", "901").err
    assert (birch.active(), slurm.active()) == ([], ["901"])
    birch.tasks["901"].queued = False
    (job,) = json.loads(run("wait", "901", "--json", exit_code=1).out)["jobs"]
    assert (job["id"], job["cluster"], job["state"]) == ("901", "birch", "cancelled")
    run("cancel", "901@testbed")
    assert slurm.active() == []


def test_a_bare_id_is_the_later_of_the_jobs_on_two_clusters(slurm, birch, run):
    run("submit", "job.sh")
    slurm.add("901", submit=int(time.time()) + 60)
    run("cancel", "901")
    assert (birch.active(), slurm.active()) == (["901"], [])
    run("cancel", "901;birch")
    assert birch.active() == []


def test_a_cluster_that_does_not_exist_is_named(slurm, run):
    words = "squeue failed: 'oak' can't be reached now, or it is an invalid entry for --cluster."
    slurm.answers = {"squeue": SchedulerError(words)}
    slurm._sacctmgr = lambda _: ""
    assert "there is no cluster oak" in run("wait", "812;oak", exit_code=2).err


@pytest.mark.parametrize("text", ["812@", "812@a b", "812@-M", "812@a@b", "@birch"])
def test_a_malformed_cluster_reaches_no_command(slurm, run, text):
    run("cancel", "--", text, exit_code=2)
    assert not slurm.ran("squeue")


def test_accounting_is_told_which_cluster_is_meant(slurm, run):
    run("wait", "7", exit_code=1)
    assert "--clusters=testbed" in slurm.ran("sacct")[0]


@pytest.mark.parametrize("sibling_answers", [True, False])
def test_a_job_that_a_sibling_of_the_federation_runs_is_active(slurm, birch, run, sibling_answers):
    run(*SUBMIT)
    slurm.tasks["901"].end("REVOKED")
    birch.add("901", "fit", state="RUNNING", submit=int(time.time()) + 5, queued=sibling_answers)
    assert "901 is still" in run("resubmit", "901", exit_code=1).err
    birch.tasks["901"].end("COMPLETED", queued=True)
    run("wait", "901")
