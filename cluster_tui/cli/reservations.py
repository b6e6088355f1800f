"""`cluster-tui plan --list` and `--cancel`."""

import json
from argparse import Namespace
from collections.abc import Sequence

from cluster_tui.cli import output, signals
from cluster_tui.cli.asking import agreed, can_ask, fact_lines
from cluster_tui.cli.output import remark
from cluster_tui.model.booking import Holding
from cluster_tui.model.errors import InputError, RefusedError, SchedulerError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.render import styles
from cluster_tui.render.documents import list_document
from cluster_tui.render.line import Line
from cluster_tui.render.plan.bookings import HOLDING_TITLES, holding_row, sharing_facts
from cluster_tui.render.plan.document import holding_record
from cluster_tui.render.sheet import Kind
from cluster_tui.render.table import text_table
from cluster_tui.services.holdings import mine, release, release_commands
from cluster_tui.services.planner import Planner

_Own = tuple[Planner, Holding]


def run(arguments: Namespace, planners: Sequence[Planner], snapshots: Sequence[Snapshot]) -> None:
    names = (name.strip() for names in arguments.cancel for name in names.split(","))
    answered = {planner.name for planner in planners}
    silent = [snapshot.name for snapshot in snapshots if snapshot.name not in answered]
    doomed = list(dict.fromkeys(_named(name, _all(planners), silent) for name in names))
    if doomed:
        _cancel(arguments, doomed)
    own = _all(planners)
    if arguments.json:
        records = [holding_record(planner.name, holding) for planner, holding in own]
        cancelled = [holding.id for _, holding in doomed]
        print(json.dumps(list_document(snapshots, reservations=records, cancelled=cancelled)))
    elif arguments.list and own:
        output.write(_table(own), arguments.color)
    elif arguments.list:
        where = f" on {', '.join(planner.name for planner in planners)}" if silent else ""
        remark(f"you have no reservations{where}")
    if arguments.list and silent:
        remark(f"your reservations on {', '.join(silent)} are not known: no answer came")


def _all(planners: Sequence[Planner]) -> list[_Own]:
    return [(planner, holding) for planner in planners for holding in mine(planner)]


def _table(own: Sequence[_Own]) -> list[Line]:
    rows = [holding_row(planner.name, holding, planner.now) for planner, holding in own]
    return list(text_table(HOLDING_TITLES, rows, Kind.OTHER, output.table_width()).lines())


def _named(name: str, own: Sequence[_Own], silent: Sequence[str]) -> _Own:
    """`silent` are the clusters that have not answered."""

    def spellings(planner: Planner, holding: Holding) -> set[str]:
        ids = (holding.id, planner.handle(holding))
        return {*ids, *(f"{planner.name}:{each}" for each in ids)}

    found = [each for each in own if name in spellings(*each)]
    listed = ", ".join(f"{planner.name}:{holding.id}" for planner, holding in found or own)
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
        shared = [fact for _, holding in doomed for fact in sharing_facts(holding)]
        output.write([*_table(doomed), *fact_lines([*commands, *shared])], arguments.color)
        if not agreed("Cancel it, with any job in it?"):
            raise RefusedError("nothing is cancelled")
    for planner, holding in doomed:
        signals.run(release(planner, holding))
        remark(f"cancelled {holding.id} on {planner.name}")
