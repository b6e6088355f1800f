"""OAR's jobs, in the shapes of 2.5 and of 3."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cluster_tui.model.job import Job, JobState, Outlook, Share, Wait
from cluster_tui.model.text import clean, natural_key, word
from cluster_tui.schedulers import common, numbers
from cluster_tui.schedulers.oar.resources import Resource, resource

_STATES = {
    **dict.fromkeys(("Running", "toLaunch", "Launching", "Resuming"), JobState.RUNNING),
    **dict.fromkeys(("Waiting", "Hold", "toAckReservation"), JobState.PENDING),
    **dict.fromkeys(("Error", "toError", "Terminated"), JobState.ENDED),
    "Finishing": JobState.COMPLETING,
    "Suspended": JobState.SUSPENDED,
}
_WALLTIME = re.compile(r"walltime=([\d:]+)")
_WALLTIME_IN_A_MESSAGE = re.compile(r"R=\d+,W=(\d+:\d+:\d+),")
_CLUSTER = re.compile(r"cluster ?= ?'([^']+)'")
_GROUP = re.compile(r"(\{[^}]*\})?((?:/\w+=\w+)+)")
_OTHER_TYPE = re.compile(r"type ?= ?'(?!default)")
_ESTIMATE = re.compile(r"R=(\d+),")

_RESERVED = Wait(Outlook.DEFERRED, "reserved start", "It is an advance reservation.")
_NO_FIT = Wait(
    Outlook.DEFERRED, "nodes unavailable", "Too few of the nodes that it needs are in service."
)
_PREDICTED = Wait(
    Outlook.QUEUED, "nodes are busy", "It has a place in the plan, which may still move."
)


class Placed(NamedTuple):
    job: Job
    resources: tuple[int, ...] | None
    """The job holds these resources at present. None means that the listing does not say."""


def parse_job(item: Mapping[str, Any], known: Mapping[int, Resource]) -> Placed:
    native = str(item["state"])
    state = _STATES.get(native, JobState.UNKNOWN)
    waiting = state is JobState.PENDING
    # Waiting jobs have resources too: those reserved or predicted for them.
    listed = item.get("resources") or ()
    resources = [each for entry in listed if (each := _resource(entry, known))]
    cores = [each for each in resources if each.host]
    shares = _shares(cores)
    holds = not waiting and state is not JobState.ENDED
    wanted = str(item.get("wanted_resources") or "")
    node_count, core_count, gpus = _request(wanted, str(item.get("message") or ""))
    asked = _WALLTIME.search(wanted) or _WALLTIME_IN_A_MESSAGE.match(str(item.get("message")))
    limit = int(item.get("walltime") or 0) or None
    if limit is None and asked:
        limit = numbers.clock_seconds(asked[1])
    # OAR 3 has -1 for a job that it could not place.
    start = numbers.epoch(max(0, int(item.get("start_time") or item.get("scheduled_start") or 0)))
    end = numbers.epoch(int(item.get("stop_time") or 0))
    if end is None and start and limit:
        end = start + limit
    wait, label = _wait(item, start) if waiting else (None, "")
    gives_way = "besteffort" in (item.get("types") or ())
    if holds and gives_way:
        label = "besteffort"
    clusters = [core.cluster for core in cores if core.cluster] or _CLUSTER.findall(wanted)
    project = str(item.get("project") or "")
    job = Job(
        id=str(int(item["id"])),
        array_id=f"{int(item.get('array_id') or item['id'])}[]",
        name=clean(str(item.get("name") or "")),
        user=word(item["owner"] if "owner" in item else item["user"]),
        account="" if project == "default" else word(project),
        qos=word(item.get("queue") or item.get("queue_name") or ""),
        partitions=tuple(dict.fromkeys(map(word, clusters))),
        state=state,
        native_state=word(native),
        label=label,
        nodes=() if waiting else tuple(shares),
        planned_nodes=tuple(shares) if waiting else (),
        shares=tuple(shares.values()) if holds else (),
        partition_shares=_cluster_shares(cores) if holds and len(set(clusters)) > 1 else (),
        planned_shares=tuple(shares.values()) if waiting else (),
        networks=tuple(each.id for each in resources if each.networks),
        booked=item.get("reservation") in ("Scheduled", "toSchedule"),
        gives_way=gives_way,
        node_count=len(shares) or node_count,
        cores=len(cores) or core_count,
        gpus=sum(share.gpus for share in shares.values()) or gpus,
        gpu_types=tuple({core.gpu_model: None for core in cores if core.gpu and core.gpu_model}),
        time_limit=limit,
        limit_known=limit is not None,
        submit=numbers.epoch(int(item.get("submission_time") or 0)),
        start=start,
        end=end,
        wait=wait,
        reason=clean(str(item["message"])) if wait is _NO_FIT else "",
        dependency=clean(", ".join(map(str, item.get("dependencies") or ()))),
    )
    held = tuple(core.id for core in cores) if holds else ()
    return Placed(job, None if holds and "resources" not in item else held)


def _resource(entry: Mapping[str, Any], known: Mapping[int, Resource]) -> Resource | None:
    """Looks up a job's resource by its id, which is all that OAR 3 gives.

    OAR 2.5 repeats the properties, and those serve if there is no list of resources.
    """
    if listed := known.get(int(entry["id"])):
        return listed
    with suppress(KeyError):
        return resource(entry, now=0)
    return None


def _cluster_shares(cores: Sequence[Resource]) -> tuple[Share, ...]:
    by_cluster = defaultdict(list)
    for core in cores:
        if core.cluster:
            by_cluster[core.cluster].append(core)
    return tuple(
        Share(len(members), len({core.gpu for core in members if core.gpu}))
        for members in by_cluster.values()
    )


def _shares(cores: Sequence[Resource]) -> dict[str, Share]:
    """Returns the cores and GPUs that the job has on each host."""
    by_host = defaultdict(list)
    for core in cores:
        by_host[core.host].append(core)
    shares = {}
    for host in sorted(by_host, key=natural_key):
        on_host = by_host[host]
        gpus = {core.gpu for core in on_host if core.gpu}
        shares[host] = Share(len(on_host), len(gpus), places=sum({core.place for core in on_host}))
    return shares


def _request(wanted: str, message: str) -> tuple[int, int, int]:
    """Returns the nodes, cores and GPUs of the first alternative, with 0 for what is left open."""
    totals: Counter[str] = Counter()
    for condition, levels in _GROUP.findall(wanted.partition(",walltime")[0]):
        pairs = [level.split("=") for level in levels.split("/")[1:]]
        if not _OTHER_TYPE.search(condition) and all(count.isdigit() for _, count in pairs):
            for depth, (name, _) in enumerate(pairs, 1):  # counts multiply down the levels
                totals[name] += math.prod(int(count) for _, count in pairs[:depth])
    estimate = _ESTIMATE.match(message)
    cores = totals["core"] or totals["resource_id"] or (int(estimate[1]) if estimate else 0)
    return totals["host"] + totals["nodes"] + totals["network_address"], cores, totals["gpu"]


def _wait(item: Mapping[str, Any], start: int | None) -> tuple[Wait, str]:
    """Returns why the job waits, and its label."""
    if item["state"] == "Hold":
        return common.HELD, ""
    if item.get("reservation") in ("Scheduled", "toSchedule"):
        return _RESERVED, "reserved"
    label = "predicted" if start else ""
    if item.get("dependencies"):
        return common.DEPENDENT, label
    if "enough matching resources" in str(item.get("message")):
        return _NO_FIT, label
    return _PREDICTED if start else common.QUEUED, label
