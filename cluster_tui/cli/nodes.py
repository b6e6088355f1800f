"""`cluster-tui nodes`, which stands in for gnodes."""

from argparse import Namespace

from cluster_tui.cli.printout import Printout
from cluster_tui.cli.wiring import short_headers
from cluster_tui.model.selection import select
from cluster_tui.model.snapshot import Part
from cluster_tui.render.documents import nodes_document
from cluster_tui.render.grid.legend import legend
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sheet import Grid, GridOptions, Zoom
from cluster_tui.render.line import flow


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)
    needed = {Part.PARTITIONS, Part.NODES}
    # What a capped partition has left of a node depends on whose jobs are there.
    capped = any(p.max_cores_per_node is not None for p in printout.collect(needed).partitions)
    if printout.query.terms or arguments.owners or capped:
        needed.add(Part.JOBS)
    matching, index = printout.select(needed)

    # The filter chooses the nodes; the search only marks some of them.
    shown = select(index, printout.filter)
    names = {partition.name for partition in shown.partitions}
    nodes = [
        node for node in shown.nodes if not node.partitions or names.intersection(node.partitions)
    ]
    marked = matching.node_names if printout.search.terms else None
    if marked is not None and not marked:
        printout.remark("no node matches the search")
    if arguments.json:
        printout.write_json(nodes_document(shown, nodes, marked or ()))
        return
    if not nodes:
        printout.explain_empty(shown, Part.NODES)
        return
    options = GridOptions(
        zoom=Zoom(arguments.zoom),
        owners=Owners(shown.snapshot) if arguments.owners else None,
        only_matches=True,
        short_headers=short_headers(),
    )
    width = printout.screen_width()
    grid = Grid(shown, options, width)
    grid.highlight(marked)
    printout.write(grid.lines())
    printout.write([[], *flow(legend(options, nodes, searching=marked is not None), width)])
