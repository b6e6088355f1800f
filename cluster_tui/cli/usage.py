"""`cluster-tui usage`."""

from argparse import Namespace

from cluster_tui.cli.printout import Printout
from cluster_tui.model.snapshot import Part
from cluster_tui.model.usage import Grouping, usage
from cluster_tui.render.documents import usage_document
from cluster_tui.render.usage_table import usage_table


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)
    selection, _ = printout.select({Part.PARTITIONS, Part.NODES, Part.JOBS})
    by = Grouping(arguments.by)
    rows = usage(selection, by) if selection.snapshot.has(Part.JOBS) else []
    if arguments.json:
        printout.write_json(usage_document(selection.snapshot, rows, by))
    elif rows:
        printout.write(usage_table(rows, by, printout.table_width()).lines())
    else:
        printout.explain_empty(selection, Part.JOBS)
