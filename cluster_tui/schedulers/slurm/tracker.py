"""Following jobs through squeue, which soon forgets them, and sacct, which some sites lack."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.cluster_queries import CONFIGURATION
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Job, Verb
from cluster_tui.model.job_ids import cluster_of, on_cluster, without_cluster
from cluster_tui.model.user_queries import (
    AccountedJobs,
    IsSubmittedJob,
    JobById,
    JobHistory,
    JobLogPaths,
    QueuedJobs,
)
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.own_jobs import (
    ELSEWHERE,
    QUEUE_FORMAT,
    SACCT_FIELDS,
    parse_accounting,
    parse_own_queue,
)
from cluster_tui.schedulers.tracker import Tracker, chunks, is_same_folder

_UNSET = ("SQUEUE_", "SACCT_", "SCONTROL_", "SCANCEL_")
_SQUEUE = ("squeue", "-a", "-h", "-r", "-t", "all", "-O", QUEUE_FORMAT)
_NO_ACCOUNTING = re.compile("accounting storage is disabled|accounting_storage/none", re.IGNORECASE)
_NO_SUCH_JOB = "Invalid job id"
_NO_SUCH_CLUSTER = "invalid entry for --cluster"
_FIELD = re.compile(r"^ *(Command|StdOut|StdErr|WorkDir)=(.*)$", re.MULTILINE)


class SlurmTracker(Tracker):
    lag = 10
    has_one_submit_time = True

    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]:
        """Asks by user, since for a list of ids the controller would send every job."""
        clusters = list(_by_cluster(ref.number for ref in query.refs))
        jobs = []
        for cluster in clusters or [_other_cluster(query.cluster, connection)]:
            jobs += await _queue(connection.run, cluster, f"--user={query.user}")
        return jobs

    @answers(JobById)
    async def look_up(self, query: JobById, connection: Connection) -> list[Job] | None:
        """Asks by id, since for a single id the controller sends only that job."""
        number = query.ref.number
        selection = f"--jobs={without_cluster(number)}"
        try:
            jobs = await _queue(connection.run, cluster_of(number), selection)
        except SchedulerError as error:
            if _NO_SUCH_JOB in str(error):
                return None
            raise
        return [job for job in jobs if job.number == number]

    @answers(AccountedJobs)
    async def accounted(self, query: AccountedJobs, connection: Connection) -> list[Job] | None:
        jobs = []
        for cluster, numbers in _by_cluster(query.numbers).items():
            for chunk in chunks(numbers):
                rows = await _sacct(connection, cluster, f"--jobs={','.join(chunk)}")
                if rows is None:
                    return None
                jobs += rows
        return jobs

    @answers(JobHistory)
    async def history(self, query: JobHistory, connection: Connection) -> list[Job]:
        selection = f"--user={query.user}", f"--starttime=uts{query.since}"
        cluster = _other_cluster(query.cluster, connection)
        return await _sacct(connection, cluster, *selection) or []

    @answers(IsSubmittedJob)
    async def recognises(self, query: IsSubmittedJob, connection: Connection) -> bool | None:
        """Compares the script and folder while the controller has them, and later the command."""
        job, sent, run = query.job, query.sent, connection.run
        if not (fields := await _show_job(run, job)):
            directory, line = await _sacct_fields(connection, job, "WorkDir", "SubmitLine")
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
            argv = ("scontrol", "write", "batch_script", without_cluster(job.number), "-")
            lines = [line.strip() for line in await run(_command(cluster_of(job.id), *argv))]
        if not any(line.startswith("#!") for line in lines):
            return file == "(null)"
        return _contains_script(lines, sent.script)

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        job = query.job
        with suppress(SchedulerError):
            if (shown := await _show_job(connection.run, job)).get("StdOut"):
                error = shown.get("StdErr", "")
                return LogPaths(shown["StdOut"], "" if error == shown["StdOut"] else error)
        # sacct knows the paths from 24.05 on. Before that, it knows where the default would be.
        fields = await _sacct_fields(connection, job, "WorkDir", "StdOut", "StdErr")
        directory, output, error = fields
        directory = directory or (await _sacct_fields(connection, job, "WorkDir"))[0]
        usual = "slurm-%j.out" if job.task is None else "slurm-%A_%a.out"
        return LogPaths(output or usual, error).under(directory) if directory else None

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        # The owner could not release an operator's plain `hold`.
        subcommand = "uhold" if verb is Verb.HOLD else "release"
        commands = []
        for cluster, local_ids in _by_cluster(ids).items():
            for chunk in chunks(local_ids):
                if verb is Verb.CANCEL:
                    argv = ["scancel", *chunk]
                else:
                    argv = ["scontrol", subcommand, ",".join(chunk)]
                commands.append(Command(_command(cluster, *argv).argv, unset=_UNSET))
        return commands


def _command(cluster: str, program: str, *arguments: str) -> Command:
    """Builds a command for the given cluster, or for the default one if that is empty.

    Callers name the cluster to sacct whenever they know it: unlike the other clients, sacct does
    not read SLURM_CLUSTERS.
    """
    cluster_option = [f"--clusters={cluster}"] if cluster else []
    return Command((program, *cluster_option, *arguments), env=values.ENV, unset=_UNSET)


def _polled_cluster(connection: Connection) -> str:
    """Returns the name of the cluster that is polled, if its configuration has been read."""
    configuration = connection.last(CONFIGURATION)
    return str(configuration.records[0].name) if configuration else ""


def _other_cluster(cluster: str, connection: Connection) -> str:
    """Returns the cluster's name, or an empty one if that is the cluster that is polled."""
    return "" if cluster == _polled_cluster(connection) else cluster


