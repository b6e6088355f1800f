"""A node's cores and GPUs as runs of symbols."""

import math
from typing import NamedTuple

from rich.segment import Segment
from rich.style import Style

from cluster_tui.model.node import Node, NodeState
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span

_OVERLOAD = 1.5


class Symbol(NamedTuple):
    char: str
    style: Style
    meaning: str


FREE = Symbol(".", styles.FREE, "free")
ALLOCATED = Symbol("_", styles.ALLOCATED, "allocated")
LOADED = Symbol("O", styles.LOADED, "loaded")
OVERLOADED = Symbol("!", styles.OVERLOADED, "overload")
UNKNOWN = Symbol("?", styles.ALLOCATED, "allocated, load unknown")
USE_UNKNOWN = Symbol("?", styles.FAINT, "use unknown")
BESTEFFORT = Symbol("b", styles.ACCENT, "besteffort")
UNAVAILABLE = Symbol("-", styles.FAINT, "blocked")
GPU_FREE = Symbol("*", styles.FREE, "free GPU")
GPU_ALLOCATED = Symbol("G", styles.GPU, "used GPU")
GPU_SHARED = Symbol("%", styles.GPU, "shared GPU")

Runs = list[tuple[Symbol, int]]


def idle_cores(node: Node, free: int) -> Runs:
    """Returns the runs of idle cores. `free` is how many of them the partition can have."""
    if not node.use_known:
        return [(USE_UNKNOWN, node.cores_total), (FREE, 0)]
    return [(UNAVAILABLE, max(0, node.cores_total - node.cores_busy) - free), (FREE, free)]


def busy_cores(node: Node) -> Runs:
    allocated = min(node.cores_busy, node.cores_total)
    if node.load is None:
        return [(BESTEFFORT, node.cores_besteffort), (UNKNOWN, allocated - node.cores_besteffort)]
    loaded = min(allocated, math.floor(node.load + 0.5))
    symbol = OVERLOADED if node.load > _OVERLOAD * allocated else LOADED
    return [(ALLOCATED, allocated - loaded), (symbol, loaded)]


def idle_gpus(node: Node, free_cores: int) -> Runs:
    if (idle := node.gpus_idle) is None:
        return [(USE_UNKNOWN, node.gpus_total)]
    free = idle if free_cores else 0
    blocked = idle - free + sum(gpus.blocked for gpus in node.gpus)
    return [(UNAVAILABLE, blocked), (GPU_FREE, free), (GPU_SHARED, node.gpus_shared)]


def busy_gpus(node: Node) -> Runs:
    return [(GPU_ALLOCATED, node.gpus_allocated or 0)]


def draw(runs: Runs, start: int, stop: int) -> Line:
    """Draws the symbols from position `start` up to `stop`."""
    line: Line = []
    position = 0
    for symbol, count in runs:
        if count and (shown := min(position + count, stop) - max(position, start)) > 0:
            line.append(Segment(symbol.char * shown, symbol.style))
        position += count
    return line


def is_blank(node: Node) -> bool:
    """Returns whether the node is shown by its state alone, being unusable and without jobs."""
    return not node.usable and not node.cores_allocated


def state_word(node: Node) -> str:
    """Returns the word for the node's state, or "" if its symbols say enough."""
    if not node.usable or node.state is NodeState.STANDBY:
        return node.state.upper()
    return NodeState.PLANNED.upper() if node.planned else ""


def state_tag(node: Node) -> Line:
    state = NodeState.PLANNED if node.planned and node.usable else node.state
    return span(state_word(node), styles.of_node_state(state))
