"""Following jobs through squeue, which soon forgets them, and sacct, which some sites lack."""

import posixpath
import re
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import CONFIGURATION
from cluster_tui.model.command import ChannelOpener, Command, Runner
from cluster_tui.model.errors import InputError, MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Job, Verb
from cluster_tui.model.job_ids import cluster_of, on_cluster, without_cluster
from cluster_tui.model.units import DAY
from cluster_tui.model.use import Details, LiveAnswer, NodeSample
from cluster_tui.model.user_queries import (
    AccountedJobs,
    Dependents,
    IsSubmittedJob,
    JobById,
    JobDetails,
    JobHistory,
    JobLogPaths,
    JobNodes,
    JobOrigin,
    JobSettings,
    KeptRequest,
    LiveUse,
    QueuedJobs,
)
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.slurm import probe, values
from cluster_tui.schedulers.slurm.clients import (
    NO_SUCH_JOB,
    UNSET,
    batch_script,
    command_for,
    polled_cluster,
    sacct_fields,
    show_job,
)
from cluster_tui.schedulers.slurm.details import ask_details
from cluster_tui.schedulers.slurm.live_use import ask_live_use
from cluster_tui.schedulers.slurm.origin import ask_origin
from cluster_tui.schedulers.slurm.own_jobs import (
    ELSEWHERE,
    QUEUE_FORMAT,
    SACCT_FIELDS,
    parse_accounting,
    parse_own_queue,
)
from cluster_tui.schedulers.slurm.settings import dependency_text, settings_of
from cluster_tui.schedulers.slurm.use import USUAL_INTERVAL
from cluster_tui.schedulers.tracker import Tracker, chunks, is_same_folder, waits_for

_SQUEUE = ("squeue", "-a", "-h", "-r", "-t", "all", "-O", QUEUE_FORMAT)
_NO_ACCOUNTING = re.compile("accounting storage is disabled|accounting_storage/none", re.IGNORECASE)
_ENDINGS = "CD,F,CA,TO,OOM,NF,PR,BF,DL,RQ,RS,RV"
_STREAMS = ("StdOut", "StdErr")
_NO_SUCH_CLUSTER = "invalid entry for --cluster"


class SlurmTracker(Tracker):
    lag = 10
    has_one_submit_time = history_in_pieces = True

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
            if NO_SUCH_JOB in str(error):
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
        """Asks by state. By time alone, sacct leaves out the jobs that were never eligible."""
        selection = [
            f"--user={query.user}" if query.user else "--allusers",
            f"--starttime=uts{query.since}",
            f"--endtime=uts{query.until or int(time.time()) + DAY}",
            f"--state={_ENDINGS}",
        ]
        selection += [f"--accounts={query.account}"] if query.account else []
        selection += ["--allocations"] if query.brief else []
        cluster = _other_cluster(query.cluster, connection)
        jobs = await _sacct(connection, cluster, *selection)
        if jobs is None and query.until:
            raise MissingError("this site keeps no accounting")
        if query.brief:
            return jobs or []
        return await _with_all_steps(connection, cluster, jobs or [], query.since)

    @answers(JobDetails)
    async def details(self, query: JobDetails, connection: Connection) -> Details:
        return await ask_details(connection, query.job)

    @answers(JobNodes)
    async def nodes_of(self, query: JobNodes, connection: Connection) -> tuple[str, ...]:
        shown = await show_job(connection.run, query.job)
        nodes = values.hosts(values.word(shown.get("NodeList", "")))
        return tuple(sorted(nodes, key=lambda name: name != shown.get("BatchHost")))

    @answers(LiveUse)
    async def live_use(self, query: LiveUse, connection: Connection) -> LiveAnswer:
        return await ask_live_use(connection, query.jobs)

    def node_samples(
        self, job: Job, about: About, open_channel: ChannelOpener
    ) -> AsyncGenerator[list[NodeSample], None]:
        return probe.node_samples(job, about, open_channel)

    @answers(IsSubmittedJob)
    async def recognises(self, query: IsSubmittedJob, connection: Connection) -> bool | None:
        """Compares the script and folder while the controller has them, and later the command."""
        job, sent, run = query.job, query.sent, connection.run
        if not (fields := await show_job(run, job)):
            directory, line = await sacct_fields(connection, job, "WorkDir", "SubmitLine")
            if not line.endswith(" ".join(["", *sent.arguments])):
                return None
            return await is_same_folder(run, directory, sent.working_directory)
        file, directory = fields.get("Command", "(null)"), fields.get("WorkDir", "")
        if sent.script_file and posixpath.basename(file) == posixpath.basename(sent.script_file):
            return False
        if directory and not await is_same_folder(run, directory, sent.working_directory):
            return False
        if not (script := await batch_script(run, job)):
            return file == "(null)" or file.startswith("/dev/stdin")
        return _contains_script(map(str.strip, script.splitlines()), sent.script)

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        job = query.job
        with suppress(SchedulerError):
            if (shown := await show_job(connection.run, job)).get("StdOut"):
                output, error = (_log_pattern(shown.get(key, ""), shown) for key in _STREAMS)
                return LogPaths(output, "" if error == output else error)
        # sacct knows the paths from 24.05 on.
        directory, output, error = await sacct_fields(connection, job, "WorkDir", *_STREAMS)
        return (
            LogPaths(output, "" if error == output else error).under(directory) if output else None
        )

    @answers(JobSettings)
    async def settings(
        self, query: JobSettings, connection: Connection
    ) -> Mapping[str, str] | None:
        shown = await show_job(connection.run, query.job)
        return settings_of(shown) if shown else None

    @answers(JobOrigin)
    async def origin(self, query: JobOrigin, connection: Connection) -> KeptRequest | None:
        return await ask_origin(connection, query.job)

    @answers(Dependents)
    async def dependents(self, query: Dependents, connection: Connection) -> Mapping[str, str]:
        cluster = cluster_of(max(query.numbers))
        argv = ("squeue", "-a", "-h", "-t", "PD", f"--user={query.user}", "-o", "%F %E")
        rows = (line.split() for line in await connection.run(command_for(cluster, *argv)))
        return {
            on_cluster(row[0], cluster): dependency_text(row[1])
            for row in rows
            if len(row) == 2 and row[0].isdecimal() and waits_for(row[1], query.numbers)
        }

    def usual_logs(self, job: Job) -> list[LogPaths]:
        return [LogPaths("slurm-%j.out" if job.task is None else "slurm-%A_%a.out")]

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
                commands.append(Command(command_for(cluster, *argv).argv, unset=UNSET))
        return commands


