"""`show`, `history` and `--grow`."""

import time

import pytest

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.units import GIB, MIB
from tests.support.paths import DEMO_TIME

DEMO = ("--demo", "--now", DEMO_TIME)


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def running(fake_slurm):
    for number in ("801", "802"):
        fake_slurm.add(number, state="RUNNING", submit=int(time.time()) - 1000)
    return fake_slurm


def test_a_running_job(running, document):
    use = document("show", "801")["use"]
    assert (use["cores_busy"], use["memory"]) == (pytest.approx(1, rel=0.02), 300 * MIB)
    assert running.ran("srun") == []


def test_history_asks_once_about_all_that_run(running, document):
    jobs = document("history")["jobs"]
    assert [round(job["cpu_efficiency"], 1) for job in jobs] == [1, 1]
    assert len(running.ran("sstat")) == 1


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (SchedulerError("sstat: no route"), "no route"),
        ("801.batch|1|cpu01||\n", "measures no jobs"),
        ("sstat: error: no steps running for job 801\n", "no steps running"),
    ],
)
def test_a_missing_figure_is_unknown_with_its_cause(running, document, run, answer, words):
    running.answers["sstat"] = answer
    use = document("show", "801")["use"]
    assert (use["cores_busy"], use["memory"], words in use["unknown"]) == (None, None, True)
    assert words in run("show", "801").out


def test_slurm_is_not_asked_what_another_users_job_uses(running, document):
    running.tasks["801"].user = "tomas"
    assert "only to the job's owner" in document("show", "801")["use"]["unknown"]
    assert running.ran("sstat") == []


def test_following_ends_with_the_job(running, run):
    def end_after_two_samples():
        if len(running.ran("sstat")) == 2:
            running.tasks["801"].end("FAILED", 3)

    running.on_poll = end_after_two_samples
    pages = run("show", "-f", "801").out.split(" Job 801")[1:]
    assert ["running" in page for page in pages] == [True, True, False]


def test_an_unknown_id(fake_slurm, run):
    assert "knows a job 77777" in run("show", "77777", exit_code=1).err


def test_the_demos_sweep_and_gpus(document):
    shown = document("show", "48150", *DEMO)
    assert [len(ids) for ids in shown["sweep"]["by_cause"].values()] == [4, 1]
    assert shown["advice"]["memory"] == 4 * GIB
    assert document("show", "48150_7", *DEMO)["last_error"].startswith("ValueError")
    shown = document("show", "48683", *DEMO)
    assert shown["use"]["gpus"][0]["load"] == 0
    assert "has been idle for" in shown["notes"][0]


def test_totals_are_those_of_the_filtered_jobs(document):
    found = document("history", "--since", "2d", "--filter", "state:failed", *DEMO)
    assert {job["state"] for job in found["jobs"]} <= {"failed", "out_of_memory"}
    held = sum(job["cores"] * (job["end"] - job["start"]) for job in found["jobs"]) / 3600
    assert found["totals"]["core_hours"] == pytest.approx(held)
    assert held > 0


def test_usage_over_a_period_is_sorted_by_idle_hours(document):
    rows = document("usage", "--since", "30d", "--sort", "idle", *DEMO)["usage"]
    idle = [row["core_hours_measured"] - row["core_hours_used"] for row in rows]
    assert len(idle) > 3
    assert idle == sorted(idle, reverse=True)


@pytest.mark.parametrize(("flags", "memory"), [((), "1024M"), (("--grow",), "2048M")])
def test_retries_get_more_only_when_asked_to(fake_slurm, run, flags, memory):
    run("submit", "--wrap", "./fit", "--mem", "1G")
    fake_slurm.tasks["901"].end("OUT_OF_MEMORY")
    fake_slurm.on_poll = fake_slurm.finish_all
    run("wait", "901", "--retries", "1", *flags)
    assert f"--mem={memory}" in fake_slurm.scripts[-1]
    assert len(fake_slurm.scripts) == 2


def test_a_rerun_after_a_kill_offers_more_and_a_given_amount_wins(fake_slurm, run):
    run("submit", "--wrap", "./fit", "--mem", "1G")
    fake_slurm.tasks["901"].end("OUT_OF_MEMORY")
    assert "--grow gives it 2G of memory" in run("resubmit", "901", "--dry-run").err
    assert "--mem=3072M" in run("resubmit", "901", "--grow", "--mem", "3G", "--dry-run").out


def test_a_step_whose_start_is_not_known_keeps_its_memory(running, document):
    steps = "801.batch|1|cpu01|cpu=00:00:00,mem=1024|\n801.0|8|cpu01|cpu=08:00:00,mem=4096|\n"
    running.answers["sstat"] = steps
    use = document("show", "801")["use"]
    assert (use["cores_busy"], use["memory"]) == (None, 5120)
