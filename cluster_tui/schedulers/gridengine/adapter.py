"""Which commands to run, and how their answers combine."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING

from cluster_tui.model.about import ALL_CAPABILITIES, About, Capability
from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.cluster_queries import (
    JOBS,
    NODES,
    PARTITIONS,
    RESERVATIONS,
    JobList,
    NodeList,
    PartitionList,
    ReservationList,
    SchedulerConfiguration,
)
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Causes
from cluster_tui.model.job_ids import number_of
from cluster_tui.model.limits import Limit, LimitList
from cluster_tui.model.node import Partition
from cluster_tui.model.query import Parsed, Query
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import word
from cluster_tui.model.user_queries import SchedulerIdentity, WaitCauses
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.answering import Asker, Connection, answers
from cluster_tui.schedulers.base import Answers, Options, Scheduler
from cluster_tui.schedulers.common import POSIX_ENV
from cluster_tui.schedulers.documents import read_xml, xml_children
from cluster_tui.schedulers.gridengine import assembly, hosts, jobs, quotas, site
from cluster_tui.schedulers.gridengine.assembly import (
    ConfigurationAnswer,
    QstatAnswer,
    ReservationAnswer,
    consumables,
    count_gpus,
)
from cluster_tui.schedulers.gridengine.causes import parse_causes
from cluster_tui.schedulers.gridengine.cell import Cell, CellDefinition, read_cell
from cluster_tui.schedulers.gridengine.detailed_jobs import parse_detailed_jobs
from cluster_tui.schedulers.gridengine.reserved_jobs import in_reservations
from cluster_tui.schedulers.gridengine.reserver import GridEngineReserver
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_PRODUCT = re.compile(r"^(?:SGE|GE|OGS/GE|UGE|AGE|OCS|GCS) (r?\d\S*)", re.MULTILINE)
_FLUSH_TIME = re.compile(r"flush_time=([\d:]+)")
_NO_CELL = re.compile("qmaster name|SGE_ROOT|cell directory|bootstrap")


def _command(line: str, saved_as: str) -> Command:
    return Command(tuple(line.split()), saved_as, POSIX_ENV)


_HELP = replace(_command("qstat -help", "qstat-help.txt"), lenient=True)
_COMPLEXES = _command("qconf -sc", "qconf-sc.txt")
_HOSTS = _command("qhost -xml -q -F", "qhost.xml")
_JOBS = _command("qstat -xml -f -r -u *", "qstat.xml")  # without -u it lists only our own jobs
_DETAILS = _command("qstat -xml -j *", "qstat-j.xml")


class AccountingLag(Query[int | None]):
    """Asks for the seconds that can pass before a finished job is written to accounting."""

    name = "accounting lag"


class CellName(Query[str]):
    """Asks what identifies the cell, since Grid Engine's configuration has no name for it."""

    name = "cell name"


