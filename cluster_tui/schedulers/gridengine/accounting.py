"""Finished jobs, from `qacct`. Each product has its own way to say why a job was killed."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, SchedulerError
from cluster_tui.model.job import Job, JobState, Outcome
from cluster_tui.model.text import clean
from cluster_tui.model.use import Use
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.gridengine import origin, values
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.tracker import chunks

Fields = Mapping[str, str]
_RECORD_START = re.compile(r"^={10,}$", re.MULTILINE)
_OVER_A_LIMIT, _SIGNALLED = 37, 100
_AS_BY_QDEL = (137, 140)  # SIGKILL, and the warning that comes before it with -notify
_ENFORCED = re.compile(r"enforced (\w+) limit")  # Univa names the limit
_OF_A_SOFT_TIME_LIMIT = 138  # SIGUSR1
_FIND_IN_THE_FILE = 'grep -hF "$1" "$SGE_ROOT/${SGE_CELL:-default}/common/accounting.jsonl"'
_BY_WHOM = "It was killed, and Grid Engine does not report whether by qdel or by the system."
_AT_A_LIMIT = "killed at a limit of its own or of its queue; Grid Engine does not report which"


class _Ending(NamedTuple):
    state: JobState
    remark: str = ""


def records(reply: Reply) -> list[Fields]:
    """Leaves out the records of a parallel job's processes."""
    listed = map(values.fields, _RECORD_START.split("".join(reply)))
    return [each for each in listed if "jobnumber" in each and _given(each, "pe_taskid") == ""]


def was_stopped(fields: Fields) -> bool:
    """Says whether a limit or a signal has ended the job."""
    failed = fields.get("failed", "").partition(" ")[0]
    return failed in (str(_OVER_A_LIMIT), str(_SIGNALLED)) or bool(_given(fields, "deleted_by"))


def deleted_by(fields: Fields) -> str:
    """Returns the user who deleted the job. A daemon's name there means a limit."""
    name = _given(fields, "deleted_by").partition("@")[0]
    return "" if name in ("execd", "qmaster") else clean(name)


async def with_requests(run: Runner, listed: Sequence[Fields]) -> list[Fields]:
    """Adds the limits of killed jobs, which Open Cluster Scheduler has only in its file."""
    of_ocs = (each for each in listed if "submit_cmd_line" in each and "category" not in each)
    wanted = {each["jobnumber"] for each in of_ocs if was_stopped(each) and not deleted_by(each)}
    categories = {}
    for chunk in chunks(sorted(wanted), 2_000):
        keys = "\n".join(f'{{"job_number":{number},' for number in chunk)
        with suppress(SchedulerError):
            for line in await run(Command(("sh", "-c", _FIND_IN_THE_FILE, "sh", keys))):
                with suppress(*BAD_RECORD):
                    entry = json.loads(line)
                    categories[str(entry["job_number"])] = str(entry["category"])
    return [
        {"category": categories[each["jobnumber"]], **each}
        if each["jobnumber"] in categories
        else each
        for each in listed
    ]


def latest_jobs(
    listed: Iterable[Fields], names: Consumables, queue_limits: Mapping[str, int | None]
) -> list[Job]:
    """Keeps the latest record of the latest job, since ids wrap around and tasks are rerun."""
    jobs = []
    for fields in listed:
        with suppress(*BAD_RECORD):
            jobs.append(_job(fields, names, queue_limits.get(fields.get("qname", ""))))
    latest = {job.number: job.submit for job in jobs}
    return list({job.id: job for job in jobs if job.submit == latest[job.number]}.values())


