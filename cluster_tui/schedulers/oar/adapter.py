"""Which pages to get, and how resources and jobs combine."""

from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING

from cluster_tui.model.about import ALL_CAPABILITIES, About, Capability
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.cluster_queries import JOBS, NODES, JobList, NodeList, SchedulerConfiguration
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import (
    DeclinedError,
    ForbiddenError,
    MissingError,
    NotFoundError,
    SchedulerError,
    UnreadableError,
)
from cluster_tui.model.files import Files
from cluster_tui.model.query import Parsed, Query
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import word
from cluster_tui.schedulers.answering import Asker, Connection, answers
from cluster_tui.schedulers.base import Answers, Scheduler
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.oar import assembly
from cluster_tui.schedulers.oar.assembly import JobAnswer
from cluster_tui.schedulers.oar.clock import Clock, ZoneAbbreviation, server_clock
from cluster_tui.schedulers.oar.files import OarFiles
from cluster_tui.schedulers.oar.jobs import parse_job
from cluster_tui.schedulers.oar.pages import JOB_PAGES, RESOURCE_PAGES, read_pages
from cluster_tui.schedulers.oar.reserver import OarReserver
from cluster_tui.schedulers.oar.resources import PRODUCTION_QUEUES, Resource, numbered, resource
from cluster_tui.schedulers.oar.scripts import Scripts
from cluster_tui.schedulers.oar.web import Web
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_NO_START_TIMES = (
    "OAR 3's interface would drop a start time, and run the job at once; "
    "use oarsub -r on the front end"
)
_TIMING = TimingRules(
    gap=60,  # the default of SCHEDULER_JOB_SECURITY_TIME, which users cannot read
    holds_last_second=True,
    lead=60,
    mixes_partitions=True,
    queue_features=dict.fromkeys(PRODUCTION_QUEUES, "production"),
    queues_of_all_nodes=("besteffort",),
)


class OarVersion(Query[str]):
    """Asks for the version. It is empty for saved replies, whose content has to show it."""

    name = "version"


class Oar(Scheduler):
    name = "oar"
    title = "OAR"
    capabilities = ALL_CAPABILITIES - {Capability.LIMITS, Capability.SHELL, Capability.ENTER}
    assembled_from = frozenset({NODES, JOBS})
    has_shell = False

    @answers(OarVersion)
    async def version(self, query: OarVersion, connection: Connection) -> str:
        command = Command(("GET", "version"), "version.json")
        try:
            document = await run_and_parse(connection.run, command, read_json)
        except MissingError:
            return ""
        if "oar_version" not in document:
            raise UnreadableError("not OAR's interface: it tells no oar_version")
        return word(str(document["oar_version"]).partition(" ")[0])

    @answers(ZoneAbbreviation)
    async def zone(self, query: ZoneAbbreviation, connection: Connection) -> str:
        command = Command(("GET", "timezone.json"), "timezone.json")
        try:
            document = await run_and_parse(connection.run, command, read_json)
        except SchedulerError:
            return ""
        return str(document.get("timezone", ""))

    @answers(SchedulerConfiguration)
    async def configuration(
        self, query: SchedulerConfiguration, connection: Connection
    ) -> Parsed[About]:
        return Parsed((About(version=await connection.need(OarVersion()), hidden=frozenset()),))

    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> Parsed[Resource]:
        is_3 = await _is_3(connection)
        parsed = await read_pages(connection.run, RESOURCE_PAGES, resource, is_3=is_3)
        if not any(record.host for record in parsed.records):
            raise UnreadableError("the list of resources holds no nodes")
        return replace(parsed, records=tuple(numbered(parsed.records).values()))

    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> JobAnswer:
        is_3 = await _is_3(connection)
        resources: dict[int, Resource] = {}
        with suppress(SchedulerError):  # OAR 2 repeats a resource's properties in each job
            resources = {record.id: record for record in (await connection.need(NODES)).records}
        parsed = await read_pages(
            connection.run, JOB_PAGES, lambda item, _: parse_job(item, resources), is_3=is_3
        )
        return assembly.job_answer(parsed, is_3=is_3)

    def assemble(self, answers: Answers) -> Snapshot:
        return assembly.assemble(answers)

    async def timing_rules(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> TimingRules:
        if await _is_3(asker):
            return replace(_TIMING, lead=0, booking_obstacle=_NO_START_TIMES)
        return replace(_TIMING, clock_zone=(await server_clock(asker, zone)).zone)

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.oar.submitter import OarSubmitter

        is_3 = await _is_3(asker)
        clock = Clock(None, _NO_START_TIMES) if is_3 else await server_clock(asker, zone)
        return OarSubmitter(Web(is_3), clock, self._scripts(is_3=is_3), snapshot)

    async def reserver(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> Reserver | None:
        if await _is_3(asker):
            return None
        return OarReserver(await server_clock(asker, zone), self._scripts(is_3=False))

    def shells(self, snapshot: Snapshot) -> Shells:
        from cluster_tui.schedulers.oar.shells import OarShells

        return OarShells()

    async def tracker(self, asker: Asker) -> Tracker:
        from cluster_tui.schedulers.oar.tracker import OarTracker

        return OarTracker(Web(await _is_3(asker)))

    async def files(self, asker: Asker, run: Runner) -> Files:
        return OarFiles(run, is_3=await _is_3(asker))

    async def user_of_the_login(self, run: Runner) -> str:
        with suppress(DeclinedError, ForbiddenError, NotFoundError):
            reply = await run_and_parse(run, Command(("GET", "whoami")), read_json)
            return word(str(reply.get("authenticated_user") or ""))
        return ""

    def _scripts(self, *, is_3: bool) -> Scripts:
        return Scripts(is_3=is_3, may_be_public=self.options.public_scripts)


async def _is_3(asker: Asker) -> bool:
    try:
        return (await asker.need(OarVersion())).startswith("3")
    except MissingError:
        return False
