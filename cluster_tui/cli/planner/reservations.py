"""`cluster-tui plan --list` and `--cancel`."""

import json
from argparse import Namespace
from collections.abc import Sequence

from cluster_tui.cli.terminal import output, signals
from cluster_tui.cli.terminal.asking import agreed, can_ask, fact_lines
from cluster_tui.cli.terminal.output import remark
from cluster_tui.model.booking import Booking
from cluster_tui.model.errors import InputError, RefusedError, SchedulerError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.render.documents import list_document
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line
from cluster_tui.render.layout.sheet import SubjectKind
from cluster_tui.render.layout.table import text_table
from cluster_tui.render.plan.bookings import BOOKING_TITLES, booking_row, sharing_facts
from cluster_tui.render.plan.document import booking_record
from cluster_tui.services.planner import Planner
from cluster_tui.services.releasing import mine, release, release_commands

_ClusterBooking = tuple[Planner, Booking]


def run(arguments: Namespace, planners: Sequence[Planner], snapshots: Sequence[Snapshot]) -> None:
    names = (name.strip() for names in arguments.cancel for name in names.split(","))
    answered = {planner.name for planner in planners}
    silent = [snapshot.name for snapshot in snapshots if snapshot.name not in answered]
    to_cancel = list(
        dict.fromkeys(_find_booking(name, _own_bookings(planners), silent) for name in names)
    )
    if to_cancel:
        _cancel(arguments, to_cancel)
    bookings = _own_bookings(planners)
    if arguments.json:
        records = [booking_record(planner.name, booking) for planner, booking in bookings]
        cancelled = [booking.id for _, booking in to_cancel]
        print(json.dumps(list_document(snapshots, reservations=records, cancelled=cancelled)))
    elif arguments.list and bookings:
        output.write(_table(bookings), arguments.color)
    elif arguments.list:
        where = f" on {', '.join(planner.name for planner in planners)}" if silent else ""
        remark(f"you have no reservations{where}")
    if arguments.list and silent:
        remark(f"your reservations on {', '.join(silent)} are not known: no answer came")


def _own_bookings(planners: Sequence[Planner]) -> list[_ClusterBooking]:
    return [(planner, booking) for planner in planners for booking in mine(planner)]


def _table(bookings: Sequence[_ClusterBooking]) -> list[Line]:
    rows = [booking_row(planner.name, booking, planner.now) for planner, booking in bookings]
    return list(text_table(BOOKING_TITLES, rows, SubjectKind.OTHER, output.table_width()).lines())


def _find_booking(
    name: str, bookings: Sequence[_ClusterBooking], silent: Sequence[str]
) -> _ClusterBooking:
    """Returns the one booking that `name` means. `silent` names clusters that did not answer."""

    def spellings(planner: Planner, booking: Booking) -> set[str]:
        ids = (booking.id, planner.handle(booking))
        return {*ids, *(f"{planner.name}:{booking_id}" for booking_id in ids)}

    matches = [
        (planner, booking) for planner, booking in bookings if name in spellings(planner, booking)
    ]
    listed = ", ".join(f"{planner.name}:{booking.id}" for planner, booking in matches or bookings)
    if len(matches) > 1:
        raise InputError(f"{name} is on several clusters; write one of {listed}")
    cluster, colon, _ = name.partition(":")
    unknown = [other for other in silent if other == cluster or not colon]
    if not matches and unknown:
        raise SchedulerError(
            f"{name} is not cancelled: it may be on {' or '.join(unknown)}, which did not answer"
        )
    if not matches:
        where = " on the clusters that answered" if silent else ""
        raise InputError(
            f"{name} is not a reservation of yours; you have {listed or 'none'}{where}"
        )
    return matches[0]


def _cancel(arguments: Namespace, to_cancel: Sequence[_ClusterBooking]) -> None:
    for planner, _ in to_cancel:
        planner.check_changeable()
    if not arguments.yes:
        if not can_ask() or arguments.json:
            raise InputError("cancelling needs a confirmation; add -y")
        commands = [
            ("Runs", command, styles.ACCENT)
            for planner, booking in to_cancel
            for command in signals.run(release_commands(planner, booking))
        ]
        shared = [fact for _, booking in to_cancel for fact in sharing_facts(booking)]
        output.write([*_table(to_cancel), *fact_lines([*commands, *shared])], arguments.color)
        if not agreed("Cancel it, with any job in it?"):
            raise RefusedError("nothing is cancelled")
    for planner, booking in to_cancel:
        signals.run(release(planner, booking))
        remark(f"cancelled {booking.id} on {planner.name}")
