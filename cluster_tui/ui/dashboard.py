"""The dashboard's state, and what its keys do to it. It knows nothing of Textual."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from cluster_tui.model.filter import BARE_FIELDS, FilterField, exact_filter
from cluster_tui.model.selection import Selection
from cluster_tui.model.text import clean
from cluster_tui.render.cluster.overview import ClusterRow
from cluster_tui.render.layout.sheet import Spot, Subject, SubjectKind
from cluster_tui.ui.chrome import TALL, age_words
from cluster_tui.ui.cluster.limits import LimitsView
from cluster_tui.ui.cluster.nodes import NodesView
from cluster_tui.ui.cluster.overview import OverviewView
from cluster_tui.ui.cluster.pages import NodePage, NoticesView
from cluster_tui.ui.cluster.usage import UsageView
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.filters.selections import Selections
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.help import HelpView
from cluster_tui.ui.job_keys import JobKeys
from cluster_tui.ui.jobs.queue import JobsView
from cluster_tui.ui.keyboard.keymap import DashboardOptions
from cluster_tui.ui.keyboard.table import JOB_ACTIONS, UNFILTERED, Key, Scope
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.plan.booking import BookingsView
from cluster_tui.ui.plan.view import PlanView
from cluster_tui.ui.plan_keys import PlanKeys
from cluster_tui.ui.shell_keys import ShellKeys
from cluster_tui.ui.views.base import Scene, View
from cluster_tui.ui.views.confirm import ConfirmView, Stage

_CLOCK_STEP = 5  # seconds between two updates of the times on a page
_TABS = (
    Scope.CLUSTERS,
    Scope.NODES,
    Scope.JOBS,
    Scope.USAGE,
    Scope.PLAN,
    Scope.SUBMIT,
    Scope.MINE,
    Scope.LIMITS,
)


class _ReturnPoint(NamedTuple):
    """Holds what esc restores after a drill-down."""

    tab: View
    filter_text: str
    usage: UsageView


@dataclass(eq=False)
class _ClusterViews:
    """Holds the views of one cluster, which keep their own cursors, zoom and order."""

    feed: Feed
    nodes: NodesView
    jobs: JobsView
    usage: UsageView = field(default_factory=UsageView)


class Dashboard:
    """Knows which cluster, tab and pages are shown, and handles the keys that move between them.

    A tab is a view that the tab bar names. Pages are views that are stacked over the tab.
    """

    def __init__(
        self,
        feeds: Sequence[Feed],
        filter_state: FilterState,
        options: DashboardOptions,
    ) -> None:
        self.feeds = feeds
        self.cluster_filter = filter_state
        self.own_filter = FilterState(
            saved=filter_state.saved, bare_fields=(*BARE_FIELDS, FilterField.STATE)
        )
        """My jobs has a separate filter, since a search for nodes would empty its list."""
        self.options, self.keymap = options, options.keymap
        short_headers, columns = options.short_headers, options.preferences.job_columns
        self._clusters = [
            _ClusterViews(feed, NodesView(short_headers=short_headers), JobsView(feed, columns))
            for feed in feeds
        ]
        self._current = self._clusters[0]
        self._selections = Selections(self.cluster_filter)
        self._unfiltered = Selections(FilterState())
        self._overview = OverviewView(self._cluster_rows)
        self.window: Window
        self.background_planner: BackgroundPlanner
        self.plan_view: PlanView
        self._limits_view: LimitsView
        self.job_keys: JobKeys
        self.shell_keys: ShellKeys
        self.plan_keys: PlanKeys
        self.tab: View = self._overview if len(feeds) > 1 else self._current.nodes
        self.pages: list[View] = []
        self._opened: View | None = None
        self._return_points: list[_ReturnPoint] = []
        self.scene = Scene(self._selections.of(self.feed), self.feed.cluster.now(), width=80)

    def attach(self, window: Window) -> None:
        """Creates the parts that need the screen, which is made after the dashboard."""
        self.window = window
        for views in self._clusters:
            views.jobs.attach(window)
        self.background_planner = BackgroundPlanner(window, self.feeds)
        self.plan_view = PlanView(self.background_planner)
        self._limits_view = LimitsView(window, self.background_planner)
        self.job_keys = JobKeys(self, window)
        self.shell_keys = ShellKeys(self, window, self.job_keys)
        self.plan_keys = PlanKeys(self, window, self.job_keys)

    @property
    def key_handlers(self) -> tuple[object, ...]:
        """Returns the objects that have a method `do_ACTION` for a key, the first to ask first."""
        return self, self.job_keys, self.shell_keys, self.plan_keys, self.view

    @property
    def read_only(self) -> bool:
        return self.feed.cluster.settings.read_only

    @property
    def feed(self) -> Feed:
        return self._current.feed

    @property
    def view(self) -> View:
        """Returns the view in front."""
        return self.pages[-1] if self.pages else self.tab

    @property
    def filter_state(self) -> FilterState:
        """Returns the filter of the tab in front."""
        return self.own_filter if self.tab.scope is Scope.MINE else self.cluster_filter

    @property
    def filter_text(self) -> str:
        return self.filter_state.text

    def bound_keys(self, scope: Scope) -> Sequence[Key]:
        """Returns a scope's keys, including those that only say why the cluster cannot do it."""
        return self.keymap.active(scope, read_only=self.read_only)

    def live_keys(self, scope: Scope | None = None) -> list[Key]:
        """Returns the keys that work on this cluster, by default in the view in front."""
        capabilities = self.feed.cluster.capabilities
        return [
            key for key in self.bound_keys(scope or self.view.scope) if key.needs <= capabilities
        ]

    def tab_keys(self) -> dict[Scope, Key]:
        """Returns the key of each tab that this cluster can serve."""
        keys = {scope: self.keymap.key_for(f"show_{scope.name.lower()}") for scope in _TABS}
        if len(self.feeds) == 1:
            del keys[Scope.CLUSTERS]
        capabilities = self.feed.cluster.capabilities
        return {
            scope: key
            for scope, key in keys.items()
            if key.needs <= capabilities and not (key.changes and self.read_only)
        }

    def settle(self) -> None:
        """Lets the view in front subscribe, start its work and draw. The views behind it wait."""
        view, before = self.view, self._opened
        if view is not before:
            self._opened = view
            view.opened()  # first, so that a query which both views show stays subscribed
            if before:
                before.closed()
        view.user = self.feed.cluster.user
        view.start_work(self.feed)
        view.show(self.scene)
        needs_groups = self.filter_state.filter(view.user).needs_memberships
        for feed in self.feeds:
            feed.want_groups(needs_groups)

    @property
    def is_changing(self) -> bool:
        """Says whether a change to the cluster is under way."""
        return any(
            page.stage is Stage.WORKING for page in self.pages if isinstance(page, ConfirmView)
        )

    def work_done(self) -> None:
        """Outdates the views that show background work: a plan, a draft, a log or a change."""
        for view in (self.plan_view, *self.pages):
            view.outdate()
        if self.tab.scope in (Scope.SUBMIT, Scope.MINE):
            self.tab.outdate()

    def update(self) -> None:
        """Renews the scene after a poll of any cluster, or after a change of the filter."""
        selection = self._selections.of(self.feed)
        if selection is not self.scene.selection:
            self.scene = self.scene._replace(selection=selection, now=self.feed.cluster.now())
        if self.view is self._overview or isinstance(self.view, BookingsView):
            self.view.outdate()  # these views show all clusters

    def tick(self) -> bool:
        """Advances the clock of a view that shows times, and says whether it needs a repaint."""
        now = self.feed.cluster.now()
        if self.view is self._overview:
            self._overview.outdate()
        elif self.pages and now - self.scene.now >= _CLOCK_STEP:
            self.scene = self.scene._replace(now=now)
        else:
            return False
        return True

    def counted(self) -> Selection:
        """Returns what the totals count. In My jobs the cluster's filter is out of sight."""
        if self.tab.scope is Scope.MINE:
            return self._unfiltered.of(self.feed)
        return self.scene.selection

    def _cluster_rows(self) -> list[ClusterRow]:
        return [
            ClusterRow(
                self._selections.of(feed), feed.cluster.title, age_words(feed, terse=True), position
            )
            for position, feed in enumerate(self.feeds)
        ]

    def resize(self, width: int, height: int) -> None:
        self.scene = self.scene._replace(width=width, tall=height >= TALL)

    def set_filter(self, text: str) -> None:
        if text == self.filter_text:
            return
        self.filter_state.type(text)
        if self.filter_state is self.cluster_filter:
            self.update()
        else:
            self.tab.redraw()
            self.tab.filter_changed()

    def footer_keys(self) -> list[Key]:
        """Returns the keys that are worth a hint in the footer at this moment."""
        return [
            key
            for key in self.live_keys()
            if key.footer and self.view.offers(key.action) and self._offers(key.action)
        ]

    def _offers(self, action: str) -> bool:
        if action == "back":
            return self._can_go_back()
        if action == "open":  # in Plan it takes the slot
            return not (self.read_only and self.view is self.plan_view)
        if action == "next_cluster":
            return len(self.feeds) > 1
        if action == "mine":
            return self.tab.scope is not Scope.MINE
        return True

    def _can_go_back(self) -> bool:
        applied = self.filter_state.filter(self.view.user)
        is_filtered = self.filter_text or applied.terms or applied.partitions
        is_narrowed = is_filtered or self.view.marks or self.tab.has_a_choice
        return bool(self.pages or self._return_points or is_narrowed)

    def follow_overview(self) -> None:
        """Makes the cluster under the overview's cursor the current one, on which keys act."""
        if self.view is self._overview and (cursor := self._overview.viewport.cursor):
            self._current = self._clusters[cursor.row]
            self.update()

    def prepare_for(self, key: Key) -> None:
        """Brings the view up to date before a key acts. Raises if the cluster cannot serve it."""
        self.follow_overview()
        self.settle()
        for capability in key.needs:
            self.feed.cluster.require(capability)
        if key.action in JOB_ACTIONS:  # the list may have a new order when the user comes back
            self.view.viewport.hold()

    def do_show_nodes(self) -> None:
        self.switch(self._current.nodes)

    def do_show_jobs(self) -> None:
        self.switch(self._current.jobs)

    def do_show_usage(self) -> None:
        self.switch(self._current.usage)

    def do_show_limits(self) -> None:
        self.switch(self._limits_view)

    def do_free_gpus(self) -> None:
        from cluster_tui.ui.cluster.gpus import GpuView

        if self.tab.scope is Scope.GPUS:
            self.do_back()
        else:
            self.descend(GpuView(self.window, self.background_planner))

    def do_show_clusters(self) -> None:
        self.update()
        self._overview.outdate()
        self.switch(self._overview)
        self._overview.viewport.put(Spot(self._clusters.index(self._current)))

    def do_next_cluster(self, step: int = 1) -> None:
        self._go_to_cluster((self._clusters.index(self._current) + step) % len(self._clusters))

    def do_previous_cluster(self) -> None:
        self.do_next_cluster(-1)

    def _go_to_cluster(self, position: int) -> None:
        """Switches to the same tab of another cluster, or to Nodes if it lacks that tab."""
        views = self._current = self._clusters[position]
        scope = self.tab.scope if self.tab.scope in self.tab_keys() else Scope.NODES
        if scope in (Scope.PLAN, Scope.SUBMIT, Scope.LIMITS):  # these serve all clusters
            tab = self.tab
        elif scope is Scope.MINE:
            tab = self.job_keys.mine_view()
        elif scope is Scope.JOBS:
            tab = views.jobs
        elif scope is Scope.USAGE:
            tab = views.usage
        else:
            tab = views.nodes
        self.update()
        self.switch(tab)

    def do_back(self) -> None:
        """Undoes one thing: a page, the marks, a drill-down, or a part of the filter."""
        if self.pages:
            self.pages.pop()
        elif self.tab.marks:
            self.tab.marks.clear()
        elif self.tab.has_a_choice and not self._return_points:
            self.tab.drop_choice()
        elif self._return_points:
            self.tab, text, self._current.usage = self._return_points.pop()
            self.cluster_filter.type(text)
            self.update()
        elif self.filter_text:
            self.set_filter("")
        elif self.filter_state.mine:
            self.do_mine()
        elif self.filter_state.base.terms or self.filter_state.base.partitions:
            self.filter_state.drop_search()
            self.update()

    def do_mine(self) -> None:
        if self.tab.scope is not Scope.MINE:
            self.cluster_filter.mine = not self.cluster_filter.mine
            self.update()

    def do_help(self) -> None:
        about = Scope.LOG if self.view.scope is Scope.LOG else self.tab.scope
        self._toggle(
            HelpView(self.keymap, about, self.feed.cluster.capabilities, read_only=self.read_only)
        )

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
        """Opens the page, or closes the page in front if it is of the same kind."""
        if self.pages and type(self.pages[-1]) is type(page):
            self.pages.pop()
        else:
            self.open_page(page)

    def open_page(self, page: View) -> None:
        self.pages.append(page)
        self.settle()

    def switch(self, tab: View) -> None:
        """Goes to a tab, closes all pages, and forgets the way back."""
        self.tab, self.pages, self._return_points = tab, [], []
        self.work_done()
        self.settle()

    def descend(self, tab: View) -> None:
        """Goes to another tab, from which esc leads back."""
        self._return_points.append(
            _ReturnPoint(self.tab, self.cluster_filter.text, self._current.usage)
        )
        self.tab, self.pages = tab, []
        self.work_done()
        self.settle()

    def open(self, subject: Subject) -> None:
        """Goes to what the cursor was on."""
        if subject.kind is SubjectKind.NODE:
            self.open_page(NodePage(subject.name))
        elif subject.kind is SubjectKind.JOB:
            self.open_page(self.job_keys.job_page(subject.name))
        elif subject.kind is SubjectKind.SLOT:
            self.window.start(self.plan_keys.take_slot())
        elif isinstance(self.view, BookingsView):
            self.plan_keys.cancel_booking(self.view, subject)
        elif subject.kind is SubjectKind.CLUSTER:
            self._go_to_cluster(int(subject.name))
        elif subject.kind is SubjectKind.PARTITION:
            usage = UsageView(subject.name)
            self.descend(usage)
            self._current.usage = usage
        elif subject.kind in (SubjectKind.USER, SubjectKind.ACCOUNT) and subject.name:
            self._show_jobs_of(subject)

    def _show_jobs_of(self, owner: Subject) -> None:
        """Goes to the Jobs tab, and adds terms for a user or an account to the filter."""
        terms = [*self.filter_text.split(), exact_filter(owner.kind.name.lower(), owner.name)]
        if owner.partition:
            terms.append(exact_filter("partition", owner.partition))
        self.descend(self._current.jobs)
        self.set_filter(" ".join(dict.fromkeys(terms)))
