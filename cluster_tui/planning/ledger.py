"""From a snapshot to the claims on each node and network."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import tzinfo
from functools import lru_cache

from cluster_tui.model.job import ON_NODES, Job, JobState, Share
from cluster_tui.model.node import Node, NodeState, Reservation
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.planning.current_use import CurrentUse
from cluster_tui.planning.node_calendar import ALL, Cause, Claim, NodeCalendar
from cluster_tui.planning.recurrence import occurrences
from cluster_tui.planning.spans import FOREVER, PAST, Span, Spans, between

_plain_share = lru_cache(maxsize=1_024)(Share)
_RUNNING, _PLANNED = JobState.RUNNING, NodeState.PLANNED  # looking them up for each is slow
_CAUSES = Cause.PLANNED, Cause.RESERVED
_KEPT = (NodeState.RESERVED, NodeState.MAINTENANCE)


class Ledger:
    def __init__(
        self, snapshot: Snapshot, now: int, horizon: int, zone: tzinfo | None, rest: int
    ) -> None:
        self._snapshot = snapshot
        self._now = now
        self._rest = rest
        # A job that was within its limit when it was last seen is not overdue.
        self._seen_at = min(now, snapshot.reading(Part.JOBS).taken_at or now)
        self._ahead: dict[str, list[Claim]] = defaultdict(list)
        self._longest: dict[str, int] = {}
        for booking in snapshot.reservations:
            if booking.floating:
                self._enter_floating(booking)
            elif not booking.of_job:
                self._enter_reservation(booking, occurrences(booking, horizon, zone))
        for job in snapshot.jobs:
            if (job.planned_nodes or job.booked) and job.wait and (span := self._span(job)):
                self._enter_plan(job, span)

    def hosts(self) -> list[NodeCalendar]:
        """The smallest first, and those that are awake, so that a slot wastes the least."""
        hosts = list(map(self._host, self._snapshot.nodes))
        kinds: dict[Hashable, int] = {}
        for rank, host in enumerate(hosts):
            host.kind, host.rank = kinds.setdefault(host.build(), len(kinds)), rank
        asleep = NodeState.STANDBY
        return sorted(hosts, key=lambda h: (h.node.state is asleep, bool(h.gpus), h.cores))

    def networks(self) -> dict[str, list[Spans]]:
        """By kind, when each is free."""
        taken = defaultdict(list)
        for job in self._snapshot.jobs if self._snapshot.networks else ():
            if job.networks and (span := self._span(job)):
                for part in job.networks:
                    taken[part].append((span[0], span[1] + self._rest))
        found = defaultdict(list)
        known = self._snapshot.has(Part.JOBS)
        for kind, parts in self._snapshot.networks:
            found[kind].append(between(s for part in parts for s in taken[part]) if known else ())
        return dict(found)

    def _span(self, job: Job) -> Span | None:
        if job.gives_way:
            return None
        if job.wait is None and job.state in ON_NODES:
            return PAST, self._end(job)
        if job.wait is None or job.start is None:
            return None
        start = job.start if job.label == "reserved" else max(job.start, self._now)
        return start, FOREVER if job.time_limit is None else start + job.time_limit

    def _end(self, job: Job) -> int:
        end = job.end or 0
        return end if end > self._seen_at and job.state is _RUNNING else FOREVER

    def _enter_floating(self, booking: Reservation) -> None:
        seen_at = int(self._snapshot.reading(Part.RESERVATIONS).taken_at or self._now)
        for name in booking.nodes:
            self._longest[name] = min(self._longest.get(name, FOREVER), booking.start - seen_at)

    def _enter_reservation(self, booking: Reservation, spans: Sequence[Span]) -> None:
        cause = Cause.MAINTENANCE if booking.maintenance else Cause.RESERVED
        whole = [Claim(*span, cause, booking) for span in spans if span[1] + self._rest > self._now]
        shares = (
            {} if booking.whole_nodes else dict(zip(booking.nodes, booking.shares, strict=False))
        )
        for name in booking.nodes:
            if (share := shares.get(name)) and (node := self._snapshot.node_by_name.get(name)):
                share = share._replace(cores=share.cores * node.threads)
                self._ahead[name] += [_part_of(claim, share) for claim in whole]
            else:
                self._ahead[name] += whole

    def _enter_plan(self, job: Job, span: Span) -> None:
        claim = Claim(*span, _CAUSES[job.label == "reserved"], job)
        if job.planned_shares:
            for name, share in zip(job.planned_nodes, job.planned_shares, strict=False):
                self._ahead[name].append(_part_of(claim, share))
        else:
            for name in job.planned_nodes or job.required_nodes:  # of a slot that it waits for
                self._ahead[name].append(claim)

    def _host(self, node: Node) -> NodeCalendar:
        ahead = self._ahead.get(node.name, [])
        host = NodeCalendar(
            node,
            node.cores_total - node.cores_out,
            node.memory_total,
            {each.type: each.total for each in node.gpus} if node.gpus else {},
            list(ahead),
            self._rest,
            min(node.time_limit or FOREVER, self._longest.get(node.name, FOREVER)),
        )
        jobs = self._snapshot.jobs_by_node.get(node.name, ())
        active = ahead and [
            c for c in ahead if c.start <= self._now and isinstance(c.holder, Reservation)
        ]
        if jobs or node.cores_allocated or node.cores_blocked or node.memory_allocated or node.gpus:
            present = CurrentUse(host, active)
            for job in jobs:
                present.explain(job, self._share(job, node), self._end(job))
            present.claim_the_rest(self._snapshot)
        if (node.planned or node.state is _PLANNED) and not any(
            claim.cause is Cause.PLANNED for claim in ahead
        ):
            # For a job that is not told. It can start once one of those that are here has ended.
            start = PAST if self._snapshot.jobs_hidden else min(map(self._end, jobs), default=PAST)
            host.claims += [Claim(start, FOREVER, Cause.ENDLESS)] * (start < FOREVER)
        if not (node.usable and node.use_known) and node.state is not _PLANNED:
            host.claims += self._closure(node, jobs, explained=bool(active))
            host.in_service = all(claim.cause is not Cause.OUT_OF_SERVICE for claim in host.claims)
        return host

    def _closure(self, node: Node, jobs: Sequence[Job], *, explained: bool) -> Iterator[Claim]:
        """A state is passing only where the snapshot tells when it ends."""
        snapshot = self._snapshot
        if node.state in _KEPT and (explained or node.name in self._longest):
            return
        if node.state is NodeState.RESERVED:
            told = snapshot.has(Part.RESERVATIONS) and snapshot.about.hidden is not None
            told = told and Part.RESERVATIONS not in (snapshot.about.hidden or ())
            # Then it is kept for the user of its jobs.
            passing = told and jobs and not any(job.reservation for job in jobs)
            yield Claim(PAST, max(map(self._end, jobs)) if passing else FOREVER, Cause.RESERVED)
        else:
            yield Claim(PAST, FOREVER, Cause.ENDLESS if node.usable else Cause.OUT_OF_SERVICE)

    def _share(self, job: Job, node: Node) -> Share:
        if len(job.shares) == len(job.nodes):
            return job.shares[job.nodes.index(node.name)]
        if len(job.nodes) == 1 and job.state is _RUNNING:  # most are
            return _plain_share(job.cores * job.tasks, job.gpus)
        return self._snapshot.placement.share(job, node.name)


def _part_of(claim: Claim, share: Share) -> Claim:
    return claim._replace(
        cores=share.cores or ALL, memory=share.memory, gpus=share.gpus, places=share.places
    )
