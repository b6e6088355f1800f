"""Which tasks an id means."""

from collections.abc import Collection, Container, Iterator, Sequence

from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import Ref, cluster_of, without_cluster
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.store import Store


def resolved(store: Store, refs: Sequence[Ref], outdated: Container[str] = ()) -> list[Ref]:
    """The id that `submit` gave stands for all of its tasks, in whatever arrays and cluster.

    `outdated` has the keys of the records whose ids have since gone to other jobs.
    """
    found = []
    for ref in refs:
        record = None
        if cluster_of(ref.number) == store.cluster != "":
            ref = ref._replace(number=without_cluster(ref.number))
        elif cluster_of(ref.number):
            record = store.find({ref.number}).get(ref.number)
        elif not ref.exact:
            record = store.latest_anywhere(ref.number)
        if record is None or record.key in outdated:
            found.append(ref)
        elif ref.exact or not record.tasks:
            found.append(ref._replace(number=record.number))
        else:
            found += _in_its_parts(store, ref._replace(number=record.number), record)
    return list(dict.fromkeys(ref._replace(exact=True) for ref in found))


def _in_its_parts(store: Store, ref: Ref, record: Record) -> Iterator[Ref]:
    parts = [part for part in store.parts(record) if part.id]
    named = set(ref.tasks)
    if strangers := named.difference(*(part.tasks for part in parts)):
        yield ref._replace(tasks=tuple(sorted(strangers)))
    for part in parts:
        if (tasks := tuple(sorted(named.intersection(part.tasks)))) or not named:
            yield ref._replace(number=part.number, tasks=tasks, array=True)


def in_rerun(rerun: Record, tasks: Collection[int | None]) -> Ref | None:
    """Those of the tasks that a rerun has."""
    if not rerun.id or not any(map(rerun.covers, tasks)):
        return None
    own = tuple(task for task in rerun.tasks if task in tasks)
    return Ref(rerun.number, () if own == rerun.tasks else own, bool(rerun.tasks), exact=True)


def awaited(store: Store, refs: Sequence[Ref], *, by_task: bool) -> list[str]:
    """The ids that a dependency must name. A task that was rerun counts by its last attempt.

    Unless `by_task`, it does no harm to wait for the whole of an array that has such tasks.
    """
    ids = []
    for ref in resolved(store, refs):
        if not (record := store.find({ref.number}).get(ref.number)):
            ids += _spelt(ref, None)
            continue
        tasks: set[int | None] = set(ref.tasks or record.tasks or [None])
        for rerun in reversed(store.reruns(record)):
            if later := in_rerun(rerun, tasks):
                ids += _spelt(later if by_task else later._replace(tasks=()), rerun)
                tasks -= set(rerun.tasks or [None])
        left = tuple(task for task in record.tasks if task in tasks)
        if tasks:
            is_all = not by_task or left == (ref.tasks or record.tasks)
            ids += _spelt(ref if is_all else ref._replace(tasks=left), record)
    return ids


def _spelt(ref: Ref, record: Record | None) -> list[str]:
    if record and record.task_ids:
        jobs = zip(record.task_ids, record.tasks, strict=False)
        return [task_id for task_id, task in jobs if task in ref.tasks or not ref.tasks]
    indexes = [f"[{task}]" for task in ref.tasks] or ["[]" if ref.array else ""]
    number = without_cluster(ref.number)
    return [f"{number}{index}.{ref.server}".rstrip(".") for index in indexes]


def selects(ref: Ref, report: Job) -> bool:
    server = report.id.partition(".")[2].partition(".")[0]
    if ref.server and ref.server.partition(".")[0] != server:
        return False
    if ref.tasks:
        return report.task in ref.tasks
    return is_whole(ref, report) or ref.number in (report.id, report.raw_id)


def is_whole(ref: Ref, report: Job) -> bool:
    """Whether it means the report's job with all its tasks. On OAR, a bare number is one task."""
    return (
        not ref.tasks and ref.number == report.number and (ref.array or not report.id.isdecimal())
    )


def to_ask(ref: Ref, record: Record | None) -> list[Ref]:
    """Tasks that are jobs can be asked for together with those of other arrays."""
    if record and record.task_ids and ref.array:
        return list(map(Ref, record.task_ids))
    return [ref._replace(tasks=())]
