"""Which pages to get, and how resources and jobs combine."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from cluster_tui.model.booking import TimingRules
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, MissingError, NotFoundError, UnreadableError
from cluster_tui.model.files import Files
from cluster_tui.model.job import Job
from cluster_tui.model.node import Node, Reservation
from cluster_tui.model.snapshot import About, Part, Snapshot
from cluster_tui.model.text import word
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.base import Options, Parsed, Scheduler, ask, parse_each
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.oar.clock import Clock, ask_clock
from cluster_tui.schedulers.oar.files import OarFiles
from cluster_tui.schedulers.oar.jobs import parse_job
from cluster_tui.schedulers.oar.reserver import OarReserver
from cluster_tui.schedulers.oar.resources import Resource, as_networks, as_nodes, numbered, resource
from cluster_tui.schedulers.oar.scripts import Scripts
from cluster_tui.schedulers.oar.web import Web
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

T = TypeVar("T")
_TIMING = TimingRules(
    gap=60,  # the default of SCHEDULER_JOB_SECURITY_TIME, which users cannot read
    holds_last_second=True,
    lead=60,
    mixes_partitions=True,
    queue_features={"production": "production", "abaca": "production"},
)
_MOST_PAGES = 5_000
_COMMAND = re.compile(r'("(?:command|initial_request)"\s*:\s*)"(?:[^"\\]|\\.)*+"?', re.DOTALL)


class _Collection(NamedTuple):
    noun: str
    path_2: str
    path_3: str
    page_size: int


_RESOURCES = _Collection("resource", "resources/details.json?", "resources?detailed=true&", 2_000)
# No states are named: the default is the active ones, and OAR 3 would then look among old jobs.
_JOBS = _Collection("job", "jobs/details.json?", "jobs?details=true&", 200)


class _Page(NamedTuple):
    parsed: Parsed[Any]
    ids: frozenset[str]
    size: int
    total: int


class Oar(Scheduler):
    name = "oar"
    has_shell = False
    title = "OAR"
    joined = frozenset({Part.NODES, Part.JOBS})

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._version: str | None = None
        self._clock: Clock | None = None
        self._resources: dict[int, Resource] = {}
        self._holders: dict[int, Job] | None = None

    async def about(self, run: Runner) -> About:
        return About(version=await self._ask_version(run), hidden=frozenset())

    async def nodes(self, run: Runner) -> Parsed[Node]:
        parsed = await self._all(run, _RESOURCES, resource)
        if not any(each.host for each in parsed.records):
            raise UnreadableError("the list of resources holds no nodes")
        self._resources = numbered(parsed.records)
        return Parsed((), parsed.notices, parsed.written_at)  # `reconcile` makes nodes of them

    async def jobs(self, run: Runner) -> Parsed[Job]:
        parsed = await self._all(run, _JOBS, lambda item, _: parse_job(item, self._resources))
        placed = {each.job.id: each for each in parsed.records}.values()  # pages can shift
        # Where jobs share a core, one that gives way comes last.
        ordered = sorted(placed, key=lambda each: each.job.label != "besteffort")
        self._holders = {core: each.job for each in ordered for core in each.resources or ()}
        sizes = Counter(each.job.array_id for each in placed)  # every job is an array, most of one
        jobs = (job if sizes[job.array_id] > 1 else job._replace(array_id="") for job, _ in placed)
        notices = parsed.notices
        if any(each.resources is None for each in placed):
            notices += ("the job list lacks the jobs' resources",)
        if notices:  # a core that no listed job holds may be held by one that is not listed
            self._holders = None
        if self._is_3 and any(each.job.wait for each in placed):
            notices += ("OAR 3 does not tell when or where waiting jobs will run",)
        return Parsed(tuple(jobs), notices, parsed.written_at)

    async def timing(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> TimingRules:
        return replace(_TIMING, clock_zone=(await self._ask_clock(run, zone)).zone)

    async def submitter(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.oar.submitter import OarSubmitter

        clock = await self._ask_clock(run, zone)
        return OarSubmitter(Web(self._is_3), clock, self._scripts, snapshot)

    async def reserver(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return OarReserver(Web(self._is_3), await self._ask_clock(run, zone), self._scripts)

    async def tracker(self, run: Runner, snapshot: Snapshot) -> Tracker:
        from cluster_tui.schedulers.oar.tracker import OarTracker

        await self._ask_version(run)
        return OarTracker(Web(self._is_3))

    def files(self, run: Runner) -> Files:
        return OarFiles(run)

    def reconcile(self, snapshot: Snapshot) -> Snapshot:
        nodes = as_nodes(self._resources.values(), self._holders)
        sizes = {node.name: node.cores_total for node in nodes}
        reservations = tuple(
            Reservation(
                f"{job.id} {job.name}".strip(),
                job.start,
                job.end,
                job.planned_nodes,
                whole_nodes=job.cores >= sum(sizes.get(name, 0) for name in job.planned_nodes),
                access=f"user {job.user}",
                of_job=True,
            )
            for job in snapshot.jobs
            if job.label == "reserved" and job.start
        )
        networks = as_networks(self._resources.values())
        return replace(snapshot, nodes=nodes, reservations=reservations, networks=networks)

    @property
    def _is_3(self) -> bool:
        return (self._version or "").startswith("3")

    @property
    def _scripts(self) -> Scripts:
        return Scripts(is_3=self._is_3, may_be_public=self.options.public_scripts)

    async def _ask_clock(self, run: Runner, zone: tzinfo | None) -> Clock:
        if zone:
            return Clock(zone)
        self._clock = self._clock or await ask_clock(run)
        return self._clock

    async def _ask_version(self, run: Runner) -> str:
        if self._version is None:
            with suppress(MissingError):  # saved replies are told apart by their content
                document = await ask(run, Command(("GET", "version"), "version.json"), read_json)
                if "oar_version" not in document:
                    raise UnreadableError("not OAR's interface: it tells no oar_version")
                self._version = word(str(document["oar_version"]).partition(" ")[0])
        return self._version or ""

    async def _all(
        self, run: Runner, kind: _Collection, parse: Callable[[Mapping[str, Any], float], T]
    ) -> Parsed[T]:
        """By our own offsets: OAR 3 has no links, and those of Grid'5000 lack its prefix."""
        await self._ask_version(run)
        path = kind.path_3 if self._is_3 else kind.path_2
        pages: list[_Page] = []
        seen: set[str] = set()
        offset = 0
        for number in range(1, _MOST_PAGES):
            saved_as = f"{kind.noun}s.json" if number == 1 else f"{kind.noun}s-{number}.json"
            address = f"{path}limit={kind.page_size}&offset={offset}"
            command = Command(("GET", address), saved_as, censor=_without_commands)
            try:
                page = await ask(run, command, partial(_page, noun=kind.noun, parse=parse))
            except (MissingError, NotFoundError):
                if not pages:
                    raise
                break  # the list has shrunk, or only its start was saved
            pages.append(page)
            offset += page.size
            if offset >= page.total or page.ids <= seen:
                break
            seen |= page.ids
        notices = [notice for page in pages for notice in page.parsed.notices][:1]
        if offset < pages[-1].total:
            notices.append(f"only {offset:,} of {pages[-1].total:,} {kind.noun}s were listed")
        records = tuple(record for page in pages for record in page.parsed.records)
        return Parsed(records, tuple(notices), pages[0].parsed.written_at)


def _without_commands(reply: Reply) -> Reply:
    """Jobs' commands can hold secrets. The reply is not parsed, since it may be damaged."""
    return [_COMMAND.sub(r'\1""', "".join(reply))]


def _page(reply: Reply, noun: str, parse: Callable[[Mapping[str, Any], float], T]) -> _Page:
    document = read_json(reply)
    items, total, stamp = (
        document.get("items"),
        document.get("total"),
        document.get("api_timestamp"),
    )
    if not isinstance(items, list):
        raise UnreadableError(f"not OAR's list of {noun}s: it has no items")
    written_at = None
    with suppress(*BAD_RECORD):
        written_at = numbers.epoch(float(stamp or 0))

    def name(item: Any) -> str:
        return f"id {item.get('id') if isinstance(item, dict) else None}"

    now = written_at or time.time()
    parsed = parse_each(items, lambda item: parse(item, now), noun, name)
    size = len(items)
    total = int(total) if str(total).isdecimal() and total else size
    return _Page(replace(parsed, written_at=written_at), frozenset(map(name, items)), size, total)
