"""The tasks that Torque has yet to make.

It makes an array's tasks in order, after qsub has returned, and from 6.1 keeps only 300 of them
waiting. `qstat -t` lists just those that exist, and only qstat without -t has the request.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.schedulers.pbs.listing import PbsObject

USUAL_MOST_WAITING = 300


def arrays_among(records: Iterable[PbsObject]) -> dict[str, PbsObject]:
    """Returns the arrays' own records, by their ids."""
    return {each.name: each for each in records if "job_array_request" in each.attributes}


def indexes_of(array: PbsObject) -> tuple[int, ...]:
    request = array.attributes["job_array_request"].partition("%")[0].strip()
    with suppress(*BAD_RECORD):
        return Ref.of(f"0[{request}]").tasks
    return ()


def last_tasks(jobs: Iterable[Job]) -> dict[str, Job]:
    """Returns the last task of each array, if that waits. Only then can more be to come."""
    tasks = (job for job in jobs if job.array_id and job.id != job.array_id)
    last = {job.array_id: job for job in sorted(tasks, key=_index)}
    return {array_id: job for array_id, job in last.items() if job.state is JobState.PENDING}


def unmade(last: Job, requests: Mapping[str, tuple[int, ...]]) -> Job | None:
    """Returns one record for the tasks after the last. They wait as it does."""
    made = _index(last)
    if not (rest := [index for index in requests.get(last.array_id, ()) if index > made]):
        return None
    return last._replace(
        id=last.array_id.replace("[]", f"[{spell_indexes(rest)}]"),
        tasks=len(rest),
    )


def _index(task: Job) -> int:
    return max(Ref.of(task.id).tasks, default=-1)
