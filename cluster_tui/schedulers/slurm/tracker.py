"""Following jobs through squeue, which soon forgets them, and sacct, which some sites lack."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError, NotInstalledError, SchedulerError
from cluster_tui.model.report import Ref, Report, Verb, cluster_of, on_cluster, without_cluster
from cluster_tui.schedulers.base import ask
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.reports import (
    ACCOUNT_FORMAT,
    ELSEWHERE,
    QUEUE_FORMAT,
    parse_accounts,
    parse_queue,
)
from cluster_tui.schedulers.tracker import Fingerprint, Tracker, chunks, is_same_folder

_UNSET = ("SQUEUE_", "SACCT_", "SCONTROL_", "SCANCEL_")
_SQUEUE = ("squeue", "-a", "-h", "-r", "-t", "all", "-O", QUEUE_FORMAT)
_NO_ACCOUNTS = re.compile("accounting storage is disabled|accounting_storage/none", re.IGNORECASE)
_NO_SUCH_JOB = "Invalid job id"
_NO_SUCH_CLUSTER = "invalid entry for --cluster"
_FIELD = re.compile(r"^ *(Command|StdOut|StdErr|WorkDir)=(.*)$", re.MULTILINE)


class SlurmTracker(Tracker):
    lag = 10
    dates_submissions = True

    def __init__(self, home: str, listed: str = "") -> None:
        """`home` is the cluster that is polled, and `listed` another whose lists are wanted."""
        self._home = home
        self._listed = listed

    def on(self, cluster: str) -> Tracker:
        return SlurmTracker(self._home, "" if cluster == self._home else cluster)

    async def queued(self, run: Runner, user: str, refs: Sequence[Ref]) -> list[Report]:
        """By user: for a list of ids the controller would send every job."""
        found = []
        for cluster in _by_cluster(ref.number for ref in refs) or [self._listed]:
            found += await _queue(run, cluster, f"--user={user}")
        return found

    async def look_up(self, run: Runner, user: str, ref: Ref) -> list[Report] | None:
        """For one id, the controller sends only that job."""
        cluster, number = cluster_of(ref.number), without_cluster(ref.number)
        try:
            reports = await _queue(run, cluster, f"--jobs={number}")
        except SchedulerError as error:
            if _NO_SUCH_JOB in str(error):
                return None
            raise
        return [report for report in reports if report.number == ref.number]

    async def accounted(
        self, run: Runner, user: str, numbers: Sequence[str], since: int | None
    ) -> list[Report] | None:
        found = []
        for cluster, own in _by_cluster(numbers).items():
            for chunk in chunks(own):
                part = await self._accounts(run, cluster, f"--jobs={','.join(chunk)}")
                if part is None:
                    return None
                found += part
        return found

    async def history(self, run: Runner, user: str, since: int) -> list[Report]:
        selection = f"--user={user}", f"--starttime=uts{since}"
        return await self._accounts(run, self._listed, *selection) or []

    async def _accounts(self, run: Runner, cluster: str, *selection: str) -> list[Report] | None:
        argv = ("sacct", "-nP", "--duplicates", *selection, "-o", ACCOUNT_FORMAT)
        try:
            found = await ask(run, _command(cluster or self._home, *argv), parse_accounts)
            if any(report.wait is ELSEWHERE for report in found):
                found = await ask(run, _command("", *argv, "--federation"), parse_accounts)
        except SchedulerError as error:
            if isinstance(error, NotInstalledError) or _NO_ACCOUNTS.search(str(error)):
                return None
            raise
        return _on(cluster, (report for report in found if report.wait is not ELSEWHERE))

    async def recognises(self, run: Runner, report: Report, sent: Fingerprint) -> bool | None:
        """By the script and the folder while the controller has them, then by the command line."""
        if not (fields := await _shown(run, report)):
            directory, line = await self._account_fields(run, report, "WorkDir", "SubmitLine")
            if not line.endswith(" ".join(["", *sent.arguments])):
                return None
            return await is_same_folder(run, directory, sent.working_directory)
        file, directory = fields.get("Command", "(null)"), fields.get("WorkDir", "")
        if sent.script_file and posixpath.basename(file) == posixpath.basename(sent.script_file):
            return False
        if directory and not await is_same_folder(run, directory, sent.working_directory):
            return False
        lines: list[str] = []
        with suppress(SchedulerError):
            argv = ("scontrol", "write", "batch_script", without_cluster(report.number), "-")
            lines = [line.strip() for line in await run(_command(cluster_of(report.id), *argv))]
        if not any(line.startswith("#!") for line in lines):
            return file == "(null)"
        return _holds(lines, sent.script)

    async def log_paths(self, run: Runner, report: Report) -> LogPaths | None:
        with suppress(SchedulerError):
            if (found := await _shown(run, report)).get("StdOut"):
                error = found.get("StdErr", "")
                return LogPaths(found["StdOut"], "" if error == found["StdOut"] else error)
        # sacct knows the paths from 24.05 on, and else only where the default would be.
        fields = await self._account_fields(run, report, "WorkDir", "StdOut", "StdErr")
        directory, output, error = fields
        directory = directory or (await self._account_fields(run, report, "WorkDir"))[0]
        usual = "slurm-%j.out" if report.task is None else "slurm-%A_%a.out"
        return LogPaths(output or usual, error).under(directory) if directory else None

    async def _account_fields(self, run: Runner, report: Report, *names: str) -> list[str]:
        """All are empty if sacct cannot be asked, or is too old to know one of them."""
        job = f"--jobs={without_cluster(report.id)}"
        argv = ("sacct", "-nPX", "--delimiter=\x1f", job, "-o", ",".join(names))
        with suppress(SchedulerError):
            reply = await run(_command(cluster_of(report.id) or self._home, *argv))
            fields = next(iter(reply), "").rstrip("\n").split("\x1f")
            if len(fields) == len(names):
                return fields
        return [""] * len(names)

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        word = "uhold" if verb is Verb.HOLD else "release"  # an operator's `hold` binds the owner
        found = []
        for cluster, own in _by_cluster(ids).items():
            for chunk in chunks(own):
                argv = ["scontrol", word, ",".join(chunk)]
                if verb is Verb.CANCEL:
                    argv = ["scancel", *chunk]
                found.append(Command(_command(cluster, *argv).argv, unset=_UNSET))
        return found


def _command(cluster: str, program: str, *arguments: str) -> Command:
    """sacct is always given its cluster: unlike the others, it does not read SLURM_CLUSTERS."""
    there = [f"--clusters={cluster}"] if cluster else []
    return Command((program, *there, *arguments), env=values.ENV, unset=_UNSET)


async def _queue(run: Runner, cluster: str, selection: str) -> list[Report]:
    try:
        reports = await ask(run, _command(cluster, *_SQUEUE, selection), parse_queue)
    except SchedulerError as error:
        if cluster and _NO_SUCH_CLUSTER in str(error):  # it says the same of one that is down
            argv = ("sacctmgr", "-nP", "show", "cluster", cluster, "format=cluster")
            if not "".join(await run(Command(argv))).strip():
                raise InputError(f"there is no cluster {cluster}") from error
        raise
    if revoked := {report.id for report in reports if report.wait is ELSEWHERE}:
        # With --federation, squeue would keep the revoked record and leave out the sibling's.
        siblings = await ask(run, _command("", *_SQUEUE, selection, "--sibling"), parse_queue)
        taken = {
            each.id: each._replace(requeued=True)  # a sibling has a submit time of its own
            for each in siblings
            if each.id in revoked and each.wait is not ELSEWHERE
        }
        reports = [taken.get(report.id, report) for report in reports]
    return _on(cluster, (each for each in reports if not (each.wait is ELSEWHERE and each.end)))


async def _shown(run: Runner, report: Report) -> dict[str, str]:
    """Some fields of `scontrol show job`; none if the controller has forgotten the job."""
    argv = ("scontrol", "show", "job", without_cluster(report.id))
    try:
        return dict(_FIELD.findall("".join(await run(_command(cluster_of(report.id), *argv)))))
    except SchedulerError as error:
        if _NO_SUCH_JOB in str(error):
            return {}
        raise


def _holds(lines: Iterable[str], script: str) -> bool:
    """Whether all lines of the script are there in their order. A site's wrapper may add more."""
    rest = iter(lines)
    return all(line.strip() in rest for line in script.splitlines() if line.strip())


def _by_cluster(ids: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for job_id in ids:
        found[cluster_of(job_id)].append(without_cluster(job_id))
    return found


def _on(cluster: str, reports: Iterable[Report]) -> list[Report]:
    if not cluster:
        return list(reports)
    return [
        report._replace(
            id=on_cluster(report.id, cluster),
            array_id=on_cluster(report.array_id, cluster),
            raw_id=on_cluster(report.raw_id, cluster),
        )
        for report in reports
    ]
