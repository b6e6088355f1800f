"""The limits on running and queued jobs, which are attributes of the server and of its queues."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from cluster_tui.model import limits
from cluster_tui.model.limits import Limit, Measure, Scope
from cluster_tui.model.text import clean
from cluster_tui.schedulers.pbs import values

_ATTRIBUTE = re.compile(r"(max_run|max_queued|queued_jobs_threshold)(?:_res\.(\w+))?")
_ENTRY = re.compile(r'\[\s*([ougp]):\s*"?([^="]+?)"?\s*=\s*(\w+)\s*\]')
_RESOURCES = {
    "ncpus": limits.CORES,
    "mem": limits.MEMORY,
    "ngpus": limits.GPUS,
    "nodect": limits.NODES,
}
_EACH = {"u": "user", "g": "group"}
_GENERIC = "PBS_GENERIC"
# Torque and older releases have these attributes, which each stand for one entry.
_OLDER = {
    "max_running": ("max_run", "o:PBS_ALL"),
    "max_user_run": ("max_run", f"u:{_GENERIC}"),
    "max_group_run": ("max_run", f"g:{_GENERIC}"),
    "max_queuable": ("max_queued", "o:PBS_ALL"),
    "max_user_queuable": ("max_queued", f"u:{_GENERIC}"),
}


def limits_of(attributes: Mapping[str, str], queue: str = "") -> Iterator[Limit]:
    """Yields the limits of one queue or, without its name, of the server. All of them must hold."""
    blank = Limit(Scope.SERVER, "", "", 0)
    if queue:
        blank = Limit(Scope.QUEUE, clean(queue), "", 0, partitions=(clean(queue),))
    for key, text in attributes.items():
        if key in _OLDER and text != "0":
            key, text = _OLDER[key][0], f"[{_OLDER[key][1]}={text}]"
        if match := _ATTRIBUTE.fullmatch(key):
            yield from _entries(text, _of_kind(blank, match[1], match[2] or ""))


def _of_kind(blank: Limit, attribute: str, resource: str) -> Limit:
    """What the queued jobs have in all is not counted, but no single job can have more."""
    if not resource:
        resource = limits.JOBS if attribute == "max_run" else limits.SUBMITTED
        is_of_waiting_jobs = attribute == "queued_jobs_threshold"
        return blank._replace(resource=resource, is_countable=not is_of_waiting_jobs)
    measure = Measure.AT_ONCE if attribute == "max_run" else Measure.JOB
    return blank._replace(resource=_RESOURCES.get(resource, resource), measure=measure)


def _entries(text: str, blank: Limit) -> Iterator[Limit]:
    entries = _ENTRY.findall(text)
    for kind, name, amount in entries:
        with suppress(ValueError):
            size = values.size(amount) if blank.resource == limits.MEMORY else int(amount)
            limit = blank._replace(amount=size or 0, each=_EACH.get(kind, ""))
            if kind == "p":  # the job list does not keep a job's project
                yield limit._replace(is_countable=False)
            elif name == _GENERIC:
                named = (other for same, other, _ in entries if same == kind and other != _GENERIC)
                yield limit._replace(except_for=tuple((limit.each, clean(each)) for each in named))
            elif kind == "u":
                yield limit._replace(users=(clean(name),))
            else:
                yield limit._replace(groups=(clean(name),) if kind == "g" else ())
