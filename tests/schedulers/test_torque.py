"""Arrays and dependencies on Torque, after the replies of a real 6.1.3."""

import gzip
from collections import Counter

import pytest

from cluster_tui.model.job_ids import Ref
from cluster_tui.model.user_queries import QueuedJobs
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.pbs.tracker import PbsTracker
from tests.support.fake_posix import FakePbs
from tests.support.paths import FIXTURES

SERVER = FIXTURES / "pbs/torque-6.1.3"


async def tasks_of_the_array(listed, own_record):
    async def run(command):
        text = listed if "-t" in command.argv else (SERVER / own_record).read_text()
        return text.splitlines(keepends=True)

    connection = DirectConnection(run, PbsTracker(torque=True, unwrapped=False))
    jobs = await connection.need(QueuedJobs("alice", (Ref.of("51[].head"),)))
    assert sorted(job.task for job in jobs) == list(range(1, 1_001))
    return Counter((job.name, job.state_word) for job in jobs)


async def test_tasks_that_are_not_made_yet_wait_like_the_others():
    listed = gzip.decompress((SERVER / "qstat-f.txt.gz").read_bytes()).decode()
    assert listed.count("Job Id:") == 303
    assert await tasks_of_the_array(listed, "qstat-f-arrays.txt") == {
        ("sweep", "running"): 3,
        ("sweep", "pending"): 997,
    }


async def test_a_new_array_has_no_task_yet():
    assert await tasks_of_the_array("", "qstat-f-new-array.txt") == {("sweep", "pending"): 1_000}


def test_the_job_list_counts_them_too(document):
    jobs = document("jobs", "--replay", SERVER)["jobs"]
    assert sum(job["tasks"] for job in jobs if job["state"] == "pending") == 997
    assert not any(job["held"] for job in jobs)


@pytest.mark.parametrize(("code", "exit_code"), [(0, 0), (3, 2)])
def test_no_job_is_made_to_wait_for_one_that_has_ended(
    run, as_this_machines, monkeypatch, tmp_path, code, exit_code
):
    """Torque refuses afterok then, and holds a job with afterany for ever."""
    monkeypatch.chdir(tmp_path)
    fake = as_this_machines(FakePbs(torque=True))
    submit = "submit", "--scheduler", "pbs", "--wrap", "true"
    first = run(*submit).out.strip()
    run(*submit, "-d", f"afterok:{first}")
    assert f"depend=afterok:{first}" in fake.ran("qsub")[-1]
    fake.tasks[first.removesuffix(".head")].end("FAILED" if code else "COMPLETED", code)
    run(*submit, "-d", f"afterok:{first}", exit_code=exit_code)
    assert [argv[1:] for argv in fake.ran("qsub")[2:]] == ([] if code else [()])
