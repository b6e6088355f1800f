"""Planning a job that runs inside a reservation."""

from dataclasses import replace

from cluster_tui.model.errors import suggestion
from cluster_tui.model.node import Node, NodeState, Partition, Reservation, occupancy
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.request import PlanRequest, RequestError
from cluster_tui.planning.spans import PAST


def usable_reservations(calendar: ClusterCalendar, holder: Holder) -> list[Reservation]:
    user = calendar.rules.identity.under(holder.account)
    return [
        reservation
        for reservation in calendar.snapshot.reservations
        if _is_plannable(reservation) and not reservation.maintenance and user.may_use(reservation)
    ]


def _is_plannable(reservation: Reservation) -> bool:
    is_fixed = not (reservation.floating or reservation.flexible)
    return reservation.whole_nodes and bool(reservation.nodes) and is_fixed


def named_reservation(calendar: ClusterCalendar, request: PlanRequest) -> Reservation:
    name, by_name = (
        request.reservation,
        {each.name: each for each in calendar.snapshot.reservations},
    )
    if not (found := by_name.get(name)):
        hint = suggestion(name, by_name) if by_name else "none is listed"
        raise RequestError("reservation", f"there is no reservation {name}; {hint}")
    user = calendar.rules.identity.for_job(request.account, request.qos)
    if user.admitted_to(Partition("", rules=found.rules)) is False:
        raise RequestError("reservation", f"{name} is for {found.access}")
    if not _is_plannable(found):
        raise RequestError("reservation", f"{name} is not a fixed set of whole nodes")
    return found


def request_in(request: PlanRequest, inside: Reservation, *, must_fit: bool) -> PlanRequest:
    """A job can start until the reservation ends, and is then ended with it."""
    last_end = (inside.end or request.end) + (0 if must_fit else request.walltime - 1)
    return replace(request, end=min(request.end, last_end))


def calendar_in(calendar: ClusterCalendar, inside: Reservation) -> ClusterCalendar:
    """Returns a calendar that has only the reservation's nodes, from its start on."""
    snapshot, name = calendar.snapshot, inside.name
    before = Reservation(f"before {name}", PAST, inside.start, inside.nodes)
    jobs = (
        job._replace(reservation="") if job.reservation == name else job
        for job in snapshot.jobs
        if job.reservation == name or not job.wait
    )
    names = set(inside.nodes)
    narrowed = replace(
        snapshot,
        nodes=tuple(_unreserved(node) for node in snapshot.nodes if node.name in names),
        jobs=tuple(jobs),
        reservations=(*(each for each in snapshot.reservations if each is not inside), before),
    )
    return ClusterCalendar.of(narrowed, calendar.rules, calendar.now, calendar.horizon)


def _unreserved(node: Node) -> Node:
    if node.state not in (NodeState.RESERVED, NodeState.MAINTENANCE):
        return node
    return node._replace(state=occupancy(node.cores_allocated, node.cores_total))
