"""`cluster-tui status`."""

from argparse import Namespace

from cluster_tui.cli.printouts.printout import Printout
from cluster_tui.cli.terminal import output
from cluster_tui.model.cluster_queries import JOBS, NODES, PARTITIONS, RESERVATIONS
from cluster_tui.render.cluster.summary import status_lines
from cluster_tui.render.documents import status_document


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)
    results = printout.poll({PARTITIONS, NODES, JOBS}, also=[RESERVATIONS])
    if arguments.json:
        printout.write_json(status_document([result.selection for result in results]))
        return
    for selection, _, title, _ in printout.with_headings(results, headed=False):
        printout.write(status_lines(selection, title, output.table_width()))
