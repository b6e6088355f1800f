"""`cluster-tui usage`."""

from argparse import Namespace

from cluster_tui.cli.printouts.printout import Printout
from cluster_tui.cli.terminal import output
from cluster_tui.model.cluster_queries import JOBS, NODES, PARTITIONS
from cluster_tui.model.errors import InputError
from cluster_tui.model.usage import Grouping, usage
from cluster_tui.render.cluster.usage_table import SORTS, in_order, usage_table
from cluster_tui.render.documents import usage_records


def run(arguments: Namespace) -> None:
    if arguments.since or arguments.until:
        from cluster_tui.cli.own_jobs import history

        history.usage(arguments)
        return
    if arguments.sort not in SORTS:
        raise InputError(f"--sort {arguments.sort} goes with --since")
    printout = Printout(arguments)
    results = printout.poll({PARTITIONS, NODES, JOBS})
    by = Grouping(arguments.by)
    if arguments.json:
        lists = (
            usage_records(
                result.selection.snapshot, in_order(usage(result.selection, by), arguments.sort)
            )
            for result in results
        )
        printout.write_list(results, by=by, usage=[row for rows in lists for row in rows])
        return
    for result in printout.with_headings(results):
        if rows := usage(result.selection, by):
            printout.write(usage_table(rows, by, output.table_width(), arguments.sort).lines())
        else:
            printout.explain_empty(result.selection, JOBS)
