"""The dashboard's state, and what its keys do to it. It knows nothing of Textual."""

from typing import NamedTuple

from cluster_tui.model.query import exact_filter
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.render.sheet import Kind, Subject
from cluster_tui.ui.keys import Key, active_keys
from cluster_tui.ui.narrowing import Narrowing
from cluster_tui.ui.views.base import Scene, View
from cluster_tui.ui.views.help import HelpView
from cluster_tui.ui.views.jobs import JobsView
from cluster_tui.ui.views.nodes import NodesView
from cluster_tui.ui.views.pages import DetailsView, NoticesView
from cluster_tui.ui.views.usage import UsageView

_TICK = 5
_TALL = 36  # lines from which there is room for blank ones


class _Step(NamedTuple):
    """Where a drill-down came from."""

    tab: View
    filter_text: str
    usage: UsageView


class Dashboard:
    def __init__(self, narrowing: Narrowing, filter_text: str, *, short_headers: bool) -> None:
        self.narrowing = narrowing
        self.user = ""
        self.nodes = NodesView(short_headers=short_headers)
        self.jobs = JobsView()
        self.usage = UsageView()
        self.tab: View = self.nodes
        self.pages: list[View] = []
        self.filter_text = ""
        self._trail: list[_Step] = []
        self._index = SearchIndex(Snapshot("", ""))
        self.scene = Scene(narrowing.apply(self._index), now=0, width=80)
        self.set_filter(filter_text)

    @property
    def view(self) -> View:
        """The one in front. Those behind are drawn when their turn comes."""
        view = self.pages[-1] if self.pages else self.tab
        view.show(self.scene)
        return view

    def update(self, index: SearchIndex, now: float) -> None:
        self._index = index
        self.scene = self.scene._replace(selection=self.narrowing.apply(index), now=now)

    def tick(self, now: float) -> bool:
        """Whether the view in front tells the time, and so has changed."""
        if ticking := bool(self.pages) and now - self.scene.now >= _TICK:
            self.scene = self.scene._replace(now=now)
        return ticking

    def resize(self, width: int, height: int) -> None:
        self.scene = self.scene._replace(width=width, tall=height >= _TALL)

    def set_filter(self, text: str) -> None:
        if text != self.filter_text:
            self.filter_text = text
            if selection := self.narrowing.retype(self._index, text):
                self.scene = self.scene._replace(selection=selection)

    def footer_keys(self) -> list[Key]:
        view, query = self.view, self.scene.selection.query
        narrowed = self.filter_text or query.terms or query.partitions
        return [
            key
            for key in active_keys(view.scope)
            if key.footer and view.offers(key.action)
            if key.action != "back" or self.pages or self._trail or narrowed
        ]

    def act(self, action: str) -> None:
        method = getattr(self, f"do_{action}", None) or getattr(self.view, f"do_{action}")
        if subject := method():
            self._open(subject)

    def do_show_nodes(self) -> None:
        self._switch(self.nodes)

    def do_show_jobs(self) -> None:
        self._switch(self.jobs)

    def do_show_usage(self) -> None:
        self._switch(self.usage)

    def do_back(self) -> None:
        if self.pages:
            self.pages.pop()
        elif self._trail:
            self.tab, text, self.usage = self._trail.pop()
            self.set_filter(text)
        elif self.filter_text:
            self.set_filter("")
        elif self.narrowing.mine is not None:
            self.do_mine()
        elif self.narrowing.base.terms or self.narrowing.base.partitions:
            self.narrowing.drop_search()
            self.update(self._index, self.scene.now)

    def do_mine(self) -> None:
        self.narrowing.mine = self.user if self.narrowing.mine is None else None
        self.update(self._index, self.scene.now)

    def do_help(self) -> None:
        self._toggle(HelpView(self.tab.scope))

    def do_notices(self) -> None:
        self._toggle(NoticesView())

    def _toggle(self, page: View) -> None:
        if self.pages and type(self.pages[-1]) is type(page):
            self.pages.pop()
        else:
            self.pages.append(page)

    def _switch(self, tab: View) -> None:
        self.tab, self.pages, self._trail = tab, [], []

    def _open(self, subject: Subject) -> None:
        here = _Step(self.tab, self.filter_text, self.usage)
        if subject.kind in (Kind.NODE, Kind.JOB):
            self.pages.append(DetailsView(subject))
        elif subject.kind is Kind.PARTITION:
            self._trail.append(here)
            self.tab = self.usage = UsageView(subject.name)
        elif subject.kind in (Kind.USER, Kind.ACCOUNT) and subject.name:
            terms = [
                *self.filter_text.split(),
                exact_filter(subject.kind.name.lower(), subject.name),
            ]
            if subject.partition:
                terms.append(exact_filter("partition", subject.partition))
            self._trail.append(here)
            self.set_filter(" ".join(dict.fromkeys(terms)))
            self.tab = self.jobs
