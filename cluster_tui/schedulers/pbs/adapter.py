"""Which commands to run, and which parser reads each."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING

from cluster_tui.model.booking import TimingRules
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError
from cluster_tui.model.job import Job, JobState, Share
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import About, Part, Snapshot
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.base import Options, Parsed, Scheduler, ask
from cluster_tui.schedulers.pbs import jobs, nodes, site
from cluster_tui.schedulers.pbs.listing import without_environments
from cluster_tui.schedulers.pbs.reserver import ProReserver
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_PRO = re.compile(r"^pbs_version = (?:PBSPro_)?(\d+)", re.MULTILINE)
_TORQUE = re.compile(r"^version: \d", re.MULTILINE | re.IGNORECASE)
_FIRST_UNWRAPPED = 20  # -w then also escapes the newlines in a job's environment
_FIRST_YEAR = 2000  # PBS Pro's versions are years now


class Pbs(Scheduler):
    name = "pbs"
    title = "PBS"
    joined = frozenset({Part.PARTITIONS, Part.NODES})

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._product: str | None = None
        self._release = 0
        self._hosts: dict[str, str] = {}
        self._pooled: tuple[str, ...] = ()
        self._default_queue = ""

    async def probe(self, run: Runner) -> None:
        command = Command(("qstat", "--version"), "qstat-version.txt", posix.ENV, lenient=True)
        text = await ask(run, command, "".join)
        if pro := _PRO.search(text):
            self._release = int(pro[1])
            self._product = (
                "OpenPBS" if _FIRST_UNWRAPPED <= self._release < _FIRST_YEAR else "PBS Pro"
            )
        elif _TORQUE.search(text):
            self._product = "Torque"
        else:  # Slurm's wrapper is a Perl script with neither; its pbsnodes shows all cores free
            raise NotInstalledError("qstat is not that of PBS")

    async def _identify(self, run: Runner) -> str:
        """The product, asked once. Its probe also refuses a qstat that is not that of PBS."""
        if self._product is None:
            with suppress(MissingError):  # saved replies are told apart by their content
                await self.probe(run)
            self._product = self._product or ""
        return self._product

    async def about(self, run: Runner) -> About:
        await self._identify(run)
        command = _command("qstat -Bf", "qstat-Bf.txt")
        about, self._default_queue = await ask(run, command, site.parse_server)
        return about._replace(product=self._product or "")

    async def partitions(self, run: Runner) -> Parsed[Partition]:
        await self._identify(run)
        command = _command(
            "qstat -Qf", "qstat-Qf.txt", "qstat-Qf.json", "qstat-q.txt", "qstat_q.txt"
        )
        parsed = await ask(run, command, site.parse_queues)
        self._pooled = tuple(queue.partition.name for queue in parsed.records if queue.pooled)
        return Parsed(tuple(queue.partition for queue in parsed.records), parsed.notices)

    async def nodes(self, run: Runner) -> Parsed[Node]:
        line = "pbsnodes -a" if await self._identify(run) == "Torque" else "pbsnodes -av"
        command = _command(line, "pbsnodes.txt", "pbsnodes.xml", "pbsnodes.json", "pbsnodes_a.txt")
        parsed, self._hosts = await ask(run, command, nodes.parse_nodes)
        return parsed

    async def reservations(self, run: Runner) -> Parsed[Reservation]:
        if await self._identify(run) == "Torque":  # there they belong to Maui or Moab
            return Parsed(())
        parse = partial(site.parse_reservations, hosts=self._hosts, zone=self.options.zone)
        return await ask(run, _command("pbs_rstat -f", "pbs_rstat-f.txt"), parse)

    async def jobs(self, run: Runner) -> Parsed[Job]:
        await self._identify(run)
        line = "qstat -f -w -t" if self._release >= _FIRST_UNWRAPPED else "qstat -f -t"
        command = _command(line, "qstat-f.txt", "qstat-f.json", "qstat-x.xml", "qstat.txt")
        return await ask(
            run, command, partial(jobs.parse_jobs, hosts=self._hosts, zone=self.options.zone)
        )

    async def timing(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> TimingRules:
        return TimingRules() if self._is_torque(snapshot) else TimingRules(lead=60)

    async def submitter(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.pbs.submitter import ProSubmitter, TorqueSubmitter

        return TorqueSubmitter() if self._is_torque(snapshot) else ProSubmitter()

    async def reserver(
        self, run: Runner, snapshot: Snapshot, zone: tzinfo | None
    ) -> Reserver | None:
        return None if self._is_torque(snapshot) else ProReserver()

    async def tracker(self, run: Runner, snapshot: Snapshot) -> Tracker:
        from cluster_tui.schedulers.pbs.tracker import PbsTracker

        torque = await self._identify(run) == "Torque"
        return PbsTracker(torque=torque, unwrapped=self._release >= _FIRST_UNWRAPPED)

    def _is_torque(self, snapshot: Snapshot) -> bool:
        """Saved replies may not tell the product; only Torque's nodes count no memory."""
        if product := self._product or snapshot.about.product:
            return product == "Torque"
        return all(node.memory_allocated is None for node in snapshot.nodes)

    def reconcile(self, snapshot: Snapshot) -> Snapshot:
        # Tables and node listings shorten the server's name, each in its own way.
        ids = {job.short_id: job.id for job in snapshot.jobs}
        cores: dict[str, Counter[str]] = defaultdict(Counter)
        hosts = []
        pooled = self._pooled if snapshot.has(Part.PARTITIONS) else _untied_queues(snapshot)
        for node in snapshot.nodes:
            slots = tuple(ids.get(slot.partition(".")[0], slot) for slot in node.slots)
            for job_id in filter(None, slots):
                cores[job_id][node.name] += 1
            queues = pooled if node.pooled else node.partitions
            hosts.append(node._replace(slots=slots, partitions=queues))
        bookings = {each.name.partition(" ")[0]: each.name for each in snapshot.reservations}
        return replace(
            snapshot,
            nodes=tuple(hosts),
            jobs=tuple(_booked(_placed(job, cores.get(job.id)), bookings) for job in snapshot.jobs),
            partitions=tuple(
                queue._replace(default=queue.name == self._default_queue)
                for queue in snapshot.partitions
            ),
        )


def _untied_queues(snapshot: Snapshot) -> tuple[str, ...]:
    """Without the list of queues: those that jobs name and nodes do not."""
    tied = {name for node in snapshot.nodes for name in node.partitions}
    return tuple(name for name in snapshot.partition_by_name if name not in tied)


def _booked(job: Job, bookings: dict[str, str]) -> Job:
    """A reservation's jobs are in a queue that has its id."""
    return job._replace(reservation=bookings[job.partition]) if job.partition in bookings else job


def _placed(job: Job, cores: Counter[str] | None) -> Job:
    """The plain table does not tell where a job runs, but the nodes do."""
    if job.nodes or not cores or job.state is not JobState.RUNNING:
        return job
    shares = tuple(Share(count, 0) for count in cores.values())
    return job._replace(
        nodes=tuple(cores), node_count=len(cores), cores=cores.total(), shares=shares
    )


def _command(line: str, saved_as: str, *also_saved_as: str) -> Command:
    return Command(
        tuple(line.split()),
        saved_as,
        posix.ENV,
        also_saved_as=also_saved_as,
        censor=without_environments,
    )
