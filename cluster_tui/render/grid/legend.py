"""What the symbols mean."""

from collections.abc import Callable, Iterable

from cluster_tui.model.node import Node, NodeState
from cluster_tui.render.grid import map_cells, named_cells, owners, symbols
from cluster_tui.render.grid.sheet import GridOptions, Zoom
from cluster_tui.render.grid.symbols import Symbol
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span

_GPUS = Symbol("2*", styles.FREE, "free GPUs")
SYMBOLS = {
    Zoom.CORES: (
        *(symbols.FREE, symbols.ALLOCATED, symbols.LOADED, symbols.OVERLOADED),
        *(symbols.UNAVAILABLE, symbols.UNKNOWN, symbols.USE_UNKNOWN, symbols.BESTEFFORT),
        *(symbols.GPU_FREE, symbols.GPU_ALLOCATED, symbols.GPU_SHARED),
    ),
    Zoom.BARS: (
        *(named_cells.BAR_USED, named_cells.BAR_FREE, symbols.UNAVAILABLE),
        *(Symbol("12", styles.FREE, "free cores"), _GPUS),
    ),
    Zoom.MAP: (
        *(map_cells.MAP_IDLE, map_cells.MAP_PARTLY, map_cells.MAP_FULL),
        *map_cells.MAP_STATES.values(),
    ),
}
_ESTIMATE = Symbol(named_cells.ESTIMATE_MARK, styles.PLAIN, "shares estimated")


def _rare_symbols(nodes: Iterable[Node]) -> set[Symbol]:
    rare = set()
    for node in nodes:
        runs = symbols.busy_cores(node)
        if node.gpus or not node.use_known:
            runs += symbols.idle_cores(node, 0) + symbols.idle_gpus(node, 0)
        for symbol, count in runs:
            if count and symbol.char in _RARE_CHARS and not symbols.is_blank(node):
                rare.add(symbol)
    return rare


def _is_in(state: NodeState) -> Callable[[Node], bool]:
    return lambda node: node.state is state


# The legend lists these symbols only while they are in sight.
_RARE = (
    *(symbols.OVERLOADED, symbols.UNKNOWN, symbols.GPU_SHARED),
    *(symbols.USE_UNKNOWN, symbols.BESTEFFORT),
)
_RARE_CHARS = {symbol.char for symbol in _RARE}
_SHOWN_BY: dict[Symbol, Callable[[Node], bool]] = {
    **dict.fromkeys((symbols.ALLOCATED, symbols.LOADED), lambda node: node.load is not None),
    **{s: lambda node: bool(node.gpus) for s in (symbols.GPU_FREE, symbols.GPU_ALLOCATED, _GPUS)},
    **{symbol: _is_in(state) for state, symbol in map_cells.MAP_STATES.items()},
}


def legend(options: GridOptions, nodes: Iterable[Node], *, searching: bool) -> list[Line]:
    """Returns an entry for each symbol that these nodes may show."""
    in_sight = list(nodes)
    if options.owners:
        entries = [symbols.FREE, *_owners_in_sight(options.owners, in_sight)]
    else:
        absent = set(_RARE) - _rare_symbols(in_sight if options.zoom is Zoom.CORES else ())
        entries = [
            symbol
            for symbol in SYMBOLS[options.zoom]
            if symbol not in absent
            if symbol not in _SHOWN_BY or any(map(_SHOWN_BY[symbol], in_sight))
        ]
    if searching and options.zoom is Zoom.MAP:
        entries.insert(0, map_cells.MAP_NO_MATCH)
    return list(map(entry, entries))


def entry(symbol: Symbol) -> Line:
    return span(symbol.char, symbol.style) + span(f" {symbol.meaning}", styles.FAINT)


def _owners_in_sight(letters: owners.Owners, nodes: list[Node]) -> list[Symbol]:
    in_sight = {symbol.char for node in nodes for symbol, _ in letters.cores(node)}
    known = [*letters.symbols.values(), owners.OTHERS, owners.UNLISTED]
    estimates = [_ESTIMATE] if any(map(letters.estimated, nodes)) else []
    return estimates + [symbol for symbol in known if symbol.char in in_sight]
