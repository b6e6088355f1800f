"""Keys, symbols and the filter's syntax."""

from cluster_tui.model.about import Capability
from cluster_tui.model.filter import PREFIXES
from cluster_tui.render.grid.legend import SYMBOLS, entry
from cluster_tui.render.grid.sheet import Zoom
from cluster_tui.render.grid.symbols import BESTEFFORT
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import fit, flow, span
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.ui.keyboard.keymap import Keymap
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

_KEY_WIDTH = 8
_COLUMN_WIDTH = 56
_NEEDED_BY = {
    **dict.fromkeys((Scope.PLAN, Scope.FORM, Scope.BOOKINGS), Capability.PLAN),
    **dict.fromkeys((Scope.SUBMIT, Scope.JOB_FORM, Scope.CHANGE, Scope.PRESETS), Capability.SUBMIT),
    **dict.fromkeys((Scope.MINE, Scope.LOG), Capability.FOLLOW),
}
_EXAMPLES = {
    "maya|tomas": "either word, in a user, account, group, job id, job name or node name",
    "free:a100 partition:gpu": "both must hold: nodes of that partition with a free A100",
    "!user:^demo$": "all but this user",
    "saved:NAME": "the terms of a filter that the settings name",
}


class HelpView(View):
    scope = Scope.PAGE

    def __init__(
        self, keymap: Keymap, about: Scope, capabilities: frozenset[Capability], *, read_only: bool
    ) -> None:
        """Puts first the keys of `about`, which is the view from which help was opened."""
        super().__init__()
        hidden = [scope for scope, needed in _NEEDED_BY.items() if needed not in capabilities]
        if read_only:
            hidden += (Scope.SUBMIT, Scope.JOB_FORM, Scope.CHANGE, Scope.PRESETS, Scope.CONFIRM)
        self._keys = [
            key
            for key in keymap.keys
            if key.keys and key.needs <= capabilities and not (read_only and key.changes)
        ]
        first = (about, Scope.JOB) if about in (Scope.JOBS, Scope.MINE) else (about,)
        self._scopes = [*first, *(scope for scope in Scope if scope not in (*first, *hidden))]

    def draw(self) -> Sheet:
        width = self.scene.width
        page = Page(width)
        for scope in self._scopes:
            page.title(scope.value)
            keys = [
                span(f"{key.shown:<{_KEY_WIDTH - 1}} ", styles.BOLD) + span(key.help)
                for key in self._keys
                if key.scope is scope
            ]
            for line in flow((fit(key, _COLUMN_WIDTH) for key in keys), width):
                page.add(line[1:])
            if scope is Scope.NODES:
                self._add_symbols(page)
        page.title("Filter")
        page.text(
            "Terms are regular expressions, separated by spaces; all must hold. ! negates one. "
            "Lower case matches either case. To confine a term, start it with one of "
            + " ".join(f"{prefix}:" for prefix in PREFIXES)
        )
        for example, meaning in _EXAMPLES.items():
            page.add(span(example, styles.BOLD))
            page.fact("", meaning)
        return page

    def _add_symbols(self, page: Page) -> None:
        page.title("Symbols")
        has_besteffort = any(node.cores_besteffort for node in self.scene.selection.snapshot.nodes)
        for zoom in Zoom:
            symbols = (each for each in SYMBOLS[zoom] if has_besteffort or each != BESTEFFORT)
            label = zoom.value
            for line in flow(map(entry, symbols), page.width - _KEY_WIDTH):
                page.add(fit(span(label), _KEY_WIDTH) + line[1:])
                label = ""
        page.text(
            "Beside a node's name is its free memory. Overload is a load above 1.5 times the "
            "allocation. Blocked cores are idle but cannot be had: no memory is left, the node is "
            "closing, or the partition may use no more of it. > marks a match; on the map, "
            "' is a node that does not match and ◆ is the cursor.",
            styles.FAINT,
        )
