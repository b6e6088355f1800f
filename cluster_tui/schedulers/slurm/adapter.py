"""Which commands to run, and which parser reads each."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from cluster_tui.model.about import ALL_CAPABILITIES, About
from cluster_tui.model.access import Identity
from cluster_tui.model.cluster_queries import (
    CONFIGURATION,
    JobList,
    NodeList,
    PartitionList,
    ReservationList,
    SchedulerConfiguration,
)
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.query import Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.user_queries import SchedulerIdentity
from cluster_tui.schedulers.answering import Asker, Connection, answers
from cluster_tui.schedulers.base import Scheduler
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.slurm import nodes, show_job, site, squeue, values
from cluster_tui.schedulers.slurm.identity import ask_identity
from cluster_tui.schedulers.slurm.qos import FIELDS, Qos, QosLimits, parse_qos
from cluster_tui.schedulers.slurm.reserver import SlurmReserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

T = TypeVar("T")

# The user's variables can drop or add rows, and reword times.
_UNSET = ("SQUEUE_", "SCONTROL_")
_FIRST_WITH_DELIMITERS = (20, 11)  # in `squeue --Format`
# This prefix of an error would push the cause off a narrow screen.
_API_CALL = re.compile(r"slurm_load_\w+(?: error)?: ")
_NO_CLUSTER = re.compile("configuration source|process configuration file")


class Slurm(Scheduler):
    name = "slurm"
    title = "Slurm"
    capabilities = ALL_CAPABILITIES

    async def probe(self, run: Runner) -> None:
        try:
            await run(_command("scontrol-version.txt", "scontrol", "--version"))
        except SchedulerError as error:
            if _NO_CLUSTER.search(str(error)):
                raise NotInstalledError("scontrol belongs to no cluster") from error
            raise

    @answers(SchedulerConfiguration)
    async def configuration(
        self, query: SchedulerConfiguration, connection: Connection
    ) -> Parsed[About]:
        return Parsed((await _show(connection.run, "config", site.parse_config),))

    @answers(PartitionList)
    async def partitions(self, query: PartitionList, connection: Connection) -> Parsed[Partition]:
        return await _show(connection.run, "partition", site.parse_partitions, "-a", "-o")

    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> Parsed[Node]:
        return await _show(connection.run, "node", nodes.parse_nodes, "-a", "-d", "-o")

    @answers(ReservationList)
    async def reservations(
        self, query: ReservationList, connection: Connection
    ) -> Parsed[Reservation]:
        return await _show(connection.run, "reservation", site.parse_reservations, "-o")

    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> Parsed[Job]:
        if values.release((await _about(connection)).version) >= _FIRST_WITH_DELIMITERS:
            options = ("-a", "-h", "-t", "all", "-O", squeue.output_format())
            command = _command("squeue-records.txt", "squeue", *options)
            parse = partial(squeue.parse_queue, cache=connection.cache.setdefault("squeue", {}))
            with suppress(MissingError):  # a folder saved by hand holds scontrol's list instead
                return await _read(connection.run, command, parse)
        command = _command("scontrol-job.txt", "scontrol", "-a", "-d", "-o", "show", "job")
        censored = replace(command, censor=show_job.without_commands)
        return await _read(connection.run, censored, show_job.parse_jobs)

    @answers(SchedulerIdentity)
    async def identity(self, query: SchedulerIdentity, connection: Connection) -> Identity:
        return await ask_identity(connection.run, await _about(connection), query.user)

    @answers(QosLimits)
    async def qos_limits(self, query: QosLimits, connection: Connection) -> Mapping[str, Qos]:
        command = Command(("sacctmgr", "-nP", "show", "qos", f"format={FIELDS}"))
        try:
            return await run_and_parse(connection.run, command, parse_qos)
        except SchedulerError:  # a site may have no accounting
            return {}

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter

        return SlurmSubmitter(values.release(snapshot.about.version), zone)

    async def reserver(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return SlurmReserver()

    async def tracker(self, asker: Asker) -> Tracker:
        from cluster_tui.schedulers.slurm.tracker import SlurmTracker

        return SlurmTracker()


async def _about(connection: Connection) -> About:
    """Returns the configuration, or an empty one where it cannot be read."""
    try:
        about: About = (await connection.need(CONFIGURATION)).records[0]
    except SchedulerError:
        return About()
    return about


async def _show(run: Runner, what: str, parse: Callable[[Reply], T], *options: str) -> T:
    command = _command(f"scontrol-{what}.txt", "scontrol", *options, "show", what)
    return await _read(run, command, parse)


async def _read(run: Runner, command: Command, parse: Callable[[Reply], T]) -> T:
    """Runs and parses the command, and rewords Slurm's errors for the user."""
    try:
        return await run_and_parse(run, command, parse)
    except SchedulerError as error:
        if "Access/permission denied" in str(error):
            raise MissingError("this site hides them from users (PrivateData)") from error
        raise type(error)(_API_CALL.sub("", str(error))) from error


def _command(saved_as: str, *argv: str) -> Command:
    return Command(argv, saved_as, values.ENV, _UNSET)
