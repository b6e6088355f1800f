"""`cluster-tui jobs`."""

from argparse import Namespace

from cluster_tui.cli.printout import Printout
from cluster_tui.model.snapshot import Part
from cluster_tui.render.documents import jobs_document
from cluster_tui.render.job_rows import JobRows, Sorting, SortKey, in_order
from cluster_tui.render.job_table import JobTable, Widths


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)
    needed = {Part.JOBS}
    if printout.query.partitions:
        needed.add(Part.PARTITIONS)
    if printout.filter.terms:  # state:draining is about a job's nodes
        needed.add(Part.NODES)
    selection, _ = printout.select(needed)
    sorting, now = Sorting(SortKey(arguments.sort)), printout.now()
    if arguments.json:
        printout.write_json(
            jobs_document(selection.snapshot, in_order(selection.jobs, sorting, now))
        )
    elif not selection.jobs:
        printout.explain_empty(selection, Part.JOBS)
    else:
        unfolded = {job.array_id for job in selection.jobs} if arguments.unfold else set()
        rows = JobRows(selection.jobs, sorting, unfolded, now)
        printout.write(
            JobTable(rows, Widths.of(selection.jobs), printout.table_width(), now).lines()
        )