def _log_pattern(path: str, shown: Mapping[str, str]) -> str:
    """Leaves the node open where the job's id identifies the file.

    The file has the node's host name, which need not be the name that Slurm shows.
    """
    folder, name = posixpath.split(path)
    host, number = values.word(shown.get("BatchHost", "")), shown.get("ArrayJobId", "")
    ids = "|".join(filter(str.isdecimal, (shown.get("JobId", ""), number)))
    if not (host and ids and re.search(rf"(?<!\d)({ids})(?!\d)", name)):
        return path.replace("%N", host or "%N")
    name = re.sub(rf"(?<![^\W_]){re.escape(host)}(?![^\W_])", "%N", name)
    return posixpath.join(folder.replace("%N", host), name)


def _other_cluster(cluster: str, connection: Connection) -> str:
    """Returns the cluster's name, or an empty one if that is the cluster that is polled."""
    return "" if cluster == polled_cluster(connection) else cluster


async def _sacct(connection: Connection, cluster: str, *selection: str) -> list[Job] | None:
    """Returns None where the site has no accounting."""
    argv = ("sacct", "-nP", "--duplicates", *selection, "-o", ",".join(SACCT_FIELDS))
    configuration = connection.last(CONFIGURATION)
    interval = configuration.records[0].sample_interval if configuration else 0
    parse = partial(parse_accounting, interval=interval or USUAL_INTERVAL)
    try:
        command = command_for(cluster or polled_cluster(connection), *argv)
        jobs = await run_and_parse(connection.run, command, parse)
        if any(job.wait is ELSEWHERE for job in jobs):
            command = command_for("", *argv, "--federation")
            jobs = await run_and_parse(connection.run, command, parse)
    except SchedulerError as error:
        if isinstance(error, NotInstalledError) or _NO_ACCOUNTING.search(str(error)):
            return None
        if unknown := re.search(r"Invalid user id: (\S+)", str(error)):
            raise InputError(f"there is no user {unknown[1]}") from None
        raise
    return _with_cluster(cluster, (job for job in jobs if job.wait is not ELSEWHERE))


async def _with_all_steps(
    connection: Connection, cluster: str, jobs: list[Job], since: int
) -> list[Job]:
    """sacct leaves out the steps that ended before the period, so older jobs are asked by id."""
    older = [without_cluster(job.id) for job in jobs if job.start and job.start < since]
    whole: dict[tuple[str, int | None], Job] = {}
    for chunk in chunks(older):
        found = await _sacct(connection, cluster, f"--jobs={','.join(chunk)}") or []
        whole |= {(job.id, job.start): job for job in found}
    return [whole.get((job.id, job.start), job) for job in jobs]


async def _queue(run: Runner, cluster: str, selection: str) -> list[Job]:
    try:
        jobs = await run_and_parse(run, command_for(cluster, *_SQUEUE, selection), parse_own_queue)
    except SchedulerError as error:
        if cluster and _NO_SUCH_CLUSTER in str(error):  # also said of a cluster that is down
            argv = ("sacctmgr", "-nP", "show", "cluster", cluster, "format=cluster")
            if not "".join(await run(Command(argv))).strip():
                raise InputError(f"there is no cluster {cluster}") from error
        raise
    if revoked := {job.id for job in jobs if job.wait is ELSEWHERE}:
        # With --federation, squeue would keep the revoked record and leave out the sibling's.
        siblings = await run_and_parse(
            run, command_for("", *_SQUEUE, selection, "--sibling"), parse_own_queue
        )
        on_siblings = {
            job.id: job._replace(requeued=True)  # a sibling has a submit time of its own
            for job in siblings
            if job.id in revoked and job.wait is not ELSEWHERE
        }
        jobs = [on_siblings.get(job.id, job) for job in jobs]
    return _with_cluster(cluster, (job for job in jobs if not (job.wait is ELSEWHERE and job.end)))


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
