"""`qstat -f` of either dialect, and the plain table."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import tzinfo

from cluster_tui.model.command import Reply
from cluster_tui.model.job import FINISHED, ON_NODES, Job, JobState, Outlook, Share, Wait
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers import common, numbers
from cluster_tui.schedulers.parsing import RECOGNISED, parse_each
from cluster_tui.schedulers.pbs import listing, values
from cluster_tui.schedulers.pbs.endings import ending
from cluster_tui.schedulers.pbs.listing import PbsObject

_STATES = {
    "R": JobState.RUNNING,
    "E": JobState.COMPLETING,
    **dict.fromkeys("SU", JobState.SUSPENDED),
    **dict.fromkeys("QHWTBM", JobState.PENDING),
    **dict.fromkeys("FCX", JobState.ENDED),
}
_ID = re.compile(r"(\d+(?:-\d+)?)(?:\[(\d*)\])?(\.\S*)?")
_TABLE_HEADING = re.compile(r"Job id +Name +User", re.IGNORECASE)
_RUNNING_COUNT = re.compile(r"Running:(\d+)")

_WAITS = {
    "H": common.HELD,
    "W": common.BEGINS_LATER,
    "T": Wait(Outlook.DEFERRED, "being routed", "It is on its way to another queue."),
    "M": Wait(Outlook.UNKNOWN, "moved", "It was moved to another server, which has its state."),
}
_BEFORE_ITS_RESERVATION = Wait(
    Outlook.DEFERRED, "reservation ahead", "Its reservation has not begun."
)
_THROTTLED = Wait(
    Outlook.DEFERRED, "array throttle", "Its array has as many tasks running as it may have."
)
_WAITS_BY_COMMENT = {
    "Array slot limit": _THROTTLED,
    "Can Never Run": Wait(Outlook.NEVER, "no fit", "The cluster cannot supply what it asks for."),
    "Insufficient amount|Not enough free": Wait(
        Outlook.QUEUED, "nodes are busy", "What it asks for is still in use."
    ),
    "limit": Wait(
        Outlook.DEFERRED,
        "limit reached",
        "A limit of its user, group or queue is reached.",
        at_limit=True,
    ),
    "Queue not started": Wait(
        Outlook.DEFERRED, "queue stopped", "Its queue starts no jobs at present."
    ),
    "reservation or top job": Wait(
        Outlook.QUEUED,
        "behind other jobs",
        "It would delay a reservation or a job that goes first.",
    ),
    "dedicated time": Wait(
        Outlook.DEFERRED, "maintenance ahead", "It would run into dedicated time."
    ),
}


def parse_jobs(reply: Reply, hosts: Mapping[str, str], zone: tzinfo | None) -> Parsed[Job]:
    """Parses the job list in any of its forms. `hosts` gives the host of each vnode."""
    first, lines = listing.peek(reply)
    if _TABLE_HEADING.match(first):
        parsed = parse_each(_table_rows(lines), _table_job, "job")
        jobs_by_record = [[job] for job in parsed.records]
        written_at = None
    else:
        reader = JobReader(hosts, zone)
        full = parse_each(
            listing.records(lines, listing.JOBS), reader.jobs, "job", lambda record: record.name
        )
        parsed, jobs_by_record, written_at = (
            Parsed((), full.notices),
            list(full.records),
            reader.written_at,
        )
    return replace(parsed, records=_flattened(jobs_by_record), written_at=written_at)


def _flattened(jobs_by_record: list[list[Job]]) -> tuple[Job, ...]:
    """Drops an array's own record where its tasks are listed too, since it only sums them up."""
    groups = [jobs for jobs in jobs_by_record if jobs]
    with_tasks = {jobs[0].array_id for jobs in groups if jobs[0].id != jobs[0].array_id}
    kept = []
    for jobs in groups:
        if jobs[0].id == jobs[0].array_id and jobs[0].array_id in with_tasks:
            continue
        for job in jobs:
            if job.id == job.array_id and len(jobs) > 1:  # the running tasks of the array
                job = job._replace(id=job.id.replace("[]", "[*]"))
            if job.tasks:
                kept.append(job)
    return tuple(kept)


def _table_rows(lines: Iterator[str]) -> Iterator[str]:
    yield RECOGNISED
    yield from (line for line in lines if line.strip(" -\n") and not _TABLE_HEADING.match(line))


