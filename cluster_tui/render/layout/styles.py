"""What each kind of thing looks like.

The styles use only the 16 terminal colours. A printout then suits any background, and the
dashboard's theme chooses their shades.
"""

from rich.style import Style

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import NodeState

PLAIN = Style.null()
BOLD = Style(bold=True)
FAINT = Style(dim=True)
ACCENT = Style(color="cyan")
TITLE = ACCENT + BOLD
CURSOR = Style(reverse=True)
MATCH = Style(color="yellow", bold=True)
GOOD = Style(color="green")
WARNING = Style(color="yellow")
BAD = Style(color="red")

FREE = GOOD + BOLD
ALLOCATED = Style(color="blue")
LOADED = Style(color="blue")
OVERLOADED = BAD + BOLD
GPU = Style(color="magenta")
MEMORY = Style(color="cyan")

OWNERS = tuple(
    Style(color=color)
    for color in (
        *("blue", "yellow", "magenta", "cyan", "red"),
        *("bright_blue", "bright_yellow", "bright_magenta", "bright_cyan", "bright_red"),
    )
)

_NODE_STATES = {
    NodeState.IDLE: GOOD,
    NodeState.MIXED: GOOD,
    NodeState.ALLOCATED: ALLOCATED,
    NodeState.STANDBY: FAINT,
    NodeState.PLANNED: ACCENT,
    NodeState.RESERVED: ACCENT,
    NodeState.DOWN: BAD,
    NodeState.UNKNOWN: BAD,
}
_JOB_STATES = {
    JobState.RUNNING: GOOD,
    JobState.PENDING: WARNING,
    JobState.FAILED: BAD,
    JobState.TIMEOUT: BAD,
    JobState.OUT_OF_MEMORY: BAD,
    JobState.PREEMPTED: BAD,
    JobState.CANCELLED: FAINT,
    JobState.COMPLETED: FAINT,
    JobState.ENDED: FAINT,
}


def of_node_state(state: NodeState) -> Style:
    return _NODE_STATES.get(state, WARNING)


def of_job(job: Job) -> Style:
    if job.stuck:
        return BAD
    if job.state is JobState.UNKNOWN:
        return WARNING
    if job.label:
        return ACCENT
    return GPU if job.held else _JOB_STATES.get(job.state, ACCENT)