class GridEngine(Scheduler):
    name = "gridengine"
    title = "Grid Engine"
    capabilities = ALL_CAPABILITIES - {Capability.ENTER}
    assembled_from = frozenset({PARTITIONS, NODES, RESERVATIONS, JOBS})

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._names = Consumables(options.gpu_resource, options.memory_resource)

    async def probe(self, run: Runner) -> None:
        if not _PRODUCT.search(await run_and_parse(run, _HELP, "".join)):
            raise NotInstalledError("qstat is not that of a Grid Engine cell")
        try:
            await run(_COMPLEXES)
        except SchedulerError as error:  # a distribution's clients are there without any cell
            if _NO_CELL.search(str(error)):
                raise NotInstalledError("qstat belongs to no Grid Engine cell") from error
            raise

    @answers(SchedulerConfiguration)
    async def configuration(
        self, query: SchedulerConfiguration, connection: Connection
    ) -> ConfigurationAnswer:
        counted, version = {}, ""
        with suppress(MissingError):
            counted = await run_and_parse(connection.run, _COMPLEXES, site.parse_counting)
        with suppress(MissingError):
            if product := _PRODUCT.search(await run_and_parse(connection.run, _HELP, "".join)):
                version = word(product[1])
        return ConfigurationAnswer((About(version=version, hidden=frozenset()),), counted=counted)

    @answers(PartitionList)
    async def partitions(self, query: PartitionList, connection: Connection) -> Parsed[Partition]:
        command = _command("qconf -sq *", "qconf-sq.txt")
        with suppress(MissingError):  # the hosts name their queues; only the limits are lost
            return await run_and_parse(connection.run, command, site.parse_queues)
        return Parsed(())

    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> Parsed[hosts.ExecHost]:
        def from_qhost(reply: Reply) -> Parsed[hosts.ExecHost]:
            return hosts.from_qhost(xml_children(reply, "qhost"), self._names)

        def from_qstat(reply: Reply) -> Parsed[hosts.ExecHost]:
            return hosts.from_qstat(read_xml(reply, "job_info"), self._names)

        try:
            return await run_and_parse(connection.run, _HOSTS, from_qhost)
        except MissingError:
            parsed = await run_and_parse(connection.run, _JOBS, from_qstat)
            if not parsed.records:
                raise
            return parsed

    @answers(ReservationList)
    async def reservations(
        self, query: ReservationList, connection: Connection
    ) -> ReservationAnswer:
        names = await consumables(connection, self._names)

        def parse(reply: Reply) -> Parsed[site.AdvanceReservation]:
            return site.parse_reservations(read_xml(reply, "qrstat"), names, self.options.zone)

        command = _command("qrstat -xml -u *", "qrstat.xml")
        parsed = await run_and_parse(connection.run, command, parse)
        if ids := ",".join(booking.number for booking in parsed.records):
            command = _command(f"qrstat -xml -ar {ids}", "qrstat-ar.xml")
            with suppress(MissingError):  # only this second command reports the hosts
                parsed = await run_and_parse(connection.run, command, parse)
        gpus: Counter[str] = Counter()
        for booking in parsed.records:
            gpus.update(booking.gpus_now)
        reservations = tuple(booking.reservation for booking in parsed.records)
        return ReservationAnswer(reservations, parsed.notices, gpus_now=gpus)

    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> QstatAnswer:
        names, before = await consumables(connection, self._names), connection.last(query)
        listed_hosts = None
        with suppress(SchedulerError):
            listed_hosts = await connection.need(NODES)

        def parse(reply: Reply) -> QstatAnswer:
            instances = hosts.QueueInstances(names)
            records = instances.noting(jobs.qstat_records(reply))
            parsed, by_name = jobs.parse_jobs(records, names, self.options.zone), instances.hosts
            totals = before.gpu_totals if isinstance(before, QstatAnswer) else {}
            is_counted = isinstance(before, QstatAnswer) and before.counted_with is listed_hosts
            if listed_hosts and not is_counted:
                totals = count_gpus(listed_hosts.records, parsed.records, totals)
            return QstatAnswer(
                parsed.records, parsed.notices, parsed.written_at, by_name, totals, listed_hosts
            )

        def parse_details(reply: Reply) -> QstatAnswer:
            parsed = parse_detailed_jobs(read_xml(reply, "detailed_job_info"))
            return QstatAnswer(parsed.records, parsed.notices, parsed.written_at)

        command = _JOBS
        if connection.only_own_jobs:
            command = replace(_JOBS, argv=(*_JOBS.argv[:-1], connection.user))
        try:
            answer = await run_and_parse(connection.run, command, parse)
        except MissingError:
            with suppress(MissingError):
                return await run_and_parse(connection.run, _DETAILS, parse_details)
            raise
        return replace(answer, records=await in_reservations(connection, answer))

    @answers(LimitList)
    async def limits(self, query: LimitList, connection: Connection) -> Parsed[Limit]:
        """qquota is of no use here, since it leaves out the rules of which nothing is in use."""
        command = replace(_command("qconf -srqs", "qconf-srqs.txt"), lenient=True)
        text, lists = "".join(await connection.run(command)), {}
        for name in sorted(quotas.access_lists(text)):
            with suppress(SchedulerError):
                reply = await connection.run(_command(f"qconf -su {name}", f"qconf-su-{name}.txt"))
                lists[name] = re.findall(r"[^\s,\\]+", "".join(reply).partition("\nentries")[2])
        return Parsed(tuple(quotas.parse_quotas(text, self._names, lists)))

    @answers(WaitCauses)
    async def causes(self, query: WaitCauses, connection: Connection) -> Causes:
        command = Command(("qstat", "-j", number_of(query.job_id)), env=POSIX_ENV)
        return await run_and_parse(connection.run, command, parse_causes)

    @answers(CellDefinition)
    async def cell(self, query: CellDefinition, connection: Connection) -> Cell:
        return await read_cell(connection.run, await consumables(connection, self._names))

    @answers(SchedulerIdentity)
    async def identity(self, query: SchedulerIdentity, connection: Connection) -> Identity:
        with suppress(SchedulerError):
            cell = await connection.need(CellDefinition())
            return await cell.with_access_lists(connection.run, query.user)
        return query.user

    @answers(AccountingLag)
    async def accounting_lag(self, query: AccountingLag, connection: Connection) -> int | None:
        with suppress(SchedulerError, ValueError):
            text = "".join(await connection.run(Command(("qconf", "-sconf"))))
            return max(map(numbers.clock_seconds, _FLUSH_TIME.findall(text)))
        return None

    @answers(CellName)
    async def cell_name(self, query: CellName, connection: Connection) -> str:
        script = 'echo "${SGE_ROOT:-}/${SGE_CELL:-default}:${SGE_QMASTER_PORT:-}"'
        return "".join(await connection.run(Command(("sh", "-c", script)))).strip()

    def assemble(self, answers: Answers) -> Snapshot:
        return assembly.assemble(answers)

    async def timing_rules(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> TimingRules:
        return TimingRules(gap=60)  # Grid Engine's DURATION_OFFSET

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.gridengine.submitter import GridEngineSubmitter

        return GridEngineSubmitter(await self._known_cell(asker), zone, snapshot.about.version)

    async def reserver(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return GridEngineReserver(await self._known_cell(asker))

    def shells(self, snapshot: Snapshot) -> Shells:
        from cluster_tui.schedulers.gridengine.shells import GridEngineShells

        return GridEngineShells()

    async def tracker(self, asker: Asker) -> Tracker:
        from cluster_tui.schedulers.gridengine.tracker import GridEngineTracker

        flush_time = await asker.need(AccountingLag())
        return GridEngineTracker(self._names, await asker.need(CellName()), flush_time)

    async def _known_cell(self, asker: Asker) -> Cell:
        try:
            return await asker.need(CellDefinition())
        except MissingError:
            return Cell(await consumables(asker, self._names))
