"""The user's tasks, with the details that only the cluster's job list has."""

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.tasks import with_listed_details
from cluster_tui.render.jobs.details import job_page
from cluster_tui.schedulers.common import HELD
from cluster_tui.services.jobs.merging import merged
from tests.support.clusters import NOW, job, snapshot, text_of

WAITING = job(
    "9_[2-5]", name="fit", array_id="9", raw_id="9", tasks=4, reason="Priority", start=NOW
)


def task(index, state=JobState.PENDING, **fields):
    known = {"name": "fit", "array_id": "9", "task": index, "wait": WAITING.wait}
    return Job.sparse(f"9_{index}", state, **known | fields)


def test_a_waiting_task_has_the_estimate_of_its_range_but_not_its_number():
    (found,) = with_listed_details([task(3)], [WAITING])
    assert (found.id, found.tasks, found.partition, found.start) == ("9_3", 1, "main", NOW)
    assert "Own job id" not in text_of(job_page(found, snapshot(jobs=[WAITING]), 80, NOW))


def test_a_task_that_has_changed_since_the_list_keeps_only_what_it_asked_for():
    tasks = [task(3, wait=HELD), task(7, JobState.CANCELLED, wait=None)]
    details = [(t.partition, t.reason, t.start) for t in with_listed_details(tasks, [WAITING])]
    assert details == [("main", "", None)] * 2


def test_another_job_with_the_same_id_lends_nothing():
    older = task(3, JobState.FAILED, name="other", wait=None)
    assert with_listed_details([older], [WAITING]) == [older]


def test_the_queues_state_is_merged_with_the_partition_from_accounting():
    queued = task(7, JobState.CANCELLED, wait=None)
    accounted = queued._replace(partitions=("gpu",), account="astro")
    assert merged("", [], [accounted], [queued])["9_7"].account == "astro"
