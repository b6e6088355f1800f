"""What to say in place of a view that has nothing to show."""

from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Part


def why_empty(selection: Selection, part: Part) -> str:
    reading = selection.snapshot.reading(part)
    if reading.taken_at is None:
        if reading.error:
            return f"No {part} to show: {reading.error}."
        return f"Waiting for the list of {part}…"
    if selection.filtered or selection.query.partitions:
        return f"No {part} match."
    if part is Part.NODES and selection.snapshot.nodes:
        return "GNODES_IGNORE hides every partition."
    if part is Part.JOBS and selection.snapshot.jobs_hidden:
        return "You have no jobs here, and those of others are not listed."
    return "No jobs are running or waiting." if part is Part.JOBS else f"No {part} are listed."
