"""Which commands to run, and which parser reads each."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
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
from cluster_tui.schedulers.pbs import assembly, jobs, listing, nodes, site, unmade_tasks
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
_FIRST_THROTTLING = 21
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

    @property
    def can_throttle(self) -> bool:
        """Arrays have a throttle from OpenPBS 22.05 and PBS Pro 2021."""
        return not self.release or self.release % _FIRST_YEAR >= _FIRST_THROTTLING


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
        server = await run_and_parse(connection.run, command, site.parse_server)
        return ServerAnswer((server.about._replace(product=product.name),), server=server)

    @answers(PartitionList)
    async def partitions(self, query: PartitionList, connection: Connection) -> QueueAnswer:
        await connection.need(WhichProduct())
        command = _command(
            "qstat -Qf", "qstat-Qf.txt", "qstat-Qf.json", "qstat-q.txt", "qstat_q.txt"
        )
        queues = await run_and_parse(connection.run, command, site.parse_queues)
        partitions = tuple(queue.partition for queue in queues.records)
        return QueueAnswer(partitions, queues.notices, queues=queues.records)

    @answers(LimitList)
    async def limits(self, query: LimitList, connection: Connection) -> Parsed[Limit]:
        """They come with the server and the queues, which are polled anyway."""
        server, queues = await connection.need(CONFIGURATION), await connection.need(PARTITIONS)
        limits = list(server.server.limits if isinstance(server, ServerAnswer) else ())
        if isinstance(queues, QueueAnswer):
            limits += (limit for queue in queues.queues for limit in queue.limits)
        return Parsed(tuple(limits))

    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> NodeAnswer:
        product = await connection.need(WhichProduct())
        line = "pbsnodes -a" if product.is_torque else "pbsnodes -av"
        command = _command(line, "pbsnodes.txt", "pbsnodes.xml", "pbsnodes.json", "pbsnodes_a.txt")
        parsed, vnodes = await run_and_parse(connection.run, command, nodes.parse_nodes)
        return NodeAnswer(parsed.records, parsed.notices, vnodes=vnodes)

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
        parsed = await run_and_parse(connection.run, command, parse)
        if product.is_torque:
            return replace(
                parsed, records=parsed.records + await _rest_of_full_arrays(connection, parsed)
            )
        return parsed

    def assemble(self, answers: Answers) -> Snapshot:
        return assembly.assemble(answers)

    async def timing_rules(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> TimingRules:
        return TimingRules() if await _is_torque(asker, snapshot) else TimingRules(lead=60)

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.pbs.submitter import ProSubmitter, TorqueSubmitter

        if await _is_torque(asker, snapshot):
            return TorqueSubmitter(zone)
        product = Product()
        with suppress(SchedulerError):
            product = await asker.need(WhichProduct())
        return ProSubmitter(zone, can_throttle=product.can_throttle)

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


async def _rest_of_full_arrays(connection: Connection, listed: Parsed[Job]) -> tuple[Job, ...]:
    """Returns the rest of each array that has as many waiting tasks as Torque makes."""
    waiting = Counter(job.array_id for job in listed.records if job.wait and job.array_id)
    full = {array for array, count in waiting.items() if count >= unmade_tasks.USUAL_MOST_WAITING}
    requests = connection.cache.setdefault("array requests", {})
    if new := full - requests.keys():
        with suppress(MissingError):
            command = _command("qstat -f", "qstat-f-arrays.txt")
            arrays = await run_and_parse(connection.run, command, _parse_arrays)
            requests |= dict.fromkeys(new, ())
            requests |= {id: unmade_tasks.indexes_of(arrays[id]) for id in new & arrays.keys()}
    last = unmade_tasks.last_tasks(job for job in listed.records if job.array_id in full)
    return tuple(filter(None, (unmade_tasks.unmade(task, requests) for task in last.values())))


def _parse_arrays(reply: Reply) -> dict[str, listing.PbsObject]:
    return unmade_tasks.arrays_among(listing.records(reply, listing.JOBS))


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
            return {vnode.name: vnode.node.name for vnode in answer.vnodes}
    return {}


def _command(line: str, saved_as: str, *also_saved_as: str) -> Command:
    return Command(
        tuple(line.split()),
        saved_as,
        POSIX_ENV,
        also_saved_as=also_saved_as,
        censor=without_environments,
    )
