"""Which commands to run, and how their answers combine."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Causes, Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.report import number_of
from cluster_tui.model.snapshot import About, Part, Snapshot
from cluster_tui.model.text import natural_key, word
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.base import Options, Parsed, Scheduler, ask
from cluster_tui.schedulers.documents import read_xml
from cluster_tui.schedulers.gridengine import hosts, jobs, site
from cluster_tui.schedulers.gridengine.causes import parse_causes
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.detailed_jobs import parse_detailed_jobs
from cluster_tui.schedulers.gridengine.reserver import GridEngineReserver
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_PRODUCT = re.compile(r"^(?:SGE|GE|OGS/GE|UGE|AGE|OCS|GCS) (\d\S*)", re.MULTILINE)
_NO_CELL = re.compile("qmaster name|SGE_ROOT|cell directory|bootstrap")


def _command(line: str, saved_as: str) -> Command:
    return Command(tuple(line.split()), saved_as, posix.ENV)


_HELP = replace(_command("qstat -help", "qstat-help.txt"), lenient=True)
_COMPLEXES = _command("qconf -sc", "qconf-sc.txt")
_JOBS = _command("qstat -xml -f -r -u *", "qstat.xml")  # without -u, only the caller's
_DETAILS = _command("qstat -xml -j *", "qstat-j.xml")


class GridEngine(Scheduler):
    name = "gridengine"
    title = "Grid Engine"
    joined = frozenset({Part.PARTITIONS, Part.NODES, Part.RESERVATIONS, Part.JOBS})

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._names = Consumables(options.gpu_resource, options.memory_resource)
        self._hosts: tuple[hosts.Host, ...] = ()
        self._hosts_of_jobs: dict[str, hosts.Host] = {}
        self._gpu_totals: dict[str, int] = {}
        self._hosts_are_new = False
        self._bookings: tuple[site.Booking, ...] = ()
        self._cell: Cell | None = None

    async def probe(self, run: Runner) -> None:
        if not _PRODUCT.search(await ask(run, _HELP, "".join)):
            raise NotInstalledError("qstat is not that of a Grid Engine cell")
        try:
            await run(_COMPLEXES)
        except SchedulerError as error:  # a distribution's clients are there without any cell
            if _NO_CELL.search(str(error)):
                raise NotInstalledError("qstat belongs to no Grid Engine cell") from error
            raise

    async def about(self, run: Runner) -> About:
        with suppress(MissingError):
            counted = await ask(run, _COMPLEXES, site.parse_counting)
            self._names = replace(self._names, counted=counted)
        product = _PRODUCT.search(await ask(run, _HELP, "".join))
        return About(version=word(product[1]) if product else "", hidden=frozenset())

    async def partitions(self, run: Runner) -> Parsed[Partition]:
        with suppress(MissingError):  # the hosts name their queues; only the limits are lost
            return await ask(run, _command("qconf -sq *", "qconf-sq.txt"), site.parse_queues)
        return Parsed(())

    async def nodes(self, run: Runner) -> Parsed[Node]:
        try:
            command = _command("qhost -xml -q -F", "qhost.xml")
            parsed = await ask(
                run, command, lambda r: hosts.from_qhost(read_xml(r, "qhost"), self._names)
            )
        except MissingError:
            parsed = await ask(
                run, _JOBS, lambda r: hosts.from_qstat(read_xml(r, "job_info"), self._names)
            )
            if not parsed.records:
                raise
        self._hosts, self._hosts_are_new = parsed.records, True
        return Parsed((), parsed.notices)  # `reconcile` makes nodes of them

    async def reservations(self, run: Runner) -> Parsed[Reservation]:
        def parse(reply: Reply) -> Parsed[site.Booking]:
            return site.parse_bookings(read_xml(reply, "qrstat"), self._names, self.options.zone)

        parsed = await ask(run, _command("qrstat -xml -u *", "qrstat.xml"), parse)
        if numbers := ",".join(booking.number for booking in parsed.records):
            with suppress(MissingError):  # only this second query tells the hosts
                parsed = await ask(
                    run, _command(f"qrstat -xml -ar {numbers}", "qrstat-ar.xml"), parse
                )
        self._bookings = parsed.records
        return Parsed(tuple(booking.reservation for booking in parsed.records), parsed.notices)

    async def jobs(self, run: Runner) -> Parsed[Job]:
        def parse(reply: Reply) -> tuple[Parsed[Job], Parsed[hosts.Host]]:
            document = read_xml(reply, "job_info")
            found = jobs.parse_jobs(document, self._names, self.options.zone)
            return found, hosts.from_qstat(document, self._names)

        try:
            parsed, places = await ask(run, _JOBS, parse)
        except MissingError:
            with suppress(MissingError):
                return await ask(
                    run, _DETAILS, lambda r: parse_detailed_jobs(read_xml(r, "detailed_job_info"))
                )
            raise
        self._hosts_of_jobs = {host.name: host for host in places.records}
        if self._hosts_are_new:  # what is left and what is held add up only if of one moment
            totals = Counter({host.name: host.gpus_left or 0 for host in self._hosts})
            for job in parsed.records:
                totals.update(
                    {name: share.gpus for name, share in zip(job.nodes, job.shares, strict=True)}
                )
            self._gpu_totals, self._hosts_are_new = totals, False
        return parsed

    async def causes(self, run: Runner, job: Job) -> Causes:
        return await ask(
            run, Command(("qstat", "-j", number_of(job.id)), env=posix.ENV), parse_causes
        )

    async def timing(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> TimingRules:
        return TimingRules(gap=60)  # its DURATION_OFFSET

    async def identity(self, run: Runner, snapshot: Snapshot, user: Identity) -> Identity:
        with suppress(SchedulerError):
            return await (await self._ask_cell(run)).with_access_lists(run, user)
        return user

    async def submitter(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.gridengine.submitter import GridEngineSubmitter

        return GridEngineSubmitter(await self._ask_cell(run))

    async def reserver(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return GridEngineReserver(await self._ask_cell(run))

    async def tracker(self, run: Runner, snapshot: Snapshot) -> Tracker:
        from cluster_tui.schedulers.gridengine.tracker import GridEngineTracker

        return GridEngineTracker(self._names)

    async def _ask_cell(self, run: Runner) -> Cell:
        if self._cell is None:
            cell = Cell(self._names)
            with suppress(SchedulerError):  # commands then leave the choices to Grid Engine
                await cell.learn(run)
            self._cell = cell
        return self._cell

    def reconcile(self, snapshot: Snapshot) -> Snapshot:
        slots: Counter[str] = Counter()
        reserved: Counter[str] = Counter()
        for job in snapshot.jobs:
            for name, share in zip(job.nodes, job.shares, strict=True):
                slots[name] += share.cores
        for booking in self._bookings:
            reserved.update(booking.gpus_now)
        known = (
            self._hosts_of_jobs | {host.name: host for host in self._hosts} if self._hosts else {}
        )
        nodes = [
            hosts.as_node(
                hosts.merged(known[name], self._hosts_of_jobs.get(name)),
                hosts.Held(slots[name], self._gpu_totals.get(name, 0), reserved[name])
                if snapshot.has(Part.JOBS)
                else None,
            )
            for name in sorted(known, key=natural_key)
        ]
        limits = {queue.name: queue.time_limit for queue in snapshot.partitions}
        return replace(
            snapshot, nodes=tuple(nodes), jobs=tuple(_limited(job, limits) for job in snapshot.jobs)
        )


def _limited(job: Job, limits: dict[str, int | None]) -> Job:
    """A running job that named no time limit has its queue's."""
    if job.time_limit is not None or not job.limit_known:
        return job
    if job.partition not in limits:
        return job._replace(limit_known=False)
    limit = limits[job.partition]
    return job._replace(time_limit=limit, end=job.start + limit if job.start and limit else None)
