"""The keys that lead to the planner, and from its slots to a job or a booking."""

from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.ui.cluster.usage import UsageView
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.job_keys import JobKeys, Navigation
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.booking import BookingsView, BookView, CancelView


class PlanKeys:
    def __init__(self, dashboard: Navigation, window: Window, job_keys: JobKeys) -> None:
        self._dashboard, self._window, self._job_keys = dashboard, window, job_keys

    def do_show_plan(self) -> None:
        self._dashboard.switch(self._dashboard.plan_view)

    def do_plan_here(self) -> None:
        view = self._dashboard.view
        if subject := view.viewport.subject:
            fields = view.job_fields()
            needs = {key: fields[key] for key in ("gpus", "account", "qos") if key in fields}
            self._plan_on(subject.partition, subject.name, **needs)

    def do_plan_partition(self) -> None:
        view = self._dashboard.view
        subject = view.viewport.subject or Subject(SubjectKind.OTHER, "")
        if subject.kind is SubjectKind.PARTITION:
            self._plan_on(subject.name)
        elif isinstance(view, UsageView):
            self._plan_on(view.partition or "")
        else:
            self._plan_on(subject.partition)

    def _plan_on(self, section: str, node: str = "", **needs: str) -> None:
        dashboard, plan_view = self._dashboard, self._dashboard.plan_view
        plan_view.form.aim_at(dashboard.scene.partition_of(section), node, **needs)
        plan_view.request_changed()
        dashboard.descend(plan_view)

    async def take_slot(self) -> None:
        """Leads to the form if the user cannot reserve, as a booking would then only sleep."""
        dashboard, view = self._dashboard, self._dashboard.view
        planner = await dashboard.background_planner.planner_of(dashboard.feed)
        can_submit = any(key.action == "submit_slot" for key in dashboard.live_keys(Scope.PLAN))
        if dashboard.view is not view:
            return
        if can_submit and not planner.rules.can_reserve:
            self._job_keys.do_submit_slot()
        else:
            self.do_book_slot()

    def do_book_slot(self) -> None:
        dashboard = self._dashboard
        if name := dashboard.plan_view.slot_name():
            slot = Subject(SubjectKind.SLOT, name)
            dashboard.open_page(BookView(dashboard.background_planner, self._window, slot))

    def do_bookings(self) -> None:
        dashboard = self._dashboard
        dashboard.pages.clear()
        dashboard.open_page(BookingsView(dashboard.feeds))
        dashboard.feed.cluster.refresh()  # a job that was just submitted has no start time yet

    def cancel_booking(self, view: BookingsView, subject: Subject) -> None:
        feed, booking = view.bookings[subject]
        planner, monitor = self._dashboard.background_planner, self._job_keys.monitors[feed]
        self._dashboard.open_page(CancelView(planner, self._window, monitor, booking))
