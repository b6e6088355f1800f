"""What the keys that are about jobs do. Their views load slowly, so each only when it is needed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from cluster_tui.model.report import Ref, Verb
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.follower import Follower
from cluster_tui.ui.plan.planning import Planning
from cluster_tui.ui.plan.view import PlanView
from cluster_tui.ui.views.base import Scene, View
from cluster_tui.ui.views.window import Window

if TYPE_CHECKING:
    from cluster_tui.ui.jobs.mine import MineView
    from cluster_tui.ui.submit.view import SubmitView


class Navigation(Protocol):
    """What these keys need of the dashboard: where the user is, and ways to go elsewhere."""

    feeds: Sequence[Feed]
    pages: list[View]
    planning: Planning
    plan_view: PlanView
    scene: Scene

    @property
    def feed(self) -> Feed: ...

    @property
    def view(self) -> View: ...

    def switch(self, tab: View) -> None: ...

    def descend(self, tab: View) -> None: ...

    def do_back(self) -> None: ...


class JobKeys:
    def __init__(self, dashboard: Navigation, window: Window) -> None:
        self._dashboard = dashboard
        self._window = window
        several = len(dashboard.feeds) > 1
        self.followers = {feed: Follower(feed, window, prefix=several) for feed in dashboard.feeds}
        self._submit: SubmitView | None = None
        self._mine: dict[Follower, MineView] = {}

    @property
    def _follower(self) -> Follower:
        return self.followers[self._dashboard.feed]

    def watch(self) -> None:
        for follower in self.followers.values():
            follower.see()

    def close(self) -> None:
        if self._submit:
            self._submit.save_draft()

    def submit_view(self) -> "SubmitView":
        from cluster_tui.ui.submit.view import SubmitView

        dashboard = self._dashboard
        if self._submit is None:
            self._submit = SubmitView(self._window, dashboard.planning, lambda: self._follower)
        return self._submit

    def mine_view(self) -> "MineView":
        from cluster_tui.ui.jobs.mine import MineView

        if (follower := self._follower) not in self._mine:
            self._mine[follower] = MineView(self._window, follower)
        self._mine[follower].ask_accounts()
        return self._mine[follower]

    def do_show_submit(self) -> None:
        self._dashboard.switch(self.submit_view())

    def do_show_mine(self) -> None:
        view = self.mine_view()
        view.wanted = self._dashboard.view.job_id() if self._dashboard.pages else ""
        self._dashboard.switch(view)

    def do_submit_here(self) -> None:
        scene, subject = self._dashboard.scene, self._dashboard.view.viewport.subject
        if subject:
            real = subject.partition in scene.selection.snapshot.partition_by_name
            self._open_form().form.place(
                {"partition": subject.partition * real, "hosts": subject.name}
            )
            self._window.edit_form()

    def do_submit_slot(self) -> None:
        plan_view = self._dashboard.plan_view
        if name := plan_view.slot_name():
            self._window.start(self._open_form().take_slot(name, plan_view.form.texts))
            self._window.edit_form()

    def _open_form(self) -> "SubmitView":
        self._dashboard.descend(view := self.submit_view())
        view.form.go_to("command")
        return view

    def do_review(self) -> None:
        from cluster_tui.ui.submit.questions import ReviewView

        if (view := self.submit_view()).may_be_reviewed():
            self._dashboard.pages.append(ReviewView(self._window, self._follower, view))

    def do_presets(self) -> None:
        from cluster_tui.ui.submit.presets import PresetsView

        self._dashboard.pages.append(
            PresetsView(self._window, self.submit_view(), self._dashboard.do_back)
        )

    def do_cancel(self, verb: Verb = Verb.CANCEL) -> None:
        from cluster_tui.ui.submit.questions import ActionView

        if refs := self._chosen():
            done = self._dashboard.view.marks.clear
            self._dashboard.pages.append(ActionView(self._window, self._follower, verb, refs, done))

    def do_hold(self) -> None:
        self.do_cancel(Verb.HOLD)

    def do_release(self) -> None:
        self.do_cancel(Verb.RELEASE)

    def do_resubmit(self) -> None:
        from cluster_tui.ui.submit.questions import RerunView

        if refs := self._chosen():
            done = self._dashboard.view.marks.clear
            self._dashboard.pages.append(RerunView(self._window, self._follower, refs, done))

    def do_edit_again(self) -> None:
        if refs := self._chosen():
            self._window.start(self.submit_view().take_job(refs, self._open_form))

    def do_log(self) -> None:
        from cluster_tui.ui.jobs.log import LogView

        if ref := self._dashboard.view.job_in_hand():
            dashboard = self._dashboard
            log = LogView(self._window, self._follower, ref, lambda view: view in dashboard.pages)
            dashboard.pages.append(log)

    def do_copy_id(self) -> None:
        view = self._dashboard.view
        if ids := " ".join(view.marks_in_sight()) or view.job_id():
            self._window.copy(ids)

    def _chosen(self) -> list[Ref]:
        return self._dashboard.view.chosen_jobs()
