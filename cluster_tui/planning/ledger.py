"""Turns a snapshot into the claims on each node and network."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import tzinfo
from functools import cached_property, lru_cache

from cluster_tui.model.cluster_queries import JOBS, RESERVATIONS
from cluster_tui.model.job import ON_NODES, Job, JobState, Outlook, Share
from cluster_tui.model.node import Node, NodeState, Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import MINUTE
from cluster_tui.planning.current_use import CurrentUse
from cluster_tui.planning.node_calendar import ALL, Cause, Claim, NodeCalendar
from cluster_tui.planning.recurrence import occurrences
from cluster_tui.planning.spans import FOREVER, PAST, Span, Spans, between

_plain_share = lru_cache(maxsize=1_024)(Share)
_RESERVED_STATES = (NodeState.RESERVED, NodeState.MAINTENANCE)
_LONGEST_ENDING = 5 * MINUTE  # a job that is still there so long after its end is stuck
_IN_LINE = (Outlook.QUEUED, Outlook.UNKNOWN)


class Ledger:
    """The ledger enters a snapshot's jobs and reservations as claims on its nodes and networks."""

    def __init__(
        self, snapshot: Snapshot, now: int, horizon: int, zone: tzinfo | None, cooldown: int
    ) -> None:
        self._snapshot = snapshot
        self._now = now
        self._cooldown = cooldown
        # A job that was within its limit when it was last seen is not overdue.
        self._seen_at = min(now, snapshot.reading(JOBS).taken_at or now)
        # The claims of reservations and planned jobs, by node name.
        self._scheduled: dict[str, list[Claim]] = defaultdict(list)
        self._max_walltimes: dict[str, int] = {}
        for reservation in snapshot.reservations:
            if reservation.floating:
                self._enter_floating(reservation)
            elif not reservation.of_job:
                self._enter_reservation(reservation, occurrences(reservation, horizon, zone))
        for job in snapshot.jobs:
            if (job.planned_nodes or job.booked) and job.wait and (span := self._span(job)):
                self._enter_plan(job, span)

    def node_calendars(self) -> list[NodeCalendar]:
        """Returns the calendars, awake and small nodes first, so that a slot wastes the least."""
        node_calendars = [self._node_calendar(node) for node in self._snapshot.nodes]
        kinds: dict[Hashable, int] = {}
        for rank, node_calendar in enumerate(node_calendars):
            node_calendar.kind = kinds.setdefault(node_calendar.signature(), len(kinds))
            node_calendar.rank = rank
        return sorted(node_calendars, key=_cost_of_using)

    def networks(self) -> dict[str, list[Spans]]:
        """Returns, for each kind of network, the spans in which each such network is free."""
        if not self._snapshot.networks:
            return {}
        taken = defaultdict(list)
        for job in self._snapshot.jobs:
            if job.networks and (span := self._span(job)):
                start, end = span
                for part in job.networks:
                    taken[part].append((start, end + self._cooldown))
        free = defaultdict(list)
        known = self._snapshot.has(JOBS)
        for kind, parts in self._snapshot.networks:
            busy = (span for part in parts for span in taken[part])
            free[kind].append(between(busy) if known else ())
        return dict(free)

    def _span(self, job: Job) -> Span | None:
        """Returns when the job holds its resources, or None if it gives way or has no start."""
        if job.gives_way:
            return None
        if job.wait is None and job.state in ON_NODES:
            return PAST, self._end(job)
        if job.wait is None or job.start is None:
            return None
        start = job.start if job.has_reserved_start else max(job.start, self._now)
        return start, FOREVER if job.time_limit is None else start + job.time_limit

    def _end(self, job: Job) -> int:
        """Returns when a job frees its nodes: never, if it is unlimited, suspended or stuck."""
        if job.end is None or job.state not in (JobState.RUNNING, JobState.COMPLETING):
            return FOREVER
        if job.end > self._seen_at:
            return job.end
        # Time limits are checked only now and then, and cleaning up takes a while.
        is_ending = self._seen_at - job.end < _LONGEST_ENDING
        return self._now + MINUTE if is_ending else FOREVER

    def _enter_floating(self, reservation: Reservation) -> None:
        """Limits the nodes' walltime, as a floating reservation always starts equally far ahead."""
        seen_at = int(self._snapshot.reading(RESERVATIONS).taken_at or self._now)
        limit = reservation.start - seen_at
        for name in reservation.nodes:
            self._max_walltimes[name] = min(self._max_walltimes.get(name, FOREVER), limit)

    def _enter_reservation(self, reservation: Reservation, spans: Sequence[Span]) -> None:
        cause = Cause.MAINTENANCE if reservation.maintenance else Cause.RESERVED
        claims = [
            Claim(start, end, cause, reservation)
            for start, end in spans
            if end + self._cooldown > self._now
        ]
        shares = {}
        if not reservation.whole_nodes:
            shares = dict(zip(reservation.nodes, reservation.shares, strict=False))
        for name in reservation.nodes:
            if (share := shares.get(name)) and (node := self._snapshot.node_by_name.get(name)):
                share = share._replace(cores=share.cores * node.threads)
                self._scheduled[name] += [_part_of(claim, share) for claim in claims]
            else:
                self._scheduled[name] += claims

    def _enter_plan(self, job: Job, span: Span) -> None:
        cause = Cause.RESERVED if job.has_reserved_start else Cause.PLANNED
        claim = Claim(*span, cause, job)
        if job.planned_shares:
            for name, share in zip(job.planned_nodes, job.planned_shares, strict=False):
                self._scheduled[name].append(_part_of(claim, share))
        else:
            # A job that waits for a booked slot names the slot's nodes as required.
            for name in job.planned_nodes or job.required_nodes:
                self._scheduled[name].append(claim)

    def _node_calendar(self, node: Node) -> NodeCalendar:
        scheduled = self._scheduled.get(node.name, [])
        node_calendar = NodeCalendar(
            node,
            node.cores_total - node.cores_out,
            node.memory_total,
            {gpus.type: gpus.total for gpus in node.gpus} if node.gpus else {},
            list(scheduled),
            self._cooldown,
            min(node.time_limit or FOREVER, self._max_walltimes.get(node.name, FOREVER)),
        )
        claims = node_calendar.claims
        jobs = self._snapshot.jobs_by_node.get(node.name, ())
        begun_reservations = []
        for claim in scheduled:
            if claim.start <= self._now and isinstance(claim.holder, Reservation):
                begun_reservations.append(claim)
        if jobs or node.cores_allocated or node.cores_blocked or node.memory_allocated or node.gpus:
            current_use = CurrentUse(node_calendar, begun_reservations)
            for job in jobs:
                current_use.claim_for_job(job, self._share(job, node), self._end(job))
            current_use.claim_the_rest(self._snapshot)
        if self._is_kept_for_an_unnamed_job(node, scheduled):
            # That job can start once one of the running jobs has ended.
            start = PAST if self._snapshot.jobs_hidden else min(map(self._end, jobs), default=PAST)
            if start < FOREVER:
                claims.append(Claim(start, FOREVER, Cause.KEPT))
        if not (node.usable and node.use_known) and node.state is not NodeState.PLANNED:
            state_claim = self._claim_of_state(node, jobs, in_reservation=bool(begun_reservations))
            if state_claim:
                claims.append(state_claim)
                node_calendar.in_service = state_claim.cause is not Cause.OUT_OF_SERVICE
        return node_calendar

    def _is_kept_for_an_unnamed_job(self, node: Node, scheduled: Sequence[Claim]) -> bool:
        """A node stays marked as planned for a while after its job has started or is cancelled."""
        is_planned = node.planned or node.state is NodeState.PLANNED
        if not is_planned or any(claim.cause is Cause.PLANNED for claim in scheduled):
            return False
        if self._snapshot.jobs_hidden or not self._snapshot.has(JOBS):
            return True
        return not self._partitions_with_unnamed_plans.isdisjoint(node.partitions)

    @cached_property
    def _partitions_with_unnamed_plans(self) -> set[str]:
        """A job names the nodes of at most one plan, but has one for each task and partition."""
        partitions: set[str] = set()
        for job in self._snapshot.jobs:
            if job.planned_nodes:
                may_have_more = job.tasks > 1 or len(job.partitions) > 1
            else:
                may_have_more = job.wait is not None and job.wait.outlook in _IN_LINE
            if may_have_more:
                partitions.update(job.partitions)
        return partitions

    def _claim_of_state(
        self, node: Node, jobs: Sequence[Job], *, in_reservation: bool
    ) -> Claim | None:
        """Returns the claim that keeps jobs off a node which is unusable, or whose use is unknown.

        The claim lasts forever, unless the snapshot shows when the state ends. No claim is needed
        if a listed reservation explains the state.
        """
        snapshot = self._snapshot
        if node.state in _RESERVED_STATES and (in_reservation or node.name in self._max_walltimes):
            return None
        if node.state is not NodeState.RESERVED:
            return Claim(PAST, FOREVER, Cause.ENDLESS if node.usable else Cause.OUT_OF_SERVICE)
        all_listed = snapshot.has(RESERVATIONS) and snapshot.about.hidden is not None
        all_listed = all_listed and RESERVATIONS.name not in (snapshot.about.hidden or ())
        if all_listed and jobs and not any(job.reservation for job in jobs):
            # No reservation holds the node, so it is kept for the user of its jobs until they end.
            return Claim(PAST, max(map(self._end, jobs)), Cause.RESERVED)
        return Claim(PAST, FOREVER, Cause.RESERVED)

    def _share(self, job: Job, node: Node) -> Share:
        if len(job.shares) == len(job.nodes):
            return job.shares[job.nodes.index(node.name)]
        if len(job.nodes) == 1 and job.state is JobState.RUNNING:  # true of most jobs
            return _plain_share(job.cores * job.tasks, job.gpus)
        return self._snapshot.placement.share(job, node.name)


def _cost_of_using(node_calendar: NodeCalendar) -> tuple[bool, bool, int]:
    asleep = node_calendar.node.state is NodeState.STANDBY
    return asleep, bool(node_calendar.gpus), node_calendar.cores


def _part_of(claim: Claim, share: Share) -> Claim:
    """Narrows a claim on a whole node to a share of the node."""
    return claim._replace(
        cores=share.cores or ALL, memory=share.memory, gpus=share.gpus, places=share.places
    )
