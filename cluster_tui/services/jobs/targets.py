"""Which tasks an id means."""

from collections.abc import Collection, Container, Iterator, Sequence

from cluster_tui.batch.dependency import Dependency, Requirement
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import Ref, cluster_of, without_cluster
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.store import Store


def resolved(store: Store, refs: Sequence[Ref], outdated: Container[str] = ()) -> list[Ref]:
    """Returns exact refs. An id from `submit` means all of its tasks, in any array or cluster.

    `outdated` has the keys of the records whose ids have since gone to other jobs.
    """
    result = []
    for ref in refs:
        record = None
        if store.cluster and cluster_of(ref.number) == store.cluster:
            ref = ref._replace(number=without_cluster(ref.number))
        elif cluster_of(ref.number):
            record = store.find({ref.number}).get(ref.number)
        elif not ref.exact:
            record = store.latest_anywhere(ref.number)
        if record is None or record.key in outdated:
            result.append(ref)
        elif ref.exact or not record.tasks:
            result.append(ref._replace(number=record.number))
        else:
            result += _split_by_part(store, ref._replace(number=record.number), record)
    return list(dict.fromkeys(ref._replace(exact=True) for ref in result))


def _split_by_part(store: Store, ref: Ref, record: Record) -> Iterator[Ref]:
    """Yields a ref for each array of the batch that is meant, and one for tasks in none of them."""
    parts = [part for part in store.parts(record) if part.id]
    named = set(ref.tasks)
    if unknown := named.difference(*(part.tasks for part in parts)):
        yield ref._replace(tasks=tuple(sorted(unknown)))
    for part in parts:
        if (tasks := tuple(sorted(named.intersection(part.tasks)))) or not named:
            yield ref._replace(number=part.number, tasks=tasks, array=True)


def in_rerun(rerun: Record, tasks: Collection[int | None]) -> Ref | None:
    """Returns a ref to those of the tasks that the rerun has, or None if it has none or no id."""
    if not rerun.id or not any(map(rerun.covers, tasks)):
        return None
    shared = tuple(task for task in rerun.tasks if task in tasks)
    return Ref(rerun.number, () if shared == rerun.tasks else shared, bool(rerun.tasks), exact=True)


def with_last_attempts(store: Store, dependency: Dependency) -> str:
    """Spells the dependency so that it names the last attempts of the jobs that it waits for.

    An id that `submit` gave may stand for several, and may not say that it is an array's.
    """

    def ids(requirement: Requirement) -> list[str]:
        by_task = requirement.condition != "afterany"
        found = dependency_ids(store, [requirement.ref], by_task=by_task)
        # Several ids in the place of one would mean something else under these conditions.
        needs_one = dependency.any_of or requirement.condition == "aftercorr"
        return [requirement.job_id] if not found or (needs_one and found[1:]) else found

    return dependency.spelled(ids)


def dependency_ids(store: Store, refs: Sequence[Ref], *, by_task: bool) -> list[str]:
    """Returns the ids that a dependency must name. A rerun task counts by its last attempt.

    Unless `by_task` is set, it does no harm to wait for the whole of an array that has such tasks.
    """
    ids = []
    for ref in resolved(store, refs):
        if not (record := store.find({ref.number}).get(ref.number)):
            ids += _spelled(ref, None)
            continue
        tasks: set[int | None] = set(ref.tasks or record.tasks or [None])
        for rerun in reversed(store.reruns(record)):
            if later := in_rerun(rerun, tasks):
                ids += _spelled(later if by_task else later._replace(tasks=()), rerun)
                tasks -= set(rerun.tasks or [None])
        left = tuple(task for task in record.tasks if task in tasks)
        if tasks:
            is_all = not by_task or left == (ref.tasks or record.tasks)
            ids += _spelled(ref if is_all else ref._replace(tasks=left), record)
    return ids


def _spelled(ref: Ref, record: Record | None) -> list[str]:
    if record and record.task_ids:
        jobs = zip(record.task_ids, record.tasks, strict=False)
        return [task_id for task_id, task in jobs if task in ref.tasks or not ref.tasks]
    indexes = [f"[{task}]" for task in ref.tasks] or ["[]" if ref.array else ""]
    number = without_cluster(ref.number)
    return [f"{number}{index}.{ref.server}".rstrip(".") for index in indexes]


def selects(ref: Ref, job: Job) -> bool:
    """Says whether the ref means this job or task."""
    server = job.id.partition(".")[2].partition(".")[0]
    if ref.server and ref.server.partition(".")[0] != server:
        return False
    if ref.tasks:
        return job.task in ref.tasks
    return is_whole(ref, job) or ref.number in (job.id, job.raw_id)


def is_whole(ref: Ref, job: Job) -> bool:
    """Says whether the ref means the job with all its tasks. On OAR, a bare number is one task."""
    return not ref.tasks and ref.number == job.number and (ref.array or not job.id.isdecimal())


def refs_to_query(ref: Ref, record: Record | None) -> list[Ref]:
    """Returns what to ask the queue for. Tasks that are jobs of their own can share one query."""
    if record and record.task_ids and ref.array:
        return list(map(Ref, record.task_ids))
    return [ref._replace(tasks=())]
