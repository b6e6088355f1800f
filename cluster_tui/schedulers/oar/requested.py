"""What the options of a user's own script ask of OAR, and how a request changes that."""

import re
from collections.abc import Sequence
from functools import reduce

from cluster_tui.batch.effective import Component
from cluster_tui.batch.request import JobRequest
from cluster_tui.batch.size import Size
from cluster_tui.model.errors import FieldError
from cluster_tui.model.units import HOUR, MINUTE
from cluster_tui.schedulers.qsub import Option

_BEFORE_WALLTIME = re.compile(r",?(?=walltime=)|$")
_HIERARCHY = re.compile(r"/?(?:(?:nodes|host)=(\d{1,9}))?/?(?:(core|gpu)=(\d{1,9}))?")
_WALLTIME = re.compile(r"walltime=(\d{1,6})(?::(\d\d?))?(?::(\d\d?))?")
_CHOOSE_OTHER_NODES = ("-t", "--type", "-p", "--property")


def merged(in_script: str, requested: str) -> str:
    """Overrides the script's resources and its walltime, each only if the request has one."""
    script_nodes, script_walltime = _BEFORE_WALLTIME.split(in_script, maxsplit=1)
    nodes, walltime = _BEFORE_WALLTIME.split(requested, maxsplit=1)
    return ",".join(filter(None, [nodes or script_nodes, walltime or script_walltime]))


def component(options: Sequence[Option]) -> Component:
    """A type or a property can open or close nodes, so the size is then left unread."""
    flags = {option[0]: option[-1] for option in options}
    hierarchy, walltime = _BEFORE_WALLTIME.split(_resources(options), maxsplit=1)
    clock = _WALLTIME.fullmatch(walltime)
    parts = zip(clock.groups() if clock else (), (HOUR, MINUTE, 1), strict=False)
    return Component(
        _size(hierarchy) if flags.keys().isdisjoint(_CHOOSE_OTHER_NODES) else None,
        account=flags.get("--project", ""),
        qos=flags.get("-q") or flags.get("--queue", ""),
        walltime=sum(int(part or 0) * unit for part, unit in parts),
    )


def with_size_kept(job: JobRequest, directives: Sequence[Option]) -> JobRequest:
    """Fills in the rest of the script's size, since a flag can only replace all of it."""
    hierarchy = _BEFORE_WALLTIME.split(_resources(directives), maxsplit=1)[0]
    if not (job.spec.is_sized and hierarchy) or (job.nodes and job.spec.has_amounts):
        return job
    if not ((size := _size(hierarchy)) and size.nodes):
        words = (
            f"the script asks for {hierarchy}; give both the nodes and the cores or GPUs on each"
        )
        raise FieldError("nodes" if job.nodes else "", words)
    job = job.but(nodes=job.nodes or len(job.spec.hosts) or size.nodes)
    if job.spec.has_amounts or job.exclusive:
        return job
    gpus = str(size.gpus_per_node or "")
    return job.but(cores=size.cores_per_task or None, gpus=gpus, exclusive=size.exclusive)


def _resources(options: Sequence[Option]) -> str:
    return reduce(
        merged, (option[-1] for option in options if option[0] in ("-l", "--resource")), ""
    )


def _size(hierarchy: str) -> Size | None:
    if not (hierarchy and (match := _HIERARCHY.fullmatch(hierarchy))):
        return None
    nodes, level, amount = int(match[1] or 0), match[2], int(match[3] or 0)
    if level == "gpu":
        return Size(nodes, gpus_per_node=amount) if nodes else Size(total_gpus=amount)
    if level == "core":
        return Size(nodes, cores_per_task=amount) if nodes else Size(total_tasks=amount)
    return Size(nodes, exclusive=True)
