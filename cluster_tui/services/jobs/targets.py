"""Which tasks an id means."""

from collections.abc import Sequence

from cluster_tui.model.report import Ref, Report
from cluster_tui.services.jobs.store import Record, Store


def resolved(store: Store, refs: Sequence[Ref]) -> list[Ref]:
    """The id that `submit` gave stands for all of its tasks, in however many arrays they went."""
    records = store.find({ref.number for ref in refs if not ref.exact})
    found = []
    for ref in refs:
        if ref.exact or not (record := records.get(ref.number)) or not record.tasks:
            found.append(ref)
            continue
        parts = [part for part in store.parts(record) if part.id]
        named = set(ref.tasks)
        if strangers := named.difference(*(part.tasks for part in parts)):
            found.append(ref._replace(tasks=tuple(sorted(strangers))))
        for part in parts:
            if (tasks := tuple(sorted(named.intersection(part.tasks)))) or not named:
                found.append(ref._replace(number=part.number, tasks=tasks, array=True))
    return [ref._replace(exact=True) for ref in dict.fromkeys(found)]


def selects(ref: Ref, report: Report) -> bool:
    server = report.id.partition(".")[2].partition(".")[0]
    if ref.server and ref.server.partition(".")[0] != server:
        return False
    if ref.tasks:
        return report.task in ref.tasks
    return is_whole(ref, report) or ref.number in (report.id, report.raw_id)


def is_whole(ref: Ref, report: Report) -> bool:
    """Whether it means the report's job with all its tasks. On OAR, a bare number is one task."""
    return (
        not ref.tasks and ref.number == report.number and (ref.array or not report.id.isdecimal())
    )


def to_ask(ref: Ref, record: Record | None) -> list[Ref]:
    """Tasks that are jobs can be asked for together with those of other arrays."""
    if record and record.task_ids and ref.array:
        return list(map(Ref, record.task_ids))
    return [ref._replace(tasks=())]
