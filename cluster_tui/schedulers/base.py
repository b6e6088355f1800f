"""What an adapter provides. Only the nodes and the jobs are required."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING, Any

from cluster_tui.model.about import About, Capability
from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.cluster_queries import (
    JOBS,
    GroupList,
    JobList,
    Membership,
    NodeList,
    PartitionList,
    ReservationList,
    SchedulerConfiguration,
)
from cluster_tui.model.command import Runner
from cluster_tui.model.errors import NotInstalledError
from cluster_tui.model.files import Files
from cluster_tui.model.node import Partition, Reservation
from cluster_tui.model.query import ListQuery, Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.user_queries import SchedulerIdentity, UnixGroups
from cluster_tui.schedulers.answering import Answering, Asker, Connection, answers
from cluster_tui.schedulers.groups import look_up_groups
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:  # it loads pydantic, so each adapter imports its own only when it is needed
    from cluster_tui.schedulers.submitter import Submitter

Answers = Mapping[ListQuery[Any], Parsed[Any]]
"""Maps each list query that has been answered to its latest answer."""


@dataclass(frozen=True)
class Options:
    zone: tzinfo | None = UTC
    """Times that are printed without a zone are in this one. None is this machine's zone."""
    saved_at: float | None = None
    """The replies were saved by hand at this time, and can name a day as today or tomorrow."""
    gpu_resource: str = ""
    memory_resource: str = ""
    public_scripts: bool = False
    """A script may travel where other users can read it, if there is no private way."""


class Scheduler(Answering, ABC):
    """Knows one scheduler's commands and replies, and keeps no state between queries."""

    name: str
    title: str
    capabilities: frozenset[Capability] = frozenset()
    """SUBMIT needs `submitter` and FOLLOW; FOLLOW `tracker`; SHELL and ENTER `shells`."""
    assembled_from: frozenset[ListQuery[Any]] = frozenset()
    """`assemble` needs these queries, whichever list a printout is about."""
    has_shell = True
    """The runner runs programs, on a machine that knows the cluster's users."""

    def __init__(self, options: Options) -> None:
        self.options = options

    async def probe(self, run: Runner) -> None:
        """Raises NotInstalledError unless the machine has a client for a cluster of this kind."""
        raise NotInstalledError(f"{self.title} is not found by itself")

    @abstractmethod
    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> Parsed[Any]: ...

    @abstractmethod
    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> Parsed[Any]: ...

    @answers(SchedulerConfiguration)
    async def configuration(
        self, query: SchedulerConfiguration, connection: Connection
    ) -> Parsed[About]:
        return Parsed((About(),))

    @answers(PartitionList)
    async def partitions(self, query: PartitionList, connection: Connection) -> Parsed[Partition]:
        """Lists none by default. The partitions that nodes and jobs name are known anyway."""
        return Parsed(())

    @answers(ReservationList)
    async def reservations(
        self, query: ReservationList, connection: Connection
    ) -> Parsed[Reservation]:
        return Parsed(())

    @answers(GroupList)
    async def groups(self, query: GroupList, connection: Connection) -> Parsed[Membership]:
        """Looks up only the users who are new in the job list."""
        jobs, before = connection.last(JOBS), connection.last(query)
        if not (self.has_shell and jobs):
            return Parsed(())
        groups = dict(before.records if before else ())
        new_users = sorted({job.user for job in jobs.records} - groups.keys())
        groups |= await look_up_groups(connection.run, new_users)
        return Parsed(tuple(Membership(*item) for item in groups.items()))

    @answers(UnixGroups)
    async def own_groups(self, query: UnixGroups, connection: Connection) -> tuple[str, ...]:
        return (await look_up_groups(connection.run, [query.user])).get(query.user, ())

    @answers(SchedulerIdentity)
    async def identity(self, query: SchedulerIdentity, connection: Connection) -> Identity:
        return query.user

    def also_needs(self, about: About) -> Collection[ListQuery[Any]]:
        """Returns what `assemble` needs beyond `assembled_from`, on a cluster like this one."""
        return ()

    def assemble(self, answers: Answers) -> Snapshot:
        """Joins the answers into a snapshot. It is a pure function, and runs in a thread."""
        return as_answered(answers)

    async def timing_rules(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> TimingRules:
        """Says how jobs are placed in time. `zone` is the cluster's, where that is known."""
        return TimingRules()

    async def submitter(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> "Submitter | None":
        return None

    async def reserver(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> Reserver | None:
        """Returns None if the scheduler has no reservations. A slot is then booked as a job."""
        return None

    async def tracker(self, asker: Asker) -> Tracker | None:
        return None

    def shells(self, snapshot: Snapshot) -> Shells | None:
        return None

    async def user_of_the_login(self, run: Runner) -> str:
        """Returns whom a web interface takes our login for, or nothing if it does not say."""
        return ""

    async def files(self, asker: Asker, run: Runner) -> Files | None:
        """Returns the scheduler's own way to read logs, where there is no shell."""
        return None


def as_answered(answers: Answers) -> Snapshot:
    """Makes a snapshot of the records as they are."""
    return Snapshot.of({query: parsed.records for query, parsed in answers.items()})