def _job(fields: Fields, names: Consumables, queue_limit: int | None) -> Job:
    number, task = str(int(fields["jobnumber"])), fields["taskid"]
    asked = _requested(fields)
    start, end = values.printed_time(fields["start_time"]), values.printed_time(fields["end_time"])
    limits = {"h_rt": str(queue_limit), **asked} if queue_limit and was_stopped(fields) else asked
    state, remark = _ending(fields, limits, end - start if start and end else 0)
    limit = values.duration(asked.get("h_rt"))
    slots, memory = int(fields["slots"]), names.memory(asked)
    has_code = start and state in (JobState.COMPLETED, JobState.FAILED)
    return Job.sparse(
        f"{number}.{task}" if task.isdigit() else number,
        state,
        array_id=number if task.isdigit() else "",
        task=int(task) if task.isdigit() else None,
        name=clean(fields["jobname"]),
        user=clean(fields["owner"]),
        group=clean(fields.get("group", "")),
        account=clean(_given(fields, "project")),
        partitions=(clean(fields["qname"]),) if fields.get("qname") else (),
        nodes=(clean(fields["hostname"]),),  # accounting names only the first
        cores=slots,
        memory=(values.size(asked[memory]) or 0) * slots if memory else None,
        time_limit=limit,
        limit_known=limit is not None,
        submit=values.printed_time(fields["qsub_time"]),
        start=start,
        end=end,
        outcome=Outcome(_number(fields, "exit_status") if has_code else None, remark),
        use=Use(
            numbers.quantity(fields["cpu"].removesuffix("s")),
            _size(fields, "maxrss") or _size(fields, "maxvmem") or None,
            is_cpu_partial=state not in (JobState.COMPLETED, JobState.FAILED),
            is_virtual=not _size(fields, "maxrss"),
        ),
    )


def _requested(fields: Fields) -> dict[str, str]:
    """Returns the job's hard requests, from its category or else from its submit line."""
    line = fields.get("category") or origin.of_accounted(fields).fields.get("extra")
    hard = re.sub(r"-soft\b.*?(?=-hard\b|$)", "", line or "")
    return dict(re.findall(r"(\w+)=([^,\s']+)", ",".join(re.findall(r"-l +(\S+)", hard))))


def _ending(fields: Fields, limits: Fields, elapsed: int) -> _Ending:
    failed, code = _number(fields, "failed"), _number(fields, "exit_status")
    if deleted_by(fields):
        return _Ending(JobState.CANCELLED)
    if not (code or failed or was_stopped(fields)):
        return _Ending(JobState.COMPLETED)
    enforced = _ENFORCED.search(fields["failed"])
    limit = enforced[1] if enforced else _exceeded(fields, limits, elapsed)
    if limit.endswith("_rt"):
        return _Ending(JobState.TIMEOUT)
    if limit.endswith("_cpu"):
        return _Ending(JobState.FAILED, f"over its limit of processor time ({limit})")
    if re.search("mem|rss", limit):
        return _Ending(JobState.OUT_OF_MEMORY)
    if _is_at_a_limit(fields) and not enforced:
        return _Ending(JobState.FAILED, _AT_A_LIMIT)
    if failed != _SIGNALLED:
        return _Ending(JobState.FAILED, clean(fields["failed"].partition(":")[2].strip()))
    rules_out_a_deletion = "deleted_by" in fields  # Univa prints NONE
    if code in _AS_BY_QDEL and not rules_out_a_deletion:
        return _Ending(JobState.UNKNOWN, _BY_WHOM)
    return _Ending(JobState.FAILED)


def _is_at_a_limit(fields: Fields) -> bool:
    """Says whether Grid Engine reports that it has killed the job, for whichever limit."""
    by_a_daemon = _given(fields, "deleted_by") and not deleted_by(fields)
    return bool(by_a_daemon) or _number(fields, "failed") == _OVER_A_LIMIT


def _exceeded(fields: Fields, limits: Fields, elapsed: int) -> str:
    """Names the limit that has ended the job. All but the walltime count for each slot.

    A job can outlive a soft limit, and many cells do not enforce h_rss.
    """
    code, slots = _number(fields, "exit_status"), int(fields["slots"]) or 1
    cpu = round(numbers.quantity(fields["cpu"].removesuffix("s")))
    reached = {"h_rt": elapsed}
    if was_stopped(fields):
        reached |= {"h_vmem": _size(fields, "maxvmem") // slots, "h_cpu": cpu // slots}
    if _is_at_a_limit(fields):
        reached["h_rss"] = _size(fields, "maxrss") // slots
    if code == _OF_A_SOFT_TIME_LIMIT:
        reached["s_rt"] = elapsed
    for name, amount in reached.items():
        read = values.size if name in ("h_vmem", "h_rss") else values.duration
        if (most := read(limits.get(name))) and amount >= most:
            return name
    return ""


def _given(fields: Fields, key: str) -> str:
    return "" if fields.get(key, "NONE") == "NONE" else fields[key]


def _number(fields: Fields, key: str) -> int:
    """Words can follow the number."""
    return int(fields[key].split()[0])


def _size(fields: Fields, key: str) -> int:
    return values.size(fields.get(key, "").removesuffix("B")) or 0
