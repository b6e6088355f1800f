"""What to say in place of a view that has nothing to show."""

from cluster_tui.model.filter import FilterField
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Part

_STATES = {
    Part.JOBS: "state:running, state:pending or state:held",
    Part.NODES: "state:idle, state:mixed or state:down",
}


def why_empty(selection: Selection, part: Part) -> str:
    reading = selection.snapshot.reading(part)
    if reading.taken_at is None:
        if reading.error:
            return f"No {part} to show: {reading.error}."
        if selection.snapshot.failing:
            return f"No {part} to show until the scheduler answers; ! tells what went wrong."
        return f"Waiting for the list of {part}…"
    if selection.filtered or selection.filter.partitions:
        fields = {field for term in selection.filter.terms for field, _ in term.tests}
        if part is Part.JOBS and FilterField.FREE in fields:
            return "No jobs match: free: finds only nodes. Clear the filter to see the jobs."
        may_mean_a_state = not fields.isdisjoint((FilterField.NAME, FilterField.STATE))
        return f"No {part} match." + f" To find a state, write {_STATES[part]}." * may_mean_a_state
    if part is Part.NODES and selection.snapshot.nodes:
        return "GNODES_IGNORE hides every partition."
    if part is Part.JOBS and selection.snapshot.jobs_hidden:
        return "You have no jobs here, and those of others are not listed."
    return "No jobs are running or waiting." if part is Part.JOBS else f"No {part} are listed."
