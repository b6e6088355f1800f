"""A job from its fields, whichever command printed them."""

import re
from functools import lru_cache
from typing import NamedTuple

from cluster_tui.model.job import FINISHED, Job, JobState, Outlook, Share, Wait
from cluster_tui.model.text import clean
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.gres import job_gpus, parse_tres
from cluster_tui.schedulers.slurm.reasons import explain

SLOT_COMMENT = "cluster-tui-slot"
"""Marks the jobs that we submit to hold a slot."""
_STATES = {
    native: state
    for state, natives in {
        JobState.RUNNING: "RUNNING CONFIGURING RESIZING SIGNALING STOPPED",  # all hold their cores
        JobState.COMPLETING: "COMPLETING STAGE_OUT",
        JobState.SUSPENDED: "SUSPENDED",
        JobState.PENDING: "PENDING REQUEUED REQUEUE_FED EXPEDITING "
        "REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT",
        JobState.FAILED: "FAILED NODE_FAIL BOOT_FAIL LAUNCH_FAILED",
        JobState.TIMEOUT: "TIMEOUT DEADLINE",
        JobState.OUT_OF_MEMORY: "OUT_OF_MEMORY",
        JobState.PREEMPTED: "PREEMPTED",
        JobState.CANCELLED: "CANCELLED",
        JobState.COMPLETED: "COMPLETED",
    }.items()
    for native in natives.split()
}
_EXCLUSIVE = {"NO": True, "OK": False, "YES": False}  # by the value of OverSubscribe
_HELD_STATES = frozenset({"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"})


class JobFields(NamedTuple):
    """Holds a job's fields as unparsed text. Each default is the name in `squeue --Format`."""

    priority: str = "PriorityLong"
    raw_id: str = "JobID"
    id: str = "JobArrayID"
    state: str = "State"
    user: str = "UserName"
    group: str = "GroupName"
    account: str = "Account"
    partition: str = "Partition"
    qos: str = "QOS"
    node_count: str = "NumNodes"
    cores: str = "NumCPUs"
    processes: str = "NumTasks"
    sockets: str = "Sockets"
    tres: str = "tres-alloc"
    per_job: str = "tres-per-job"
    per_node: str = "tres-per-node"
    per_socket: str = "tres-per-socket"
    per_process: str = "tres-per-task"
    time_limit: str = "TimeLimit"
    submit: str = "SubmitTime"
    start: str = "StartTime"
    end: str = "EndTime"
    nodes: str = "NodeList"
    planned_nodes: str = "SchedNodes"
    required_nodes: str = "ReqNodes"
    reservation: str = "Reservation"
    features: str = "Feature"
    dependency: str = "Dependency"
    reason: str = "Reason"
    comment: str = "Comment"
    name: str = "Name"
    licences: str = "Licenses"
    oversubscribe: str = "OverSubscribe"


@lru_cache(maxsize=1_024)
def state_and_wait(
    native_state: str, reason: str, *, in_several_partitions: bool = False
) -> tuple[JobState, Wait | None]:
    if (state := _STATES.get(native_state, JobState.UNKNOWN)) is not JobState.PENDING:
        return state, None
    reason = native_state if native_state in _HELD_STATES else reason
    return state, explain(reason, in_several_partitions=in_several_partitions)


def build_job(fields: JobFields, shares: tuple[Share, ...] = ()) -> Job:
    job_id = clean(fields.id)
    array_id, _, tasks = job_id.partition("_")
    native_state = values.word(fields.state)
    reason = values.word(fields.reason)
    state, wait = state_and_wait(
        native_state, reason, in_several_partitions="," in fields.partition
    )
    node_count = _minimum(fields.node_count)
    gpus = job_gpus(
        fields.tres,
        (
            (fields.per_job, 1),
            (fields.per_node, node_count),
            (fields.per_socket, node_count * max(1, _minimum(fields.sockets))),
            (fields.per_process, _minimum(fields.processes)),
        ),
    )
    start, end = values.moment(fields.start), values.moment(fields.end)
    if wait and wait.outlook in (Outlook.HELD, Outlook.NEVER):
        start = end = None  # an earlier plan, or a --begin, outlives the hold
    elif state in FINISHED and not values.word(fields.nodes):
        start = None  # it never ran; Slurm gives the time of its end
    time_limit, tres = values.duration(fields.time_limit), parse_tres(fields.tres)
    return Job(
        id=job_id,
        raw_id="" if fields.raw_id == job_id else clean(fields.raw_id),
        array_id=values.word(array_id) if tasks else "",
        tasks=numbers.task_count(tasks.strip("[]")) if tasks else 1,
        name=clean(fields.name),
        user=values.word(fields.user),
        group=values.word(fields.group),
        account=values.word(fields.account),
        partitions=values.words(fields.partition),
        qos=values.word(fields.qos),
        state=state,
        native_state=native_state,
        nodes=() if wait else values.hosts(fields.nodes),
        node_count=node_count,
        cores=_minimum(fields.cores),
        memory=tres.memory,
        billing=tres.billing,
        generic=tres.generic,
        gpus=gpus.gpus,
        gpu_types=gpus.types,
        shards=gpus.shards,
        shares=shares if state is JobState.RUNNING else (),
        time_limit=time_limit,
        submit=values.moment(fields.submit),
        start=start,
        # Some releases end an unlimited job after 365 days.
        end=None if time_limit is None and state in (JobState.RUNNING, JobState.PENDING) else end,
        priority=values.limit(fields.priority),
        reason=reason,
        wait=wait,
        dependency=values.word(fields.dependency),
        reservation=values.word(fields.reservation),
        required_nodes=values.hosts(fields.required_nodes) if wait else (),
        planned_nodes=values.hosts(fields.planned_nodes) if wait else (),
        features=values.word(fields.features),
        comment=values.word(fields.comment),
        booked=fields.comment == SLOT_COMMENT,
        licences=parse_licences(fields.licences),
        exclusive=_EXCLUSIVE.get(fields.oversubscribe),
    )


@lru_cache(maxsize=1_024)
def parse_licences(text: str) -> tuple[tuple[str, int], ...]:
    """Reads matlab:2,ansys@db*4. Of alternatives, joined by |, it is open which are taken."""
    if "|" in text:
        return ()
    items = re.findall(r"([^,;:*]+)(?:[:*](\d{1,9}))?", values.word(text))
    return tuple((name, int(count or 1)) for name, count in items)


@lru_cache(maxsize=4_096)
def _minimum(text: str) -> int:
    """Returns the lower end of a range such as 4-8. Old releases print 2048 as 2K."""
    return values.amount(values.word(text.partition("-")[0]) or "0")
