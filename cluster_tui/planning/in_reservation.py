"""Planning a job that runs inside a reservation."""

from dataclasses import replace

from cluster_tui.model.errors import suggestion
from cluster_tui.model.node import Node, NodeState, Reservation, occupancy
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.request import RequestError
from cluster_tui.planning.spans import PAST


def usable_reservations(calendar: ClusterCalendar, holder: Holder) -> list[Reservation]:
    user = calendar.rules.identity.under(holder.account)
    return [
        reservation
        for reservation in calendar.snapshot.reservations
        if is_plannable(reservation) and not reservation.maintenance and user.may_use(reservation)
    ]


def is_plannable(reservation: Reservation) -> bool:
    return reservation.whole_nodes and bool(reservation.nodes) and not reservation.floating


def calendar_in(calendar: ClusterCalendar, name: str) -> ClusterCalendar:
    """Returns a calendar that has only the reservation's nodes, for only as long as it lasts."""
    snapshot = calendar.snapshot
    by_name = {reservation.name: reservation for reservation in snapshot.reservations}
    if not (inside := by_name.get(name)):
        hint = suggestion(name, by_name) if by_name else "none is listed"
        raise RequestError("reservation", f"there is no reservation {name}; {hint}")
    if not is_plannable(inside):
        raise RequestError("reservation", f"{name} is not a fixed set of whole nodes")
    outside = [Reservation(f"before {name}", PAST, inside.start, inside.nodes)]
    if inside.end:
        outside.append(Reservation(f"after {name}", inside.end, None, inside.nodes))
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
        reservations=(*(each for each in snapshot.reservations if each is not inside), *outside),
    )
    return ClusterCalendar.of(narrowed, calendar.rules, calendar.now, calendar.horizon)


def _unreserved(node: Node) -> Node:
    if node.state not in (NodeState.RESERVED, NodeState.MAINTENANCE):
        return node
    return node._replace(state=occupancy(node.cores_allocated, node.cores_total))
