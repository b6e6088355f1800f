"""Following jobs through qstat, which drops them at once, and qacct, which lags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, NotInstalledError, SchedulerError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Ref, Report, Verb
from cluster_tui.model.text import clean
from cluster_tui.model.units import HOUR
from cluster_tui.schedulers import numbers, posix, waits
from cluster_tui.schedulers.base import ask
from cluster_tui.schedulers.documents import read_xml
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.jobs import parse_jobs
from cluster_tui.schedulers.gridengine.submitter import MARK_KEY, log_paths
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.times import in_utc
from cluster_tui.schedulers.tracker import Fingerprint, Tracker, chunks

_FIELD = re.compile(r"^(\w[\w -]*?):? {2,}(.*?) *$|^(\w+) (.*?) *$", re.MULTILINE)
_FLUSH = re.compile(r"flush_time=([\d:]+)")
_SLACK = 10
_OVER_A_LIMIT, _SIGNALLED, _KILLED = 37, 100, 137


class GridEngineTracker(Tracker):
    lag = 15 + _SLACK
    lists_finished = False
    dates_submissions = reads_marks = True

    def __init__(self, names: Consumables) -> None:
        self._names = names
        self._knows_lag = False

    async def cluster_name(self, run: Runner) -> str:
        script = 'echo "${SGE_ROOT:-}/${SGE_CELL:-default}:${SGE_QMASTER_PORT:-}"'
        return "".join(await run(Command(("sh", "-c", script)))).strip()

    async def queued(self, run: Runner, user: str, refs: Sequence[Ref]) -> list[Report]:
        reports = await self._listed(run, "-u", user)
        if any(report.wait is waits.DEPENDENT for report in reports):
            held = {report.id for report in await self._listed(run, "-u", user, "-s", "hu")}
            reports = [r._replace(wait=waits.HELD) if r.id in held else r for r in reports]
        return reports

    async def _listed(self, run: Runner, *options: str) -> list[Report]:
        def parse(reply: Reply) -> list[Report]:
            jobs = parse_jobs(read_xml(reply, "job_info"), self._names, UTC).records
            return [report for job in jobs for report in self.reports_of(job)]

        return await ask(run, Command(("qstat", "-xml", "-r", *options), env=posix.ENV), parse)

    async def recognises(self, run: Runner, report: Report, sent: Fingerprint) -> bool | None:
        """The accounts do not keep the mark."""
        command = Command(("qstat", "-j", report.number), env=posix.ENV, lenient=True)
        fields = _fields("".join(await run(command)))
        if "job_number" not in fields:
            return None
        return f"{MARK_KEY}={sent.mark}" in fields.get("context", "")

    async def accounted(
        self, run: Runner, user: str, numbers: Sequence[str], since: int | None
    ) -> list[Report] | None:
        """Each call reads the whole file, so one serves for all jobs."""
        await self._learn_lag(run)
        if len(numbers) == 1:
            return await self._accounts(run, "-j", numbers[0])
        return await self._accounts(run, "-o", user, *_begun(since), "-j")

    async def history(self, run: Runner, user: str, since: int) -> list[Report]:
        return await self._accounts(run, "-o", user, *_begun(since), "-j") or []

    async def _accounts(self, run: Runner, *options: str) -> list[Report] | None:
        try:
            command = Command(("qacct", *options), env=posix.ENV, lenient=True)
            return await ask(run, command, lambda reply: parse_accounts(reply, self._names))
        except NotInstalledError:
            return None

    async def _learn_lag(self, run: Runner) -> None:
        if not self._knows_lag:
            with suppress(SchedulerError, ValueError):
                times = _FLUSH.findall("".join(await run(Command(("qconf", "-sconf")))))
                self.lag = max(map(numbers.clock_seconds, times)) + _SLACK
            self._knows_lag = True

    async def log_paths(self, run: Runner, report: Report) -> LogPaths | None:
        """The accounts do not keep them."""
        if not report.active:
            return None
        fields = _fields("".join(await run(Command(("qstat", "-j", report.number), env=posix.ENV))))
        told = (fields.get(key, "") for key in ("stdout_path_list", "stderr_path_list", "merge"))
        return log_paths(*told).under(fields.get("cwd") or fields.get("sge_o_home", "~"))

    def log_in_folder(self, report: Report, *, error: bool) -> str:
        return f"%x.{'e' if error else 'o'}%A" + ".%a" * (report.task is not None)

    def task_id(self, array_id: str, task: int) -> str:
        return f"{array_id}.{task}"

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((posix.PROGRAMS[verb], ",".join(chunk))) for chunk in chunks(ids)]


def _begun(since: int | None) -> tuple[str, ...]:
    return () if since is None else ("-b", in_utc(since - HOUR, "%Y%m%d%H%M"))


def _fields(text: str) -> dict[str, str]:
    return {a or c: b or d for a, b, c, d in _FIELD.findall(text)}


def parse_accounts(reply: Reply, names: Consumables) -> list[Report]:
    """Ids wrap around and tasks are rerun, so the latest record of the latest job stands."""
    reports = list(_each("".join(reply), names))
    latest = {report.number: report.submit for report in reports}
    return list({r.id: r for r in reports if r.submit == latest[r.number]}.values())


def _each(text: str, names: Consumables) -> Iterator[Report]:
    for fields in map(_fields, re.split(r"^={10,}$", text, flags=re.MULTILINE)):
        if fields.get("pe_taskid", "NONE") == "NONE":  # others are a parallel job's processes
            with suppress(*BAD_RECORD):
                yield _report(fields, names)


def _report(fields: Mapping[str, str], names: Consumables) -> Report:
    number, task = str(int(fields["jobnumber"])), fields["taskid"]
    failed, code = (int(fields[key].split()[0]) for key in ("failed", "exit_status"))
    asked = dict(re.findall(r"(\w+)=([^,\s]+)", fields.get("category", "")))
    start, end = values.printed_time(fields["start_time"]), values.printed_time(fields["end_time"])
    limit = values.duration(asked.get("h_rt"))
    state, reason = JobState.FAILED, clean(fields["failed"].partition(":")[2].strip())
    if not (failed or code):
        state = JobState.COMPLETED
    elif start and end and limit and end - start >= limit:
        state, reason = JobState.TIMEOUT, ""
    elif failed == _OVER_A_LIMIT and not limit:  # its queue's limit, most likely that on time
        state = JobState.TIMEOUT
    elif failed == _SIGNALLED:
        state, reason = JobState.CANCELLED if code == _KILLED else state, ""
    slots, memory = int(fields["slots"]), names.memory(asked)
    return Report(
        f"{number}.{task}" if task.isdigit() else number,
        state,
        number if task.isdigit() else "",
        int(task) if task.isdigit() else None,
        clean(fields["jobname"]),
        clean(fields["owner"]),
        exit_code=code if start and state in (JobState.COMPLETED, JobState.FAILED) else None,
        submit=values.printed_time(fields["qsub_time"]),
        start=start,
        end=end,
        cores=slots,
        cpu_seconds=numbers.quantity(fields["cpu"].removesuffix("s")),
        memory=(values.size(asked[memory]) or 0) * slots if memory else None,
        peak_memory=values.size(fields.get("maxvmem", "").removesuffix("B")) or None,
        remark=reason,
        host=clean(fields["hostname"]),
    )
