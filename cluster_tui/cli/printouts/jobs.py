"""`cluster-tui jobs`."""

from argparse import Namespace
from typing import Any

from cluster_tui.cli.printouts.printout import Printout
from cluster_tui.cli.terminal import output
from cluster_tui.cli.wiring import chosen_configuration
from cluster_tui.model.cluster_queries import JOBS, NODES, PARTITIONS
from cluster_tui.model.query import ListQuery
from cluster_tui.render.documents import job_records
from cluster_tui.render.jobs.rows import JobRows, Sorting, SortKey, in_order
from cluster_tui.render.jobs.table import JobTable, Widths


def run(arguments: Namespace) -> None:
    printout = Printout(arguments)
    needed: set[ListQuery[Any]] = {JOBS}
    if printout.combined.partitions:
        needed.add(PARTITIONS)
    if printout.filter.terms:  # state:draining is about a job's nodes
        needed.add(NODES)
    results = printout.poll(needed, tells_why=True, only_mine=arguments.me)
    sorting = Sorting(SortKey(arguments.sort))
    if arguments.json:
        lists = (
            job_records(selection.snapshot, in_order(selection.jobs, sorting, now))
            for selection, _, _, now in results
        )
        printout.write_list(results, jobs=[job for jobs in lists for job in jobs])
        return
    columns = chosen_configuration(arguments).preferences().job_columns
    is_filtered = printout.combined.terms or printout.combined.partitions
    for selection, _, _, now in printout.with_headings(results):
        if not selection.jobs:
            if arguments.me and selection.snapshot.has(JOBS) and not is_filtered:
                output.remark("You have no jobs in the queue.")
                continue
            printout.explain_empty(selection, JOBS)
            continue
        unfolded = {job.array_id for job in selection.jobs} if arguments.unfold else set()
        rows = JobRows(selection.jobs, sorting, unfolded, now)
        widths = Widths.of(selection.jobs)
        printout.write(JobTable(rows, columns, widths, output.table_width(), now).lines())
