"""The ids of jobs, arrays and tasks, as schedulers print them and users type them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.model.indexes import parse_indexes

_TASKS = r"[\d,:*-]*(?:%\d+)?"
_ID = re.compile(
    rf"(\d{{1,15}}(?:\+\d{{1,4}})?)(?:_?\[({_TASKS})\]|[_.](\d{_TASKS}))?"
    r"(?:\.(\w[\w.-]*)|[@;](\w[\w.-]{0,63}))?",
    re.ASCII,
)


class Ref(NamedTuple):
    """A job, an array or some of its tasks, in the spelling of any scheduler."""

    number: str
    """Like any id, the number ends in @CLUSTER if the job is not on the polled cluster."""
    tasks: tuple[int, ...] = ()
    array: bool = False
    """The id was written as an array or a part of one.

    Where tasks are jobs of their own, a bare number can mean an array or one task.
    """
    server: str = ""
    exact: bool = False
    """A bare number means that one job, even if an array has the same number."""

    @classmethod
    def of(cls, text: str, *, exact: bool = False) -> "Ref":
        if not (match := _ID.fullmatch(text.strip())):
            raise InputError(f"{text[:40]!r} is not a job id, such as 812, 812_3, 812.3 or 812[3]")
        listed = match[2] if match[3] is None else match[3]
        try:
            tasks = parse_indexes(listed.partition("%")[0]) if listed and listed != "*" else ()
        except ValueError as error:
            raise InputError(f"{text[:40]}: {error}") from None
        number = on_cluster(match[1], match[5] or "")
        return cls(number, tasks, listed is not None, match[4] or "", exact)


def joined(refs: Iterable[Ref]) -> list[Ref]:
    """Merges the refs to tasks of the same array into one ref."""
    whole: dict[Ref, None] = {}
    tasks: dict[Ref, set[int]] = defaultdict(set)
    for ref in refs:
        if ref.tasks:
            tasks[ref._replace(tasks=())].update(ref.tasks)
        else:
            whole[ref] = None
    return [*whole, *(ref._replace(tasks=tuple(sorted(indexes))) for ref, indexes in tasks.items())]


def number_of(job_id: str) -> str:
    return on_cluster(re.split(r"[_.+\[@]", job_id, maxsplit=1)[0], cluster_of(job_id))


def server_of(job_id: str) -> str:
    """Returns the dot and the server's name with which PBS ends an id, or else nothing."""
    _, dot, rest = job_id.partition(".")
    return "" if rest.isdecimal() or cluster_of(job_id) else dot + rest


def cluster_of(job_id: str) -> str:
    """Returns the cluster that an id names, or "" for a job on the cluster that is polled."""
    return job_id.partition("@")[2]


def without_cluster(job_id: str) -> str:
    """Returns the id as the job's own cluster knows it."""
    return job_id.partition("@")[0]


def on_cluster(job_id: str, cluster: str) -> str:
    return f"{job_id}@{cluster}" if job_id and cluster else job_id
