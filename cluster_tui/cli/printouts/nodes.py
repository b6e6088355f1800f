"""`cluster-tui nodes`, which stands in for gnodes."""

from argparse import Namespace

from cluster_tui.cli.printouts.printout import Printout
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.wiring import short_headers
from cluster_tui.model.cluster_queries import NODES, PARTITIONS
from cluster_tui.model.selection import select
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.render.documents import node_records
from cluster_tui.render.grid.legend import legend
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sheet import Grid, GridOptions, Zoom
from cluster_tui.render.layout.line import flow


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)

    def wants_jobs(snapshot: Snapshot) -> bool:
        # What a capped partition has left of a node depends on whose jobs are there.
        capped = any(partition.max_cores_per_node is not None for partition in snapshot.partitions)
        return bool(printout.combined.terms or arguments.owners or capped)

    results = printout.poll({PARTITIONS, NODES}, wants_jobs)
    if printout.search.terms and not any(result.selection.nodes for result in results):
        remark("no node matches the search")
    records = []
    for result in results if arguments.json else printout.with_headings(results):
        # The filter chooses the nodes; the search only marks some of them.
        shown = select(result.search_index, printout.filter)
        names = {partition.name for partition in shown.partitions}
        nodes = [
            node
            for node in shown.nodes
            if not node.partitions or names.intersection(node.partitions)
        ]
        marked = result.selection.node_names if printout.search.terms else None
        if arguments.json:
            records += node_records(shown, nodes, marked or ())
        elif not nodes:
            printout.explain_empty(shown, NODES)
        else:
            options = GridOptions(
                zoom=Zoom(arguments.zoom),
                owners=Owners(shown.snapshot) if arguments.owners else None,
                only_matches=True,
                short_headers=short_headers(),
            )
            width = output.screen_width()
            grid = Grid(shown, options, width)
            grid.highlight(marked)
            printout.write(grid.lines())
            printout.write([[], *flow(legend(options, nodes, searching=marked is not None), width)])
    if arguments.json:
        printout.write_list(results, nodes=records)
