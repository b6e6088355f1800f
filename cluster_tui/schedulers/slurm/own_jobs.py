"""The user's own jobs, one for each task, from the replies of squeue and sacct."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from math import inf

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.indexes import MOST_TASKS
from cluster_tui.model.job import FINISHED, Job, JobState, Outcome, Outlook, Wait
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import by_number
from cluster_tui.model.text import clean
from cluster_tui.model.units import DAY
from cluster_tui.model.use import Use
from cluster_tui.schedulers.numbers import task_count
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.gres import job_gpus, parse_tres
from cluster_tui.schedulers.slurm.jobs import state_and_wait
from cluster_tui.schedulers.slurm.use import (
    USUAL_INTERVAL,
    AccountedStep,
    cpu_seconds,
    jobstats_use,
    with_steps,
)
from cluster_tui.schedulers.tracker import exit_code

# The fields have fixed widths, since releases before 20.11 take no delimiters.
_NARROW_FIELDS = "JobArrayID JobID State exit_code SubmitTime StartTime EndTime NumCPUs RestartCnt"
_NARROW, _WIDE = 24, 100
QUEUE_FORMAT = "".join(f"{name}:{_NARROW}," for name in _NARROW_FIELDS.split()) + (
    f"UserName:{_WIDE},Reason:{_WIDE},Partition:{_WIDE},Name:200"
)
SACCT_FIELDS = (
    *("JobID", "JobIDRaw", "State", "ExitCode", "Submit", "Start", "End", "AllocCPUS", "TotalCPU"),
    *("AllocTRES", "TRESUsageInTot", "MaxRSS", "NodeList", "User", "Partition", "Account", "QOS"),
    *("Timelimit", "NTasks", "ReqTRES", "Suspended", "Eligible"),
    *("JobName", "AdminComment"),  # these come last, since they can hold the delimiter
)
ELSEWHERE = Wait(
    Outlook.DEFERRED, "on another cluster", "Another cluster of the federation has taken it."
)
"""A job is REVOKED where it was submitted, while a sibling runs it."""
_WITH_A_CODE = (JobState.COMPLETED, JobState.FAILED)
_NEVER_LAUNCHED = "1"  # the controller's own code, which reads as a SIGHUP
_NO_LOG = 53  # the low bits of slurmd's error number, which read as a signal
_CRASHES = {4: "illegal instruction", 6: "aborted", 7: "bus error", 11: "segmentation fault"}
_SKEW = 30  # seconds by which the cluster's clock may be ahead; a time limit is at least 60
_RUNS_AGAIN = ("REQUEUED", "RESIZING", "NODE_FAIL", "PREEMPTED", "REVOKED")


def parse_own_queue(reply: Reply) -> list[Job]:
    jobs: list[Job] = []
    for line in reply:
        with suppress(*BAD_RECORD):  # a wrapper's chatter, or the rest of a name with a newline
            jobs += _tasks(_queued_job(line))
    return jobs


def _queued_job(line: str) -> Job:
    edge = _NARROW * len(_NARROW_FIELDS.split())
    job_id, raw_id, native, status, submit, start, end, cores, restarts = line[:edge].split()
    rest = line[edge:]
    user, reason, partitions = (rest[n * _WIDE : (n + 1) * _WIDE] for n in range(3))
    name, is_requeued = rest[3 * _WIDE :], restarts.isdecimal() and int(restarts) > 0
    if native == "COMPLETING" and is_requeued and (values.moment(end) or inf) > time.time() + _SKEW:
        native = "PENDING"  # its last run is being cleaned up, and the end is that of its next
    state, wait = _state(native, values.word(reason.strip()), partitions)
    # A revoked job's times fall together once the sibling has reported its end.
    has_ended = state in FINISHED or (wait is ELSEWHERE and start == end)
    job = Job.sparse(
        job_id,
        state,
        native_state=values.word(native),
        name=clean(name.strip()),
        user=clean(user.strip()),
        submit=values.moment(submit),
        start=None if wait or (has_ended and start == end) else values.moment(start),
        end=values.moment(end) if has_ended else None,
        cores=values.amount(cores),
        outcome=_outcome(native, status, state),
        wait=wait,
        raw_id=raw_id,
        requeued=is_requeued,
    )
    return _without_nodes(job) if reason.strip() == "BadConstraints" else job


def parse_accounting(
    reply: Reply, names: Sequence[str] = SACCT_FIELDS, interval: int = USUAL_INTERVAL
) -> list[Job]:
    """Reads `sacct --duplicates`, which has each run of every job that has had an id.

    Only the latest job of each id is kept, with the time at which it was first submitted.
    """
    runs: dict[str, list[tuple[str, Job]]] = defaultdict(list)
    for fields, steps in _allocations(reply, names):
        with suppress(*BAD_RECORD):
            for task in _tasks(with_steps(_allocation(fields), steps, interval)):
                runs[task.id].append((fields["State"], task))
    jobs: list[Job] = []
    for tasks in by_number(_last_run(job_runs) for job_runs in runs.values() if job_runs).values():
        latest = max(task.submit or 0 for task in tasks)
        jobs += (task for task in tasks if not task.predates(latest))
    return jobs


def _last_run(runs: list[tuple[str, Job]]) -> Job:
    """Returns the last run of a job, with the submit time of its first.

    A requeue resets the submit time, so that time is traced back through the earlier runs.
    """
    runs.sort(key=lambda run: (run[1].submit or 0, run[0] != "REVOKED", run[0] != "PENDING"))
    last = runs[-1][1]
    for native, earlier in reversed(runs[:-1]):
        gap = (last.submit or 0) - (earlier.end or earlier.submit or 0)
        if native in _RUNS_AGAIN and earlier.name == last.name and gap < DAY:
            last = last._replace(submit=earlier.submit)
    return last


def _allocations(
    reply: Reply, names: Sequence[str]
) -> Iterator[tuple[Mapping[str, str], list[AccountedStep]]]:
    """Yields the fields of each run of a job, with the steps that follow it."""
    allocation: Mapping[str, str] = {}
    steps: list[AccountedStep] = []
    before_comment = [name for name in names if name != "AdminComment"]
    for line in reply:
        with suppress(*BAD_RECORD):
            text, comment = line.rstrip("\n"), ""
            if "AdminComment" in names and text.count("|") >= len(before_comment):
                text, _, comment = text.rpartition("|")
            texts = text.split("|", len(before_comment) - 1)
            fields = dict(zip(before_comment, texts, strict=True), AdminComment=comment)
            job_id, dot, _ = fields["JobID"].partition(".")
            if not dot:
                if allocation:
                    yield allocation, steps
                allocation, steps = fields, []
            elif job_id == allocation.get("JobID"):
                steps.append(AccountedStep.of(fields))
    if allocation:
        yield allocation, steps


def _allocation(fields: Mapping[str, str]) -> Job:
    native = fields["State"].partition(" ")[0]  # "CANCELLED by 1000"
    state, wait = _state(native, "")
    ran = fields["NodeList"] != "None assigned"
    nodes = values.hosts(fields["NodeList"]) if ran else ()
    tres = fields["AllocTRES"] or fields.get("ReqTRES", "")
    gpus = job_gpus(tres, ())
    limit = fields.get("Timelimit", "")
    time_limit = values.duration(limit)
    # The time is 0 where no plugin gathers it.
    use = jobstats_use(fields["AdminComment"]) or Use(cpu_seconds(fields["TotalCPU"]) or None)
    job = Job(
        id=fields["JobID"],
        raw_id=fields["JobIDRaw"],
        name=clean(fields["JobName"]),
        user=values.word(fields["User"]),
        state=state,
        native_state=values.word(native),
        account=values.word(fields.get("Account", "")),
        partitions=values.words(fields.get("Partition", "")),
        qos=values.word(fields.get("QOS", "")),
        nodes=nodes,
        node_count=len(nodes),
        cores=values.amount(fields["AllocCPUS"]) or _asked_cores(tres),
        memory=parse_tres(tres).memory,
        gpus=gpus.gpus,
        gpu_types=gpus.types,
        time_limit=time_limit,
        limit_known=time_limit is not None or limit == "UNLIMITED",
        submit=values.moment(fields["Submit"]),
        eligible=values.moment(fields.get("Eligible", "")),
        start=values.moment(fields["Start"]) if ran else None,
        end=values.moment(fields["End"]),
        wait=wait,
        outcome=_outcome(native, fields["ExitCode"], state),
        use=use._replace(suspended=values.duration(fields.get("Suspended", "")) or 0),
    )
    return job if ran else _without_nodes(job)


def _asked_cores(tres: str) -> int:
    asked = re.search(r"\bcpu=(\d+)", tres)
    return int(asked[1]) if asked else 0


def _without_nodes(job: Job) -> Job:
    """Corrects a job that failed without getting nodes, since its exit code is made up.

    A failure at the moment of submission is the trace of a refusal.
    """
    if job.state is not JobState.FAILED or not (job.submit and job.end):
        return job
    if job.end - job.submit > 1:
        return job._replace(outcome=Outcome(remark=job.explanation))
    remark = "Slurm refused it when it was submitted."
    return job._replace(outcome=Outcome(remark=remark, rejected=True))


@lru_cache(maxsize=1_024)
def _outcome(native: str, status: str, state: JobState) -> Outcome | None:
    outcome = Outcome(_reported_code(status, state), _remark(native, status))
    return outcome if state in FINISHED else None


def _state(native: str, reason: str, partitions: str = "") -> tuple[JobState, Wait | None]:
    if native == "REVOKED":
        return JobState.PENDING, ELSEWHERE
    return state_and_wait(native, reason, in_several_partitions="," in partitions)


def _tasks(job: Job) -> Iterator[Job]:
    """Yields each task of an array's record, or else the job itself."""
    if not re.fullmatch(r"\d+(\+\d+|_\d+|_\[[\d,:%-]+\])?", job.id):
        raise ValueError(job.id)
    number, _, listed = job.id.partition("_[")
    if listed and (count := task_count(listed.rstrip("]").partition("%")[0])) > MOST_TASKS:
        # The queue lists waiting tasks one by one. So many that never ran stay one record.
        if not job.active:
            yield job._replace(id=f"{number}_[]", array_id=number, tasks=count)
        return
    number, tasks, *_ = Ref.of(job.id)
    for task in tasks:
        yield job._replace(id=f"{number}_{task}", array_id=number, task=task)
    if not tasks:
        yield job


def _reported_code(status: str, state: JobState) -> int | None:
    """Returns the exit code, or None if it means nothing: Slurm has 0 for a job cut short."""
    code, signal = _code_and_signal(status)
    if state not in _WITH_A_CODE or status == _NEVER_LAUNCHED or signal == _NO_LOG:
        return None
    if combined := exit_code(code, signal):
        return combined
    return 0 if state is JobState.COMPLETED else None


def _remark(native: str, status: str) -> str:
    number = _code_and_signal(status)[1]
    if number == _NO_LOG:
        return "Slurm could not open its log."
    if native == "FAILED" and number in _CRASHES:
        return _CRASHES[number]
    return "node failure" if native == "NODE_FAIL" else ""


def _code_and_signal(status: str) -> tuple[int, int]:
    """Parses CODE:SIGNAL, or the wait status that an older squeue prints."""
    code, signal = map(int, status.split(":")) if ":" in status else divmod(int(status), 256)
    return code, signal & 127
