"""Which commands to run, and which parser reads each."""

import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from cluster_tui.model.about import ALL_CAPABILITIES, About
from cluster_tui.model.access import Identity
from cluster_tui.model.cluster_queries import (
    CONFIGURATION,
    RESERVATIONS,
    JobList,
    NodeList,
    PartitionList,
    ReservationList,
    SchedulerConfiguration,
)
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Causes, Job
from cluster_tui.model.job_ids import number_of
from cluster_tui.model.limits import (
    ASSOCIATIONS,
    QOS,
    Association,
    AssociationList,
    FairShare,
    FairShareList,
    Limit,
    LimitList,
    Qos,
    QosList,
)
from cluster_tui.model.node import Node, NodeState, Partition, Reservation
from cluster_tui.model.query import ListQuery, Parsed, Query
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.user_queries import SchedulerIdentity, WaitCauses
from cluster_tui.schedulers.answering import Asker, Connection, answers
from cluster_tui.schedulers.base import Answers, Scheduler, as_answered
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.slurm import identity, limits, nodes, show_job, site, squeue, values
from cluster_tui.schedulers.slurm.relative_times import with_dates
from cluster_tui.schedulers.slurm.reserver import SlurmReserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

T = TypeVar("T")

# The user's variables can drop or add rows, and reword times.
_UNSET = ("SQUEUE_", "SCONTROL_", "SACCTMGR_")
_ASSOC_MGR = "scontrol-assoc_mgr.txt"
_FACTORS = {"age": "A", "fair share": "F", "size": "J", "partition": "P", "QOS": "Q"}
_SPRIO_FORMAT = " ".join(f"%{letter}" for letter in _FACTORS.values())
_FIRST_WITH_DELIMITERS = (20, 11)  # in `squeue --Format`
# This prefix of an error would push the cause off a narrow screen.
_API_CALL = re.compile(r"slurm_load_\w+(?: error)?: ")
_NO_CLUSTER = re.compile("configuration source|process configuration file")
_FIRST_TO_MARK_BUSY_NODES = (21, 8)  # as reserved
_VERSION = Command(("scontrol", "--version"), "scontrol-version.txt", values.ENV, _UNSET)


class _ClientRelease(Query[tuple[int, ...]]):
    name = "release"


