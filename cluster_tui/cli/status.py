"""`cluster-tui status`."""

from argparse import Namespace

from cluster_tui.cli.printout import Printout
from cluster_tui.model.snapshot import Part
from cluster_tui.render.documents import status_document
from cluster_tui.render.summary import status_lines


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)
    selection, _ = printout.select({Part.PARTITIONS, Part.NODES, Part.JOBS})
    if arguments.json:
        printout.write_json(status_document(selection))
    else:
        printout.write(status_lines(selection, printout.scheduler_title, printout.table_width()))
