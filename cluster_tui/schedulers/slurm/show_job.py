"""The job list from `scontrol show job`: for saved folders, and for Slurm before 20.11.

Nothing in it is escaped, and users write the name, the comment and the paths. So the keys are read
only from the stretch between the name and the first of the others, found by its fixed shape.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from cluster_tui.model.command import Reply
from cluster_tui.model.job import Job, JobState, Share
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import counted
from cluster_tui.schedulers.parsing import parse_each
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.gres import parse_gres
from cluster_tui.schedulers.slurm.jobs import JobFields, build_job
from cluster_tui.schedulers.slurm.records import filled_lines

_HEAD = re.compile(
    r"JobId=(\d+) (?:ArrayJobId=(\d+) ArrayTaskId=(\S+) (?:ArrayTaskThrottle=\d+ )?)?"
    r"(?:(?:Het|Pack)JobId=(\d+) (?:Het|Pack)JobOffset=(\d+) )?JobName="
)
_OWNER = re.compile(
    r" UserId=([^(\n]*)\(\d+\) GroupId=([^(\n]*)\(\d+\) MCS_label=\S*\s+Priority=(\d+) Nice="
)
_NAME_END = re.compile(r"(?:\s+SLUID=\w+)?(?:\s+(?:Het|Pack)JobIdSet=\S+)?(?:\n +)?\Z")
_PAIR = re.compile(
    r" (Account|QOS|JobState|Reason|Dependency|RunTime|TimeLimit|(?:Submit|Start|End)Time|Partition"
    r"|(?:Req|Sched|)NodeList|Num(?:Nodes|CPUs|Tasks)|(?:Req|Alloc|)TRES|Socks/Node|JOB_GRES"
    r"|Features|Gres|Reservation)=(\S*)"
)
_LATE_PAIR = re.compile(r" (TresPer(?:Job|Node|Socket|Task))=(\S*)")
_COMMENT = re.compile(r" Comment=(.*?)\s+(?:StdErr|Power|Extra|Switches|TresPer\w+)=", re.DOTALL)
_SHARE = re.compile(r" Nodes=(\S+) CPU_IDs=(\S*) Mem=\d+ GRES(?:_IDX)?=(\S*)")
_COMMAND = re.compile(r"( Network=\S*\s+Command=).*?(?=\s+WorkDir=|\Z)", re.DOTALL)
_LONGEST_NAME = 1_024


def without_commands(reply: Reply) -> Reply:
    """A job's command, and the SubmitLine that follows it, can hold other users' secrets."""
    return _COMMAND.sub(r"\1(null)", "".join(reply)).splitlines(keepends=True)


def parse_jobs(reply: Reply) -> Parsed[Job]:
    written_at = 0

    def job(record: str) -> Job:
        nonlocal written_at
        found, run_time = _job(record)
        ran_until = (found.start or 0) + run_time if found.state is JobState.RUNNING else 0
        written_at = max(written_at, ran_until, found.submit or 0)
        return found

    parsed = parse_each(_records(reply), job, "job")
    notices = parsed.notices
    if cut := sum("..." in job.id for job in parsed.records):
        notices += (f"Slurm cut the task list of {counted(cut, 'array')}: more may be pending",)
    return replace(parsed, notices=notices, written_at=written_at or None)


def _records(reply: Reply) -> Iterator[str]:
    """A line that starts with JobId= starts a record, unless it is inside an unfinished name."""
    record = ""
    for line in filled_lines(reply):
        if record and not line[0].isspace() and _ends_before(record, line):
            yield record
            record = ""
        record += line
    if record:
        yield record


def _ends_before(record: str, line: str) -> bool:
    if not record.startswith("JobId="):
        return True
    if not line.startswith("JobId="):  # the rest of some user's text, or a stray line
        return " WorkDir=" in record and "Comment=" not in record and "=" not in line
    if _OWNER.search(record):
        # From 25.11 a name is repeated in SubmitLine, which comes before WorkDir.
        return " SubmitLine=" not in record or " WorkDir=" in record
    return len(record) > _LONGEST_NAME or " UserId=" in record


def _job(record: str) -> tuple[Job, int]:
    """Returns the job, and the seconds for which it has run."""
    if not (head := _HEAD.match(record)):
        raise KeyError("JobId")
    if not (owner := _OWNER.search(record, head.end())):
        raise KeyError("UserId")
    if (end := record.find(" Command=", owner.end())) < 0:
        end = record.find(" WorkDir=", owner.end())
    if end < 0:
        raise KeyError("WorkDir")
    found = dict(reversed(_PAIR.findall(record, owner.end(), end)))
    late = dict(_LATE_PAIR.findall(record, end))
    comment = _COMMENT.search(record, max(end, record.rfind(" WorkDir=")))
    raw_id, array_id, tasks, het_id, het_offset = head.groups()
    if array_id:
        job_id = f"{array_id}_{tasks}" if tasks.isdigit() else f"{array_id}_[{tasks}]"
    else:
        job_id = f"{het_id}+{het_offset}" if het_id else raw_id
    name = record[head.end() : owner.start()]
    reason = found["Reason"]
    fields = JobFields(
        priority=owner[3],
        raw_id=raw_id,
        id=job_id,
        state=found["JobState"],
        user=owner[1],
        group=owner[2],
        account=found.get("Account", ""),
        licences=found.get("Licenses", ""),
        oversubscribe=found.get("OverSubscribe", ""),
        partition=found["Partition"],
        qos=found.get("QOS", ""),
        node_count=found["NumNodes"],
        cores=found["NumCPUs"],
        processes=found.get("NumTasks", ""),
        sockets=found.get("Socks/Node", ""),
        tres=values.word(found.get("AllocTRES", "")) or found.get("ReqTRES", found.get("TRES", "")),
        per_job=values.word(found.get("JOB_GRES", "")) or late.get("TresPerJob", ""),
        per_node=late.get("TresPerNode", found.get("Gres", "")),
        per_socket=late.get("TresPerSocket", ""),
        per_process=late.get("TresPerTask", ""),
        time_limit=found["TimeLimit"],
        submit=found.get("SubmitTime", ""),
        start=found["StartTime"],
        end=found["EndTime"],
        nodes=found["NodeList"],
        planned_nodes=found.get("SchedNodeList", ""),
        required_nodes=found.get("ReqNodeList", ""),
        reservation=found.get("Reservation", ""),
        features=found.get("Features", ""),
        dependency=found.get("Dependency", ""),
        reason=reason.replace("_", " "),
        comment=comment[1] if comment else "",
        name=_NAME_END.sub("", name, count=1) if "=" in name or "\n" in name else name,
    )
    shares = _shares(record[owner.end() : end], values.hosts(fields.nodes))
    return build_job(fields, shares), values.duration(found.get("RunTime", "")) or 0


def _shares(text: str, nodes: tuple[str, ...]) -> tuple[Share, ...]:
    if len(nodes) < 2:
        return ()
    found: dict[str, Share] = {}
    for hosts, cpus, gres in _SHARE.findall(text):
        gpus = sum(
            values.index_count(entry.detail[4:]) if entry.detail[:4] == "IDX:" else entry.number
            for entry in parse_gres(gres)
            if entry.kind == "gpu"
        )
        found |= dict.fromkeys(values.hosts(hosts), Share(values.index_count(cpus), gpus))
    return tuple(found[name] for name in nodes) if found.keys() == set(nodes) else ()
