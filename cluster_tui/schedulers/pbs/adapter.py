"""Which commands to run, and which parser reads each."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from cluster_tui.model.about import ALL_CAPABILITIES, Capability
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.cluster_queries import (
    CONFIGURATION,
    NODES,
    PARTITIONS,
    JobList,
    NodeList,
    PartitionList,
    ReservationList,
    SchedulerConfiguration,
)
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.limits import Limit, LimitList
from cluster_tui.model.node import Reservation
from cluster_tui.model.query import Parsed, Query
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.schedulers.answering import Asker, Connection, answers
from cluster_tui.schedulers.base import Answers, Scheduler
from cluster_tui.schedulers.common import POSIX_ENV
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.pbs import assembly, jobs, nodes, site
from cluster_tui.schedulers.pbs.assembly import NodeAnswer, QueueAnswer, ServerAnswer
from cluster_tui.schedulers.pbs.listing import without_environments
from cluster_tui.schedulers.pbs.reserver import ProReserver
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_PRO = re.compile(r"^pbs_version = (?:PBSPro_)?(\d+)", re.MULTILINE)
_TORQUE = re.compile(r"^version: \d", re.MULTILINE | re.IGNORECASE)
_FIRST_UNWRAPPED = 20  # -w then also escapes the newlines in a job's environment
_FIRST_YEAR = 2000  # recent versions of PBS Pro are years
_VERSION = Command(("qstat", "--version"), "qstat-version.txt", POSIX_ENV, lenient=True)


class Product(NamedTuple):
    """Names the kind of PBS. The name is empty for saved replies, whose content has to show it."""

    name: str = ""
    release: int = 0

    @property
    def is_torque(self) -> bool:
        return self.name == "Torque"

    @property
    def can_unwrap(self) -> bool:
        return self.release >= _FIRST_UNWRAPPED


class WhichProduct(Query[Product]):
    name = "product"


class Pbs(Scheduler):
    name = "pbs"
    title = "PBS"
    capabilities = ALL_CAPABILITIES - {Capability.ENTER}
    assembled_from = frozenset({PARTITIONS, NODES})

    async def probe(self, run: Runner) -> None:
        await run_and_parse(run, _VERSION, _parse_version)

    @answers(WhichProduct)
    async def product(self, query: WhichProduct, connection: Connection) -> Product:
        """Every poll needs this answer, so none goes on with a qstat that is not that of PBS."""
        try:
            return await run_and_parse(connection.run, _VERSION, _parse_version)
        except MissingError:
            return Product()

    @answers(SchedulerConfiguration)
    async def configuration(
        self, query: SchedulerConfiguration, connection: Connection
    ) -> ServerAnswer:
        product = await connection.need(WhichProduct())
        command = _command("qstat -Bf", "qstat-Bf.txt")
        about, default_queue, limits = await run_and_parse(
            connection.run, command, site.parse_server
        )
        return ServerAnswer(
            (about._replace(product=product.name),), default_queue=default_queue, limits=limits
        )

    @answers(PartitionList)
    async def partitions(self, query: PartitionList, connection: Connection) -> QueueAnswer:
        await connection.need(WhichProduct())
        command = _command(
            "qstat -Qf", "qstat-Qf.txt", "qstat-Qf.json", "qstat-q.txt", "qstat_q.txt"
        )
        queues = await run_and_parse(connection.run, command, site.parse_queues)
        partitions = tuple(queue.partition for queue in queues.records)
        pooled = tuple(queue.partition.name for queue in queues.records if queue.pooled)
        limits = tuple(limit for queue in queues.records for limit in queue.limits)
        return QueueAnswer(partitions, queues.notices, pooled=pooled, limits=limits)

    @answers(LimitList)
    async def limits(self, query: LimitList, connection: Connection) -> Parsed[Limit]:
        """They come with the server and the queues, which are polled anyway."""
        answers = await connection.need(CONFIGURATION), await connection.need(PARTITIONS)
        known = (each for each in answers if isinstance(each, ServerAnswer | QueueAnswer))
        return Parsed(tuple(limit for answer in known for limit in answer.limits))

    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> NodeAnswer:
        product = await connection.need(WhichProduct())
        line = "pbsnodes -a" if product.is_torque else "pbsnodes -av"
        command = _command(line, "pbsnodes.txt", "pbsnodes.xml", "pbsnodes.json", "pbsnodes_a.txt")
        parsed, hosts = await run_and_parse(connection.run, command, nodes.parse_nodes)
        return NodeAnswer(parsed.records, parsed.notices, hosts=hosts)

    @answers(ReservationList)
    async def reservations(
        self, query: ReservationList, connection: Connection
    ) -> Parsed[Reservation]:
        if (await connection.need(WhichProduct())).is_torque:  # they belong to Maui or Moab
            return Parsed(())
        hosts = await _hosts_of_vnodes(connection)
        parse = partial(site.parse_reservations, hosts=hosts, zone=self.options.zone)
        command = _command("pbs_rstat -f", "pbs_rstat-f.txt")
        return await run_and_parse(connection.run, command, parse)

    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> Parsed[Job]:
        product = await connection.need(WhichProduct())
        line = "qstat -f -w -t" if product.can_unwrap else "qstat -f -t"
        command = _command(line, "qstat-f.txt", "qstat-f.json", "qstat-x.xml", "qstat.txt")
        hosts = await _hosts_of_vnodes(connection)
        parse = partial(jobs.parse_jobs, hosts=hosts, zone=self.options.zone)
        return await run_and_parse(connection.run, command, parse)

    def assemble(self, answers: Answers) -> Snapshot:
        return assembly.assemble(answers)

    async def timing_rules(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> TimingRules:
        return TimingRules() if await _is_torque(asker, snapshot) else TimingRules(lead=60)

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.pbs.submitter import ProSubmitter, TorqueSubmitter

        return TorqueSubmitter() if await _is_torque(asker, snapshot) else ProSubmitter()

    async def reserver(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> Reserver | None:
        return None if await _is_torque(asker, snapshot) else ProReserver()

    def shells(self, snapshot: Snapshot) -> Shells:
        from cluster_tui.schedulers.pbs.shells import PbsShells

        return PbsShells()

    async def tracker(self, asker: Asker) -> Tracker:
        from cluster_tui.schedulers.pbs.tracker import PbsTracker

        product = await asker.need(WhichProduct())
        return PbsTracker(torque=product.is_torque, unwrapped=product.can_unwrap)


def _parse_version(reply: Reply) -> Product:
    text = "".join(reply)
    if pro := _PRO.search(text):
        release = int(pro[1])
        name = "OpenPBS" if _FIRST_UNWRAPPED <= release < _FIRST_YEAR else "PBS Pro"
        return Product(name, release)
    if _TORQUE.search(text):
        return Product("Torque")
    # Slurm's wrapper is a Perl script that prints neither. Its pbsnodes shows all cores as free.
    raise NotInstalledError("qstat is not that of PBS")


async def _is_torque(asker: Asker, snapshot: Snapshot) -> bool:
    """Says whether this is Torque. If saved replies do not say, the nodes show it.

    Only Torque's nodes count no allocated memory.
    """
    name = snapshot.about.product
    with suppress(SchedulerError):
        name = (await asker.need(WhichProduct())).name or name
    if name:
        return name == "Torque"
    return all(node.memory_allocated is None for node in snapshot.nodes)


async def _hosts_of_vnodes(connection: Connection) -> Mapping[str, str]:
    """Returns the host of each vnode. If it is empty, hosts are guessed from the vnodes' names."""
    with suppress(SchedulerError):
        if isinstance(answer := await connection.need(NODES), NodeAnswer):
            return answer.hosts
    return {}


def _command(line: str, saved_as: str, *also_saved_as: str) -> Command:
    return Command(
        tuple(line.split()),
        saved_as,
        POSIX_ENV,
        also_saved_as=also_saved_as,
        censor=without_environments,
    )