class Slurm(Scheduler):
    name = "slurm"
    title = "Slurm"
    capabilities = ALL_CAPABILITIES

    async def probe(self, run: Runner) -> None:
        try:
            await run(_VERSION)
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
        parse = self._dated(nodes.parse_nodes)
        return await _show(connection.run, "node", parse, "-a", "-d", "-o")

    @answers(ReservationList)
    async def reservations(
        self, query: ReservationList, connection: Connection
    ) -> Parsed[Reservation]:
        return await _show(
            connection.run, "reservation", self._dated(site.parse_reservations), "-o"
        )

    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> Parsed[Job]:
        if await _release(connection) >= _FIRST_WITH_DELIMITERS:
            options = ("-a", "-h", "-t", "all", "-O", squeue.output_format())
            whose = [f"--user={connection.user}"] if connection.only_own_jobs else []
            command = _command("squeue-records.txt", "squeue", *options, *whose)
            parse = partial(squeue.parse_queue, cache=connection.cache.setdefault("squeue", {}))
            with suppress(MissingError):  # a folder saved by hand holds scontrol's list instead
                return await _read(connection.run, command, parse)
        command = _command("scontrol-job.txt", "scontrol", "-a", "-d", "-o", "show", "job")
        censored = replace(command, censor=show_job.without_commands)
        return await _read(connection.run, censored, self._dated(show_job.parse_jobs))

    def _dated(self, parse: Callable[[Reply], T]) -> Callable[[Reply], T]:
        if (saved_at := self.options.saved_at) is None:
            return parse
        return lambda reply: parse(with_dates(reply, saved_at))

    @answers(_ClientRelease)
    async def client_release(
        self, query: _ClientRelease, connection: Connection
    ) -> tuple[int, ...]:
        return values.release("".join(await connection.run(_VERSION)))

    def also_needs(self, about: About) -> Collection[ListQuery[Any]]:
        is_old = about.version and values.release(about.version) < _FIRST_TO_MARK_BUSY_NODES
        return [RESERVATIONS] if is_old else []

    def assemble(self, answers: Answers) -> Snapshot:
        snapshot, listed = as_answered(answers), answers.get(RESERVATIONS)
        is_old = values.release(snapshot.about.version) < _FIRST_TO_MARK_BUSY_NODES
        if not (is_old and isinstance(listed, site.ReservationAnswer) and listed.active_on):
            return snapshot
        marked = (
            node._replace(state=NodeState.RESERVED)
            if node.name in listed.active_on and node.usable and node.cores_allocated
            else node
            for node in snapshot.nodes
        )
        return replace(snapshot, nodes=tuple(marked))

    @answers(SchedulerIdentity)
    async def who(self, query: SchedulerIdentity, connection: Connection) -> Identity:
        associations: Sequence[Association] = ()
        with suppress(SchedulerError):  # a site may keep no accounts
            associations = (await connection.need(ASSOCIATIONS)).records
        return identity.identity_of(query.user, associations, await _about(connection))

    @answers(AssociationList)
    async def associations(
        self, query: AssociationList, connection: Connection
    ) -> Parsed[Association]:
        about = await _about(connection)
        fields = f"format={','.join(identity.association_fields(about))}"
        argv = ("sacctmgr", "-nP", "show", "user", f"names={connection.user}", "withassoc", fields)
        parse = partial(identity.parse_associations, about=about)
        return await _if_shown(connection.run, _command("sacctmgr-user.txt", *argv), parse)

    @answers(QosList)
    async def qos(self, query: QosList, connection: Connection) -> Parsed[Qos]:
        about = await _about(connection)
        if not (about.enforced or about.priority or about.preemption):
            return Parsed(())
        names = limits.qos_fields(values.release(about.version))
        argv = ("sacctmgr", "-nP", "show", "qos", f"format={','.join(names)}")
        parse = partial(limits.parse_qos, names=names)
        return await _if_shown(connection.run, _command("sacctmgr-qos.txt", *argv), parse)

    @answers(LimitList)
    async def limit_list(self, query: LimitList, connection: Connection) -> Parsed[Limit]:
        found: list[Limit] = []
        if "limits" in (await _about(connection)).enforced:
            known_qos: Sequence[Qos] = ()
            with suppress(SchedulerError):
                known_qos = (await connection.need(QOS)).records
            selection = f"users={query.user or connection.user}", "flags=assoc,qos"
            command = _command(_ASSOC_MGR, "scontrol", "-o", "show", "assoc_mgr", *selection)
            command = replace(command, censor=limits.without_others)
            parse = partial(limits.parse_limits, known_qos=known_qos)
            found += (await _if_shown(connection.run, command, parse)).records
        if query.user:  # the licences have come with the user's own limits
            return Parsed(tuple(found))
        with suppress(MissingError):
            command = _command("scontrol-licenses.txt", "scontrol", "-o", "show", "licenses")
            found += await _if_shown(connection.run, command, limits.parse_licences)
        return Parsed(tuple(found))

    @answers(FairShareList)
    async def fair_shares(self, query: FairShareList, connection: Connection) -> Parsed[FairShare]:
        weights = (await _about(connection)).priority
        if not (weights and weights.fair_share):
            return Parsed(())
        argv = ("sshare", "-nP", f"--users={connection.user}", "-o", limits.SHARE_FIELDS)
        return await _if_shown(connection.run, _command("sshare.txt", *argv), limits.parse_shares)

    @answers(WaitCauses)
    async def causes(self, query: WaitCauses, connection: Connection) -> Causes:
        if not (await _about(connection)).priority:
            return Causes()
        selection = f"--jobs={number_of(query.job_id)}"
        command = Command(("sprio", "-h", selection, "-o", _SPRIO_FORMAT), unset=("SPRIO_",))
        return await _read(connection.run, command, _parse_priority)

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter

        return SlurmSubmitter(values.release(snapshot.about.version), zone)

    async def reserver(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return SlurmReserver(values.release(snapshot.about.version))

    def shells(self, snapshot: Snapshot) -> Shells:
        from cluster_tui.schedulers.slurm.shells import SlurmShells

        return SlurmShells(values.release(snapshot.about.version))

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


async def _release(connection: Connection) -> tuple[int, ...]:
    """Asks the client if the configuration cannot be read. It is empty if neither says."""
    if version := (await _about(connection)).version:
        return values.release(version)
    with suppress(SchedulerError):
        return await connection.need(_ClientRelease())
    return ()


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


async def _if_shown(run: Runner, command: Command, parse: Callable[[Reply], T]) -> T:
    """A site may keep its accounting from users. What needs it then says that it is unknown."""
    try:
        return await _read(run, command, parse)
    except SchedulerError as error:
        raise MissingError(str(error)) from error


def _parse_priority(reply: Reply) -> Causes:
    """A job has a line for each of its partitions, and none while it is held."""
    for words in (line.split() for line in reply):
        if len(words) == len(_FACTORS) and all(map(str.isdecimal, words)):
            return Causes(priority=tuple(zip(_FACTORS, map(int, words), strict=True)))
    return Causes()


def _command(saved_as: str, *argv: str) -> Command:
    return Command(argv, saved_as, values.ENV, _UNSET)
