"""The dashboard's state, and what its keys do to it. It knows nothing of Textual."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cluster_tui.model.filter import exact_filter
from cluster_tui.model.selection import Selection
from cluster_tui.model.text import clean
from cluster_tui.render.cluster.overview import ClusterRow
from cluster_tui.render.layout.sheet import Spot, Subject, SubjectKind
from cluster_tui.ui.chrome import age_words
from cluster_tui.ui.cluster.nodes import NodesView
from cluster_tui.ui.cluster.overview import OverviewView
from cluster_tui.ui.cluster.pages import DetailsView, NoticesView
from cluster_tui.ui.cluster.usage import UsageView
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.help import HelpView
from cluster_tui.ui.job_keys import JobKeys
from cluster_tui.ui.jobs.queue import JobsView
from cluster_tui.ui.keyboard.keymap import DashboardOptions
from cluster_tui.ui.keyboard.table import JOB_ACTIONS, UNFILTERED, Key, Scope
from cluster_tui.ui.plan.booking import BookingsView, BookView, CancelView
from cluster_tui.ui.plan.planning import Planning
from cluster_tui.ui.plan.view import PlanView
from cluster_tui.ui.views.base import Scene, View
from cluster_tui.ui.views.confirm import ConfirmView, Stage
from cluster_tui.ui.views.window import Window

_TICK = 5
_TALL = 36  # lines from which there is room for blank ones


class _Step(NamedTuple):
    """Where a drill-down came from."""

    tab: View
    filter_text: str
    usage: UsageView


@dataclass(eq=False)
class _Cluster:
    """Each keeps its own cursors, zoom and order."""

    feed: Feed
    nodes: NodesView
    jobs: JobsView
    usage: UsageView = field(default_factory=UsageView)


class Dashboard:
    def __init__(
        self,
        feeds: Sequence[Feed],
        filter_state: FilterState,
        filter_text: str,
        options: DashboardOptions,
    ) -> None:
        self.feeds = feeds
        self.filter_state = filter_state
        self.options, self.keymap = options, options.keymap
        short_headers, columns = options.short_headers, options.preferences.job_columns
        self._clusters = [
            _Cluster(feed, NodesView(short_headers=short_headers), JobsView(feed, columns))
            for feed in feeds
        ]
        self._here = self._clusters[0]
        self._selections: dict[Feed, Selection] = {}
        self._overview = OverviewView(self._cluster_rows)
        self.planning = Planning(feeds)
        self.plan_view = PlanView(self.planning)
        self.window: Window
        self.job_keys: JobKeys
        self.tab: View = self._overview if len(feeds) > 1 else self._here.nodes
        self.pages: list[View] = []
        self.filter_text = ""
        self._trail: list[_Step] = []
        self.scene = Scene(self._selection(self.feed), now=0, width=80)
        self.set_filter(filter_text)

    def attach(self, window: Window) -> None:
        self.window, self.job_keys = window, JobKeys(self, window)

    @property
    def read_only(self) -> bool:
        return self.feed.collector.source.settings.read_only

    def live_keys(self, scope: Scope | None = None) -> Sequence[Key]:
        return self.keymap.active(scope or self.view.scope, read_only=self.read_only)

    @property
    def feed(self) -> Feed:
        return self._here.feed

    @property
    def view(self) -> View:
        """The one in front. Those behind are drawn when their turn comes."""
        view = self.pages[-1] if self.pages else self.tab
        if view is self.plan_view:
            self.planning.ask(self.plan_view.form.typed_request(), self.feed)
        view.user = self.feed.collector.user
        view.show(self.scene)
        return view

    @property
    def is_changing(self) -> bool:
        """A change of the cluster is under way."""
        return any(
            page.stage is Stage.WORKING for page in self.pages if isinstance(page, ConfirmView)
        )

    def work_done(self) -> None:
        """In the background: a plan, a draft, a log, or a step of a change."""
        own = [self.tab] if self.tab.scope in (Scope.SUBMIT, Scope.MINE) else []
        for view in (self.plan_view, *own, *self.pages):
            view.outdate()

    def update(self) -> None:
        """After a poll of any cluster, or a change of the query."""
        selection = self._selection(self.feed)
        if selection is not self.scene.selection:
            self.scene = self.scene._replace(selection=selection, now=self.feed.collector.now())
        if self.view is self._overview or isinstance(self.view, BookingsView):
            self.view.redraw()  # they are about all clusters

    def tick(self) -> bool:
        """Whether the view in front tells the time, and so has changed."""
        now = self.feed.collector.now()
        if self.view is self._overview:
            self._overview.redraw()
        elif self.pages and now - self.scene.now >= _TICK:
            self.scene = self.scene._replace(now=now)
        else:
            return False
        return True

    def _selection(self, feed: Feed) -> Selection:
        user, known = feed.collector.user, self._selections.get(feed)
        if (
            not known
            or known.snapshot is not feed.index.snapshot
            or known.filter != self.filter_state.filter(user)
        ):
            known = self._selections[feed] = self.filter_state.apply(feed.index, user)
        return known

    def _cluster_rows(self) -> list[ClusterRow]:
        return [
            ClusterRow(
                self._selection(feed), feed.collector.title, age_words(feed, terse=True), position
            )
            for position, feed in enumerate(self.feeds)
        ]

    def resize(self, width: int, height: int) -> None:
        self.scene = self.scene._replace(width=width, tall=height >= _TALL)

    def set_filter(self, text: str) -> None:
        if text != self.filter_text:
            self.filter_text = text
            if selection := self.filter_state.retype(
                self.feed.index, self.feed.collector.user, text
            ):
                self._selections[self.feed] = selection
                self.scene = self.scene._replace(selection=selection)

    def footer_keys(self) -> list[Key]:
        view, query = self.view, self.scene.selection.filter
        narrowed = self.filter_text or query.terms or query.partitions
        return [
            key
            for key in self.live_keys()
            if key.footer and view.offers(key.action)
            if key.action != "back" or self.pages or self._trail or narrowed or view.narrowed
            if not (self.read_only and view is self.plan_view and key.action == "open")
            if key.action != "next_cluster" or len(self.feeds) > 1
        ]

    def follow_overview(self) -> None:
        """There, keys that are about one cluster mean the one under the cursor."""
        if self.view is self._overview and (cursor := self._overview.viewport.cursor):
            self._here = self._clusters[cursor.row]
            self.update()

    def act(self, action: str) -> None:
        methods = (getattr(each, f"do_{action}", None) for each in (self, self.job_keys, self.view))
        method = next(filter(None, methods), None)
        self.follow_overview()
        if action in JOB_ACTIONS:  # the list may have a new order when the user comes back
            self.view.viewport.hold()
        if method and (subject := method()):
            self._open(subject)

    def do_show_nodes(self) -> None:
        self.switch(self._here.nodes)

    def do_show_jobs(self) -> None:
        self.switch(self._here.jobs)

    def do_show_usage(self) -> None:
        self.switch(self._here.usage)

    def do_show_plan(self) -> None:
        self.switch(self.plan_view)

    def do_plan_here(self) -> None:
        if subject := self.view.viewport.subject:
            self._plan_on(subject.partition, subject.name)

    def do_plan_partition(self) -> None:
        view = self.view
        subject = view.viewport.subject or Subject(SubjectKind.OTHER, "")
        chosen = view.partition if isinstance(view, UsageView) else subject.partition
        self._plan_on(subject.name if subject.kind is SubjectKind.PARTITION else chosen or "")

    def _plan_on(self, partition: str, node: str = "") -> None:
        real = partition in self.scene.selection.snapshot.partition_by_name  # not "any queue"
        self.plan_view.form.aim_at(partition * real, node)
        self.plan_view.request_changed()
        self.descend(self.plan_view)

    def do_bookings(self) -> None:
        self.pages = [BookingsView(self.feeds)]
        self.feed.poller.refresh()  # a job that was just submitted has had no start

    def do_show_clusters(self) -> None:
        self.switch(self._overview)
        self.update()
        self._overview.viewport.put(Spot(self._clusters.index(self._here)))

    def do_next_cluster(self, step: int = 1) -> None:
        self._go_to((self._clusters.index(self._here) + step) % len(self._clusters))

    def do_previous_cluster(self) -> None:
        self.do_next_cluster(-1)

    def _go_to(self, position: int) -> None:
        """To the same view of another cluster."""
        here = self._here = self._clusters[position]
        tabs: dict[Scope, View] = {
            Scope.JOBS: here.jobs,
            Scope.USAGE: here.usage,
            Scope.PLAN: self.plan_view,
        }
        if self.tab.scope is Scope.MINE:
            tabs[Scope.MINE] = self.job_keys.mine_view()
        elif not self.read_only:
            tabs[Scope.SUBMIT] = self.tab
        self.switch(tabs.get(self.tab.scope, here.nodes))
        self.update()

    def do_back(self) -> None:
        if self.pages:
            self.pages.pop()
        elif self.tab.narrowed:
            self.tab.widen()
        elif self._trail:
            self.tab, text, self._here.usage = self._trail.pop()
            self.set_filter(text)
        elif self.filter_text:
            self.set_filter("")
        elif self.filter_state.mine:
            self.do_mine()
        elif self.filter_state.base.terms or self.filter_state.base.partitions:
            self.filter_state.drop_search()
            self.update()

    def do_mine(self) -> None:
        self.filter_state.mine = not self.filter_state.mine
        self.update()

    def do_help(self) -> None:
        about = Scope.LOG if self.view.scope is Scope.LOG else self.tab.scope
        self._toggle(HelpView(self.keymap, about, read_only=self.read_only))

    def do_saved_filters(self) -> None:
        from cluster_tui.ui.filters.saved import FiltersView

        self._toggle(FiltersView(self.options, self.filter_text, self._apply_filter))

    def _apply_filter(self, text: str) -> None:
        if self.tab.scope in UNFILTERED:
            self.do_show_nodes()
        self.pages.clear()
        self.set_filter(clean(text))

    def do_notices(self) -> None:
        self._toggle(NoticesView(self.feed))

    def _toggle(self, page: View) -> None:
        if self.pages and type(self.pages[-1]) is type(page):
            self.pages.pop()
        else:
            self.pages.append(page)

    def switch(self, tab: View) -> None:
        self.tab, self.pages, self._trail = tab, [], []
        self.work_done()

    def descend(self, tab: View) -> None:
        """To another tab, from which esc leads back."""
        self._trail.append(_Step(self.tab, self.filter_text, self._here.usage))
        self.tab, self.pages = tab, []
        self.work_done()

    def _open(self, subject: Subject) -> None:
        if subject.kind in (SubjectKind.NODE, SubjectKind.JOB):
            self.pages.append(DetailsView(subject, self.feed, self.window))
        elif subject.kind is SubjectKind.LOG:
            self.job_keys.do_log()
        elif subject.kind is SubjectKind.SLOT:
            self.pages.append(BookView(self.planning, self.window, subject))
        elif isinstance(view := self.view, BookingsView):
            feed, booking = view.own[subject]
            follower = self.job_keys.followers[feed]
            self.pages.append(CancelView(self.planning, self.window, follower, booking))
        elif subject.kind is SubjectKind.CLUSTER:
            self._go_to(int(subject.name))
        elif subject.kind is SubjectKind.PARTITION:
            self.descend(usage := UsageView(subject.name))
            self._here.usage = usage
        elif subject.kind in (SubjectKind.USER, SubjectKind.ACCOUNT) and subject.name:
            terms = [
                *self.filter_text.split(),
                exact_filter(subject.kind.name.lower(), subject.name),
            ]
            if subject.partition:
                terms.append(exact_filter("partition", subject.partition))
            self.descend(self._here.jobs)
            self.set_filter(" ".join(dict.fromkeys(terms)))
