"""The keys that act on jobs. Their views are slow to import, so each is imported on first use."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol

from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job import Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.ui.cluster.usage import UsageView
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.jobs.page import JobPage
from cluster_tui.ui.keyboard.table import Key, Scope
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.plan.view import PlanView
from cluster_tui.ui.views.base import Scene, View

if TYPE_CHECKING:
    from cluster_tui.ui.jobs.mine import MineView
    from cluster_tui.ui.submit.view import SubmitView


class Navigation(Protocol):
    """Gives these keys what they need of the dashboard: where the user is, and ways to move."""

    feeds: Sequence[Feed]
    pages: list[View]
    tab: View
    background_planner: BackgroundPlanner
    plan_view: PlanView
    scene: Scene
    own_filter: FilterState

    @property
    def feed(self) -> Feed: ...

    @property
    def view(self) -> View: ...

    @property
    def filter_text(self) -> str: ...

    def live_keys(self, scope: Scope | None = None) -> list[Key]: ...

    def switch(self, tab: View) -> None: ...

    def descend(self, tab: View) -> None: ...

    def open_page(self, page: View) -> None: ...

    def do_back(self) -> None: ...


class JobKeys:
    """Handles the keys for submitting and changing jobs, and owns the Submit and My jobs views."""

    def __init__(self, dashboard: Navigation, window: Window) -> None:
        self._dashboard = dashboard
        self._window = window
        several = len(dashboard.feeds) > 1
        self.monitors = {feed: JobMonitor(feed, window, prefix=several) for feed in dashboard.feeds}
        self._submit: SubmitView | None = None
        self._mine: dict[JobMonitor, MineView] = {}

    @property
    def _monitor(self) -> JobMonitor:
        return self.monitors[self._dashboard.feed]

    def announce_changes(self) -> None:
        for monitor in self.monitors.values():
            monitor.announce_changes()

    def close(self) -> None:
        if self._submit:
            self._submit.save_draft()

    def submit_view(self) -> "SubmitView":
        from cluster_tui.ui.submit.view import SubmitView

        dashboard = self._dashboard
        if self._submit is None:
            self._submit = SubmitView(
                self._window, dashboard.background_planner, lambda: self._monitor
            )
        return self._submit

    def mine_view(self) -> "MineView":
        from cluster_tui.ui.jobs.live import LiveJobs
        from cluster_tui.ui.jobs.mine import MineView
        from cluster_tui.ui.jobs.own_jobs import OwnJobs

        if (monitor := self._monitor) not in self._mine:
            own_jobs, live = (
                OwnJobs(self._window, monitor),
                LiveJobs(monitor.feed, self._window.work_done),
            )
            self._mine[monitor] = MineView(own_jobs, self._dashboard.own_filter, live)
        self._mine[monitor].own_jobs.is_newly_opened = True
        return self._mine[monitor]

    def job_page(self, job_id: str) -> JobPage:
        """Returns a job's page. If opened from My jobs, it shows the job as that view knows it."""
        dashboard = self._dashboard
        view = dashboard.view
        is_from_mine = view.scope is Scope.MINE or (
            isinstance(view, JobPage) and view.is_of_an_array
        )
        own_jobs = self._mine[self._monitor].own_jobs if is_from_mine else None
        keys = {"change_key": self._key("edit_again"), "advice_key": self._key("take_advice")}
        return JobPage(job_id, self._monitor, self._window, own_jobs, **keys)

    def _key(self, action: str) -> str:
        keys = self._dashboard.live_keys(Scope.PAGE)
        return next((key.shown for key in keys if key.action == action), "")

    def do_period(self) -> None:
        from cluster_tui.efficiency.period import Period
        from cluster_tui.ui.cluster.past_usage import PastUsageView

        dashboard, monitor, view = self._dashboard, self._monitor, self._dashboard.view
        cluster = monitor.feed.cluster

        def show_jobs(period: Period) -> None:
            mine = self.mine_view()
            mine.own_jobs.choose(period)
            mine.viewport.rewind()
            if view is not mine:
                dashboard.descend(mine)

        def show(text: str) -> None:
            now = int(cluster.now())
            if isinstance(view, UsageView):
                period = Period.typed(text, now, user="")
                dashboard.descend(PastUsageView(self._window, monitor, period, view, show_jobs))
            else:
                show_jobs(Period.typed(text, now, cluster.user))

        self._window.ask("Period (30d, DATE..DATE, user:NAME, all)", "", show)

    def do_take_advice(self) -> None:
        if refs := self._chosen():
            self._window.start(self._take_advice(refs))

    async def _take_advice(self, refs: Sequence[Ref]) -> None:
        monitor = self._monitor
        statuses = await monitor.statuses()
        from cluster_tui.services.use.advising import advice_for

        tasks = await statuses.look(refs, thorough=True)
        advice = await advice_for(statuses.session, tasks, await monitor.past_runs())
        if not advice.words:
            evidence = advice.evidence or "no run has completed"
            raise RefusedError(f"there is no other size to advise ({evidence})")
        await self.submit_view().take_job(refs, self._open_form, advice.texts)
        self._window.show_message(f"The form asks for {advice.words}. Evidence: {advice.evidence}.")

    def do_show_submit(self) -> None:
        self._dashboard.switch(self.submit_view())

    def do_show_mine(self) -> None:
        view = self.mine_view()
        view.wanted = self._dashboard.view.job_id() if self._dashboard.pages else ""
        if view.wanted:  # an old filter could hide that job
            self._dashboard.own_filter.type("")
        self._dashboard.switch(view)

    def do_submit_here(self) -> None:
        if subject := self._dashboard.view.viewport.subject:
            partition = self._dashboard.scene.partition_of(subject.partition)
            place = {"partition": partition, "hosts": subject.name}
            fields = self._dashboard.view.job_fields() or place
            self._open_form().form.place(fields)
            self._window.edit_form()

    def do_submit_slot(self) -> None:
        plan_view = self._dashboard.plan_view
        if name := plan_view.slot_name():
            self._window.start(self._open_form().take_slot(name, plan_view.form.texts))
            self._window.edit_form()

    def _open_form(self) -> "SubmitView":
        view = self.submit_view()
        self._dashboard.descend(view)
        view.form.go_to("command")
        return view

    def do_review(self) -> None:
        from cluster_tui.ui.submit.change import ChangeQuestion, ChangeView
        from cluster_tui.ui.submit.questions import ReviewView

        self._window.leave_form()
        if isinstance(form := self._dashboard.view, ChangeView):
            close = partial(self._close_change_form, form)
            self._dashboard.open_page(ChangeQuestion(self._window, form, close))
        elif (view := self.submit_view()).may_be_reviewed():
            self._dashboard.open_page(ReviewView(self._window, self._monitor, view))

    def _close_change_form(self, form: View) -> None:
        self._dashboard.pages.remove(form)
        self._dashboard.tab.marks.clear()

    def do_presets(self) -> None:
        from cluster_tui.ui.submit.presets import PresetsView

        self._dashboard.open_page(
            PresetsView(self._window, self.submit_view(), self._dashboard.do_back)
        )

    def do_cancel(self) -> None:
        self._confirm(Verb.CANCEL)

    def do_hold(self) -> None:
        self._confirm(Verb.HOLD)

    def do_release(self) -> None:
        self._confirm(Verb.RELEASE)

    def _confirm(self, verb: Verb) -> None:
        from cluster_tui.ui.submit.questions import ActionView

        if refs := self._chosen():
            done = self._dashboard.view.marks.clear
            self._dashboard.open_page(ActionView(self._window, self._monitor, verb, refs, done))

    def do_resubmit(self) -> None:
        from cluster_tui.ui.submit.questions import RerunView

        if refs := self._chosen():
            done = self._dashboard.view.marks.clear
            self._dashboard.open_page(
                RerunView(self._window, self._monitor, refs, done, self._key("take_advice"))
            )

    def do_edit_again(self) -> None:
        if refs := self._chosen():
            self._window.start(self._edit(refs))

    async def _edit(self, refs: Sequence[Ref]) -> None:
        """Changes the jobs that wait. If none does, the job goes into the form to be rerun."""
        from cluster_tui.services.jobs.changing import waiting_jobs
        from cluster_tui.ui.submit.change import ChangeView

        dashboard, monitor, before = self._dashboard, self._monitor, self._dashboard.view
        statuses = await monitor.statuses()
        statuses.session.share_planner(await dashboard.background_planner.planner_of(monitor.feed))
        jobs, _ = await waiting_jobs(statuses, refs)
        if not jobs:
            await self.submit_view().take_job(refs, self._open_form, {})
            return
        view = await ChangeView.of(self._window, monitor, jobs)
        if dashboard.view is before:  # the user may have gone elsewhere meanwhile
            dashboard.open_page(view)
            self._window.edit_form()

    def do_log(self) -> None:
        from cluster_tui.ui.jobs.log import LogView

        if ref := self._dashboard.view.job_ref():
            dashboard = self._dashboard
            log = LogView(self._window, self._monitor, ref, lambda view: view in dashboard.pages)
            dashboard.open_page(log)

    def do_copy_id(self) -> None:
        view = self._dashboard.view
        if ids := " ".join(view.visible_marks()) or view.job_id():
            self._window.copy(ids)

    def _chosen(self) -> list[Ref]:
        return self._dashboard.view.chosen_jobs()