def _table_job(row: str) -> Job:
    job_id, *name, user, _, letter, queue = row.split()
    job = _basic_job(job_id, " ".join(name), user, letter, queue)
    if letter == "B":  # an array that has begun; the table does not report how far
        job = job._replace(state=JobState.RUNNING)
    wait = _WAITS.get(letter, common.QUEUED) if job.state is JobState.PENDING else None
    return job._replace(wait=wait, cores=0, node_count=0, limit_known=False)


def _basic_job(job_id: str, name: str, user: str, letter: str, queue: str) -> Job:
    if not (match := _ID.fullmatch(job_id)):
        raise ValueError(f"{job_id[:30]!r} is not a job id")
    number, index, server = match[1], match[2], word(match[3] or "")
    return Job(
        id=clean(job_id),
        server=server,
        array_id="" if index is None else word(f"{number}[]{server}"),
        name=clean(name),
        user=word(user.partition("@")[0]),
        state=_STATES.get(letter, JobState.UNKNOWN),
        native_state=word(letter),
        partitions=(word(queue),),
    )


class JobReader:
    """Turns the records of `qstat -f` into jobs, and notes the latest time that they reveal."""

    def __init__(self, hosts: Mapping[str, str], zone: tzinfo | None) -> None:
        self._hosts = hosts
        self._zone = zone
        self.written_at: int | None = None

    def jobs(self, record: PbsObject) -> list[Job]:
        """Returns the record's job; or for an array's own record, its running and waiting tasks."""
        job, fields = self.job(record), record.attributes
        if job.id != job.array_id or job.state in FINISHED:
            return [job]
        indexes = fields.get("array_indices_remaining", fields.get("job_array_request", "")).strip()
        running = _RUNNING_COUNT.search(fields.get("array_state_count", ""))
        if not running:  # Torque does not report how far the array has come
            return [job._replace(tasks=numbers.task_count(indexes) if indexes and job.wait else 1)]
        begun = job._replace(
            state=JobState.RUNNING, tasks=int(running[1]), wait=None, planned_nodes=()
        )
        waiting = 0 if indexes in ("", "-") else numbers.task_count(indexes)
        rest = job._replace(id=job.id.replace("[]", f"[{clean(indexes)}]"), tasks=waiting)
        return [begun._replace(start=None, end=None), rest]

    def job(self, record: PbsObject) -> Job:
        fields = record.attributes
        letter = fields["job_state"].strip()
        name = fields["Job_Name"]
        if "job_array_id" in fields:  # Torque adds the index to a task's name
            name = name.removesuffix(f"-{fields['job_array_id'].strip()}")
        job = _basic_job(record.name, name, fields["Job_Owner"], letter, fields["queue"].strip())
        state = ending(fields).state if job.state is JobState.ENDED else job.state
        wait = _wait(letter, fields) if state is JobState.PENDING else None
        shares = {} if wait else self._shares(fields)
        node_count, cores, gpus = _request(fields)
        limit = values.duration(fields.get("Resource_List.walltime"))
        start = self._start(fields, wait)
        end = start + limit if start and limit else None
        if job.state is JobState.ENDED:
            end = self._moment(fields, "obittime", "comp_time", "mtime")
        submit = self._moment(fields, "ctime", "qtime")
        used = values.duration(fields.get("resources_used.walltime")) or 0
        ran_until = start + used if start and state is JobState.RUNNING else 0
        self.written_at = max(self.written_at or 0, submit or 0, ran_until) or None
        plan = fields.get("estimated.exec_vnode", "") if wait else ""
        planned = values.host_shares(plan, self._hosts)
        exclusive = "excl" in fields.get("Resource_List.place", "")
        conditions = fields.get("depend", "").split(",")
        return job._replace(
            state=state,
            group=word(fields.get("egroup", "")),
            account=word(fields.get("Account_Name") or _project(fields)),
            nodes=tuple(shares),
            node_count=len(shares) or node_count,
            cores=sum(share.cores for share in shares.values()) or cores,
            gpus=sum(share.gpus for share in shares.values()) or gpus,
            shares=tuple(shares.values()) if state in ON_NODES - {JobState.SUSPENDED} else (),
            memory=values.size(fields.get("Resource_List.mem")),
            time_limit=limit,
            submit=submit,
            start=start,
            end=end,
            priority=int(fields.get("Priority", "0")),
            reason=clean(fields.get("comment", "")) if wait else "",
            wait=wait,
            dependency=clean(",".join(part for part in conditions if part.startswith("after"))),
            required_nodes=self._named_hosts(fields) if wait else (),
            planned_nodes=tuple(planned),
            planned_shares=() if exclusive else tuple(planned.values()),
            booked="Execution_Time" in fields and "Resource_List.select" not in fields,  # Torque
        )

    def _start(self, fields: Mapping[str, str], wait: Wait | None) -> int | None:
        if wait is None:
            return self._moment(fields, "stime", "start_time")
        if wait.outlook in (Outlook.HELD, Outlook.NEVER):
            return None
        # The stime of a waiting task is that of its array.
        return self._moment(fields, "estimated.start_time", "Execution_Time")

    def _moment(self, fields: Mapping[str, str], *keys: str) -> int | None:
        return values.moment(next((fields[key] for key in keys if key in fields), None), self._zone)

    def _named_hosts(self, fields: Mapping[str, str]) -> tuple[str, ...]:
        """Returns the hosts in Torque's nodes=n1:ppn=8+n2:ppn=8, where a word can be a property."""
        names = (
            group.partition(":")[0] for group in fields.get("Resource_List.nodes", "").split("+")
        )
        return tuple(dict.fromkeys(self._hosts[name] for name in names if name in self._hosts))

    def _shares(self, fields: Mapping[str, str]) -> dict[str, Share]:
        """Returns the cores and GPUs that the job holds on each host."""
        if "exec_vnode" in fields:  # exec_host then numbers chunks, not cores
            return values.host_shares(fields["exec_vnode"], self._hosts)
        cores: Counter[str] = Counter()
        gpus: Counter[str] = Counter()
        for key, counts, suffix in (("exec_host", cores, ""), ("exec_gpus", gpus, "-gpu")):
            for part in filter(None, fields.get(key, "").split("+")):
                host, _, slots = part.strip().partition("/")
                index, _, times = slots.partition("*")
                taken_here = values.amount(times) if times else numbers.task_count(index or "0")
                counts[values.host_of(host.removesuffix(suffix), self._hosts)] += taken_here
        return {host: Share(cores[host], gpus[host]) for host in cores}


