"""What to say in place of a view that has nothing to show."""

from typing import Any

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.filter import FilterField
from cluster_tui.model.query import ListQuery
from cluster_tui.model.selection import Selection

_STATES = {
    JOBS: "state:running, state:pending or state:held",
    NODES: "state:idle, state:mixed or state:down",
}


def why_empty(selection: Selection, query: ListQuery[Any]) -> str:
    reading = selection.snapshot.reading(query)
    if reading.taken_at is None:
        if reading.error:
            return f"No {query} to show: {reading.error}."
        if selection.snapshot.failing:
            return f"No {query} to show until the scheduler answers; ! tells what went wrong."
        return f"Waiting for the list of {query}…"
    if selection.filtered or selection.filter.partitions:
        fields = {field for term in selection.filter.terms for field, _ in term.tests}
        if query == JOBS and FilterField.FREE in fields:
            return "No jobs match: free: finds only nodes. Clear the filter to see the jobs."
        if fields.isdisjoint((FilterField.NAME, FilterField.STATE)):
            return f"No {query} match."
        return f"No {query} match. To find a state, write {_STATES[query]}."
    if query == NODES and selection.snapshot.nodes:
        return "GNODES_IGNORE hides every partition."
    if query == JOBS and selection.snapshot.jobs_hidden:
        return "You have no jobs here, and those of others are not listed."
    return "No jobs are running or waiting." if query == JOBS else f"No {query} are listed."