async def _sacct(connection: Connection, cluster: str, *selection: str) -> list[Job] | None:
    """Returns None where the site has no accounting."""
    argv = ("sacct", "-nP", "--duplicates", *selection, "-o", ",".join(SACCT_FIELDS))
    try:
        command = _command(cluster or _polled_cluster(connection), *argv)
        jobs = await run_and_parse(connection.run, command, parse_accounting)
        if any(job.wait is ELSEWHERE for job in jobs):
            command = _command("", *argv, "--federation")
            jobs = await run_and_parse(connection.run, command, parse_accounting)
    except SchedulerError as error:
        if isinstance(error, NotInstalledError) or _NO_ACCOUNTING.search(str(error)):
            return None
        raise
    return _with_cluster(cluster, (job for job in jobs if job.wait is not ELSEWHERE))


async def _sacct_fields(connection: Connection, job: Job, *names: str) -> list[str]:
    """Returns empty fields if sacct cannot be asked, or is too old to know one of them."""
    selection = f"--jobs={without_cluster(job.id)}"
    argv = ("sacct", "-nPX", "--delimiter=\x1f", selection, "-o", ",".join(names))
    with suppress(SchedulerError):
        reply = await connection.run(
            _command(cluster_of(job.id) or _polled_cluster(connection), *argv)
        )
        fields = next(iter(reply), "").rstrip("\n").split("\x1f")
        if len(fields) == len(names):
            return fields
    return [""] * len(names)


async def _queue(run: Runner, cluster: str, selection: str) -> list[Job]:
    try:
        jobs = await run_and_parse(run, _command(cluster, *_SQUEUE, selection), parse_own_queue)
    except SchedulerError as error:
        if cluster and _NO_SUCH_CLUSTER in str(error):  # also said of a cluster that is down
            argv = ("sacctmgr", "-nP", "show", "cluster", cluster, "format=cluster")
            if not "".join(await run(Command(argv))).strip():
                raise InputError(f"there is no cluster {cluster}") from error
        raise
    if revoked := {job.id for job in jobs if job.wait is ELSEWHERE}:
        # With --federation, squeue would keep the revoked record and leave out the sibling's.
        siblings = await run_and_parse(
            run, _command("", *_SQUEUE, selection, "--sibling"), parse_own_queue
        )
        on_siblings = {
            job.id: job._replace(requeued=True)  # a sibling has a submit time of its own
            for job in siblings
            if job.id in revoked and job.wait is not ELSEWHERE
        }
        jobs = [on_siblings.get(job.id, job) for job in jobs]
    return _with_cluster(cluster, (job for job in jobs if not (job.wait is ELSEWHERE and job.end)))


async def _show_job(run: Runner, job: Job) -> dict[str, str]:
    """Returns some fields of `scontrol show job`, or none if the controller has forgotten it."""
    argv = ("scontrol", "show", "job", without_cluster(job.id))
    try:
        return dict(_FIELD.findall("".join(await run(_command(cluster_of(job.id), *argv)))))
    except SchedulerError as error:
        if _NO_SUCH_JOB in str(error):
            return {}
        raise


def _contains_script(lines: Iterable[str], script: str) -> bool:
    """Says whether all lines of the script are there in order. A site's wrapper may add more."""
    rest = iter(lines)
    return all(line.strip() in rest for line in script.splitlines() if line.strip())


def _by_cluster(ids: Iterable[str]) -> dict[str, list[str]]:
    by_cluster = defaultdict(list)
    for job_id in ids:
        by_cluster[cluster_of(job_id)].append(without_cluster(job_id))
    return by_cluster


def _with_cluster(cluster: str, jobs: Iterable[Job]) -> list[Job]:
    """Adds the name of another cluster to the ids of its jobs."""
    if not cluster:
        return list(jobs)
    return [
        job._replace(
            id=on_cluster(job.id, cluster),
            array_id=on_cluster(job.array_id, cluster),
            raw_id=on_cluster(job.raw_id, cluster),
        )
        for job in jobs
    ]