def _request(fields: Mapping[str, str]) -> tuple[int, int, int]:
    """Returns the numbers of nodes, cores and GPUs that the job asks for."""

    def asked(resource: str) -> int:
        return values.amount(fields.get(f"Resource_List.{resource}"))

    if "Resource_List.select" in fields or "Resource_List.nodes" not in fields:
        return asked("nodect") or 1, asked("ncpus") or asked("procs") or 1, asked("ngpus")
    nodes = cores = gpus = 0
    for group in fields["Resource_List.nodes"].partition("#")[0].split("+"):  # 4:ppn=24+host:gpus=1
        first, *rest = group.strip().split(":")
        properties = dict(part.partition("=")[::2] for part in rest)
        count = int(first) if first.isdigit() else 1
        nodes += count
        cores += count * values.amount(properties.get("ppn", "1"))
        gpus += count * values.amount(properties.get("gpus"))
    return nodes, cores + asked("procs"), gpus


def _project(fields: Mapping[str, str]) -> str:
    project = fields.get("project", "")
    return "" if project == "_pbs_project_default" else project


def _wait(letter: str, fields: Mapping[str, str]) -> Wait:
    if letter == "H" and fields.get("Hold_Types") == "s" and "after" in fields.get("depend", ""):
        return common.DEPENDENT
    # Torque holds tasks for their throttle (l), and while it is still making their array (a).
    if letter == "H" and (holds := set(fields.get("Hold_Types", "u"))) <= {"l", "a"}:
        return _THROTTLED if "l" in holds else common.QUEUED
    comment = fields.get("comment", "")
    if "Queue not started" in comment and re.fullmatch(r"[RS]\d+", fields["queue"].strip()):
        return _BEFORE_ITS_RESERVATION
    matching = (wait for pattern, wait in _WAITS_BY_COMMENT.items() if re.search(pattern, comment))
    return _WAITS.get(letter) or next(matching, common.QUEUED)
