"""Reports from the replies of squeue and sacct."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import BAD_RECORD
from cluster_tui.model.job import FINISHED, JobState, Outlook, Wait
from cluster_tui.model.report import Ref, Report, by_number
from cluster_tui.model.text import clean
from cluster_tui.model.units import DAY
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.gres import parse_tres
from cluster_tui.schedulers.slurm.jobs import state_and_wait
from cluster_tui.schedulers.tracker import exit_code

# Widths, as releases before 20.11 take no delimiters.
_QUEUE_WORDS = "JobArrayID JobID State exit_code SubmitTime StartTime EndTime NumCPUs RestartCnt"
_WORD, _LONG = 24, 100
QUEUE_FORMAT = "".join(f"{name}:{_WORD}," for name in _QUEUE_WORDS.split()) + (
    f"UserName:{_LONG},Reason:{_LONG},Name:200"
)
ACCOUNT_FORMAT = (
    "JobID,JobIDRaw,State,ExitCode,Submit,Start,End,AllocCPUS,TotalCPU,AllocTRES,TRESUsageInTot,"
    "MaxRSS,NodeList,User,JobName"
)
ELSEWHERE = Wait(
    Outlook.DEFERRED, "on another cluster", "Another cluster of the federation has taken it."
)
"""A job is REVOKED where it was submitted, while a sibling runs it."""
_WITH_A_CODE = (JobState.COMPLETED, JobState.FAILED)
_NEVER_LAUNCHED = "1"  # the controller's own code, which reads as a SIGHUP
_NO_LOG = 53  # the low bits of slurmd's error number, which read as a signal
_RUNS_AGAIN = ("REQUEUED", "RESIZING", "NODE_FAIL", "PREEMPTED", "REVOKED")


def parse_queue(reply: Reply) -> list[Report]:
    reports: list[Report] = []
    for line in reply:
        with suppress(*BAD_RECORD):  # a wrapper's chatter, or the rest of a name with a newline
            reports += _tasks(_queued(line))
    return reports


def _queued(line: str) -> Report:
    edge = _WORD * len(_QUEUE_WORDS.split())
    job_id, raw_id, native, status, submit, start, end, cores, restarts = line[:edge].split()
    user, reason, name = line[edge:][:_LONG], line[edge + _LONG :][:_LONG], line[edge + 2 * _LONG :]
    state, wait = _state(native, values.word(reason.strip()))
    # A revoked job's times fall together once the sibling has reported its end.
    over = state in FINISHED or (wait is ELSEWHERE and start == end)
    report = Report(
        job_id,
        state,
        name=clean(name.strip()),
        user=clean(user.strip()),
        exit_code=_code(status, state),
        submit=values.moment(submit),
        start=None if wait or (over and start == end) else values.moment(start),
        end=values.moment(end) if over else None,
        cores=values.amount(cores),
        remark=_remark(native, status),
        wait=wait,
        raw_id=raw_id,
        requeued=restarts.isdecimal() and int(restarts) > 0,
    )
    return _without_nodes(report) if reason.strip() == "BadConstraints" else report


def parse_accounts(reply: Reply) -> list[Report]:
    """Reads `sacct --duplicates`, which has each run of every job that has had an id.

    Of each id the latest job stands, with the time at which it was first submitted.
    """
    runs: dict[str, list[tuple[str, Report]]] = defaultdict(list)
    for line in reply:
        with suppress(*BAD_RECORD):
            fields = line.rstrip("\n").split("|", ACCOUNT_FORMAT.count(","))
            job_id, dot, _ = fields[0].partition(".")
            if not dot:
                for report in _tasks(_allocation(*fields)):
                    runs[report.id].append((fields[2], report))
            elif peak := parse_tres(fields[10]).memory or values.amount(fields[11] or "0"):
                # Memory is accounted for the steps only, which follow their job.
                native, report = runs[job_id][-1]
                most = max(peak, report.peak_memory or 0)
                runs[job_id][-1] = native, report._replace(peak_memory=most)
    found: list[Report] = []
    for tasks in by_number(_last_run(each) for each in runs.values() if each).values():
        latest = max(task.submit or 0 for task in tasks)
        found += (task for task in tasks if not task.predates(latest))
    return found


def _last_run(runs: list[tuple[str, Report]]) -> Report:
    """A requeue resets the submit time, so the first is traced back through the earlier runs."""
    runs.sort(key=lambda run: (run[1].submit or 0, run[0] != "REVOKED", run[0] != "PENDING"))
    last = runs[-1][1]
    for native, earlier in reversed(runs[:-1]):
        gap = (last.submit or 0) - (earlier.end or earlier.submit or 0)
        if native in _RUNS_AGAIN and earlier.name == last.name and gap < DAY:
            last = last._replace(submit=earlier.submit)
    return last


def _allocation(*fields: str) -> Report:
    job_id, raw_id, native, status, submit, start, end, cores, cpu, tres, _, _, *rest = fields
    nodes, user, name = rest
    state, wait = _state(native.partition(" ")[0], "")
    ran = nodes != "None assigned"
    report = Report(
        job_id,
        state,
        name=clean(name),
        user=clean(user),
        exit_code=_code(status, state),
        submit=values.moment(submit),
        start=values.moment(start) if ran else None,
        end=values.moment(end),
        cores=values.amount(cores),
        cpu_seconds=_cpu_seconds(cpu) or None,  # without a plugin that gathers it, it is 0
        memory=parse_tres(tres).memory,
        remark=_remark(native, status),
        wait=wait,
        raw_id=raw_id,
        host=values.hosts(nodes)[0] if ran and nodes else "",
    )
    return report if ran else _without_nodes(report)


def _without_nodes(report: Report) -> Report:
    """A failure at the moment of submission is the trace of a refusal. Its exit code is made up."""
    if report.state is not JobState.FAILED or not (report.submit and report.end):
        return report
    if report.end - report.submit > 1:
        return report._replace(exit_code=None)
    remark = "Slurm refused it when it was submitted."
    return report._replace(exit_code=None, remark=remark, rejected=True)


def _state(native: str, reason: str) -> tuple[JobState, Wait | None]:
    return (JobState.PENDING, ELSEWHERE) if native == "REVOKED" else state_and_wait(native, reason)


def _tasks(report: Report) -> Iterator[Report]:
    if not re.fullmatch(r"\d+(\+\d+|_\d+|_\[[\d,:%-]+\])?", report.id):
        raise ValueError(report.id)
    number, tasks, *_ = Ref.of(report.id)
    for task in tasks:
        yield report._replace(id=f"{number}_{task}", array_id=number, task=task)
    if not tasks:
        yield report


def _code(status: str, state: JobState) -> int | None:
    """It is 0 for a job that was cut short."""
    code, signal = _ending(status)
    if state not in _WITH_A_CODE or status == _NEVER_LAUNCHED or signal == _NO_LOG:
        return None
    return exit_code(code, signal) or (0 if state is JobState.COMPLETED else None)


def _remark(native: str, status: str) -> str:
    if _ending(status)[1] == _NO_LOG:
        return "Slurm could not open its log."
    return "Its node failed." * (native == "NODE_FAIL")


def _ending(status: str) -> tuple[int, int]:
    """CODE:SIGNAL, or a wait status from older squeue."""
    code, signal = map(int, status.split(":")) if ":" in status else divmod(int(status), 256)
    return code, signal & 127


def _cpu_seconds(text: str) -> float:
    whole, _, fraction = text.partition(".")
    return (values.duration(whole) or 0) + float(f"0.{fraction or 0}")
