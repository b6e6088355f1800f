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

_Own = tuple[Planner, Booking]


def run(arguments: Namespace, planners: Sequence[Planner], snapshots: Sequence[Snapshot]) -> None:
    names = (name.strip() for names in arguments.cancel for name in names.split(","))
    answered = {planner.name for planner in planners}
    silent = [snapshot.name for snapshot in snapshots if snapshot.name not in answered]
    doomed = list(dict.fromkeys(_named(name, _all(planners), silent) for name in names))
    if doomed:
        _cancel(arguments, doomed)
    own = _all(planners)
    if arguments.json:
        records = [booking_record(planner.name, booking) for planner, booking in own]
        cancelled = [booking.id for _, booking in doomed]
        print(json.dumps(list_document(snapshots, reservations=records, cancelled=cancelled)))
    elif arguments.list and own:
        output.write(_table(own), arguments.color)
    elif arguments.list:
        where = f" on {', '.join(planner.name for planner in planners)}" if silent else ""
        remark(f"you have no reservations{where}")
    if arguments.list and silent:
        remark(f"your reservations on {', '.join(silent)} are not known: no answer came")


def _all(planners: Sequence[Planner]) -> list[_Own]:
    return [(planner, booking) for planner in planners for booking in mine(planner)]


def _table(own: Sequence[_Own]) -> list[Line]:
    rows = [booking_row(planner.name, booking, planner.now) for planner, booking in own]
    return list(text_table(BOOKING_TITLES, rows, SubjectKind.OTHER, output.table_width()).lines())


def _named(name: str, own: Sequence[_Own], silent: Sequence[str]) -> _Own:
    """`silent` are the clusters that have not answered."""

    def spellings(planner: Planner, booking: Booking) -> set[str]:
        ids = (booking.id, planner.handle(booking))
        return {*ids, *(f"{planner.name}:{each}" for each in ids)}

    found = [each for each in own if name in spellings(*each)]
    listed = ", ".join(f"{planner.name}:{booking.id}" for planner, booking in found or own)
    if len(found) > 1:
        raise InputError(f"{name} is on several clusters; write one of {listed}")
    cluster, colon, _ = name.partition(":")
    if not found and (unknown := [each for each in silent if each == cluster or not colon]):
        raise SchedulerError(
            f"{name} is not cancelled: it may be on {' or '.join(unknown)}, which did not answer"
        )
    if not found:
        where = " on the clusters that answered" if silent else ""
        raise InputError(
            f"{name} is not a reservation of yours; you have {listed or 'none'}{where}"
        )
    return found[0]


def _cancel(arguments: Namespace, doomed: Sequence[_Own]) -> None:
    for planner, _ in doomed:
        planner.check_live()
    if not arguments.yes:
        if not can_ask() or arguments.json:
            raise InputError("cancelling needs a confirmation; add -y")
        shown = (signals.run(release_commands(*each)) for each in doomed)
        commands = [("Runs", command, styles.ACCENT) for own in shown for command in own]
        shared = [fact for _, booking in doomed for fact in sharing_facts(booking)]
        output.write([*_table(doomed), *fact_lines([*commands, *shared])], arguments.color)
        if not agreed("Cancel it, with any job in it?"):
            raise RefusedError("nothing is cancelled")
    for planner, booking in doomed:
        signals.run(release(planner, booking))
        remark(f"cancelled {booking.id} on {planner.name}")
