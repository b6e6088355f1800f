"""Following jobs through squeue, which soon forgets them, and sacct, which some sites lack."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, NotInstalledError, SchedulerError
from cluster_tui.model.job import FINISHED, JobState
from cluster_tui.model.report import Ref, Report, Verb
from cluster_tui.model.text import clean
from cluster_tui.schedulers.base import ask
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.gres import parse_tres
from cluster_tui.schedulers.slurm.jobs import state_and_wait
from cluster_tui.schedulers.tracker import Tracker, chunks, exit_code

_UNSET = ("SQUEUE_", "SACCT_", "SCONTROL_", "SCANCEL_")
# Widths, as releases before 20.11 take no delimiters. Only the user's own jobs are read.
_QUEUE_WORDS = "JobArrayID JobID State exit_code SubmitTime StartTime EndTime NumCPUs"
_WORD, _REASON = 24, 100
_QUEUE_FORMAT = (
    ",".join(f"{name}:{_WORD}" for name in _QUEUE_WORDS.split()) + f",Reason:{_REASON},Name:200"
)
_ACCOUNT_FORMAT = (
    "JobID,JobIDRaw,State,ExitCode,Submit,Start,End,AllocCPUS,TotalCPU,AllocTRES,TRESUsageInTot,"
    "MaxRSS,NodeList,User,JobName"
)
_NO_ACCOUNTS = re.compile("accounting storage is disabled|accounting_storage/none", re.IGNORECASE)
_WITH_A_CODE = (JobState.COMPLETED, JobState.FAILED)
_NEVER_LAUNCHED = "1"  # the controller's own code, which reads as a SIGHUP
_NO_LOG = 53  # the low bits of slurmd's error number, which read as a signal
_PATH = re.compile(r"^ *(StdOut|StdErr|WorkDir)=(.*)$", re.MULTILINE)


class SlurmTracker(Tracker):
    lag = 10

    async def queued(self, run: Runner, user: str, refs: Sequence[Ref]) -> list[Report]:
        """By user: for a list of ids the controller would send every job."""
        argv = ("squeue", "-a", "-h", "-r", "-t", "all", f"--user={user}", "-O", _QUEUE_FORMAT)
        return await ask(run, _command(*argv), lambda reply: list(_queue(reply, user)))

    async def accounted(
        self, run: Runner, user: str, numbers: Sequence[str], since: int | None
    ) -> list[Report] | None:
        found = []
        for chunk in chunks(numbers):
            if (part := await _accounts(run, f"--jobs={','.join(chunk)}")) is None:
                return None
            found += part
        return found

    async def history(self, run: Runner, user: str, since: int) -> list[Report]:
        return await _accounts(run, f"--user={user}", f"--starttime=uts{since}") or []

    async def log_paths(self, run: Runner, report: Report) -> LogPaths | None:
        with suppress(SchedulerError):  # the controller has forgotten it
            text = "".join(await run(_command("scontrol", "show", "job", report.id)))
            if (found := dict(_PATH.findall(text))).get("StdOut"):
                error = found.get("StdErr", "")
                return LogPaths(found["StdOut"], "" if error == found["StdOut"] else error)
        # sacct knows the paths from 24.05 on, and else only where the default would be.
        for fields in ("WorkDir,StdOut,StdErr", "WorkDir"):
            with suppress(SchedulerError):
                argv = ("sacct", "-nPX", "--delimiter=\x1f", f"--jobs={report.id}", "-o", fields)
                line = next(iter(await run(_command(*argv))), "").rstrip("\n")
                directory, output, error, *_ = *line.split("\x1f"), "", ""
                usual = "slurm-%j.out" if report.task is None else "slurm-%A_%a.out"
                return LogPaths(output or usual, error).under(directory) if directory else None
        return None

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        if verb is Verb.CANCEL:
            return [Command(("scancel", *chunk), unset=_UNSET) for chunk in chunks(ids)]
        word = "uhold" if verb is Verb.HOLD else "release"  # an operator's `hold` binds the owner
        return [Command(("scontrol", word, ",".join(chunk))) for chunk in chunks(ids)]


def _command(*argv: str) -> Command:
    return Command(argv, env=values.ENV, unset=_UNSET)


async def _accounts(run: Runner, *selection: str) -> list[Report] | None:
    command = _command("sacct", "-nP", *selection, "-o", _ACCOUNT_FORMAT)
    try:
        return await ask(run, command, parse_accounts)
    except SchedulerError as error:
        if isinstance(error, NotInstalledError) or _NO_ACCOUNTS.search(str(error)):
            return None
        raise


def _queue(reply: Reply, user: str) -> Iterator[Report]:
    edge = _WORD * len(_QUEUE_WORDS.split())
    for line in reply:
        with suppress(*BAD_RECORD):  # a wrapper's chatter, or the rest of a name with a newline
            job_id, raw_id, native, status, submit, start, end, cores = line[:edge].split()
            state, wait = state_and_wait(native, values.word(line[edge : edge + _REASON].strip()))
            over = state in FINISHED
            yield from _tasks(
                Report(
                    job_id,
                    state,
                    name=clean(line[edge + _REASON :].strip()),
                    user=user,
                    exit_code=_code(status, state),
                    submit=values.moment(submit),
                    start=None if wait or (over and start == end) else values.moment(start),
                    end=values.moment(end) if over else None,
                    cores=values.amount(cores),
                    remark=_remark(native, status),
                    wait=wait,
                    raw_id=raw_id,
                )
            )


def parse_accounts(reply: Reply) -> list[Report]:
    """Memory is accounted for the steps only, which follow their job."""
    found: dict[str, Report] = {}
    for line in reply:
        with suppress(*BAD_RECORD):
            fields = line.rstrip("\n").split("|", _ACCOUNT_FORMAT.count(","))
            job_id, dot, _ = fields[0].partition(".")
            if not dot:
                found |= {report.id: report for report in _tasks(_allocation(*fields))}
            elif peak := parse_tres(fields[10]).memory or values.amount(fields[11] or "0"):
                most = max(peak, found[job_id].peak_memory or 0)
                found[job_id] = found[job_id]._replace(peak_memory=most)
    return list(found.values())


def _allocation(*fields: str) -> Report:
    job_id, raw_id, native, status, submit, start, end, cores, cpu, tres, _, _, *rest = fields
    nodes, user, name = rest
    state, wait = state_and_wait(native.partition(" ")[0], "")
    ran = nodes != "None assigned"
    return Report(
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
