"""The key for a shell: on a node, a slot, the form or a running job."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from cluster_tui.model.errors import InputError
from cluster_tui.model.job_ids import Ref
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.ui.cluster.pages import NodePage
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.job_keys import JobKeys, Navigation

if TYPE_CHECKING:
    from cluster_tui.ui.submit.shell import Fields


class ShellKeys:
    def __init__(self, dashboard: Navigation, window: Window, job_keys: JobKeys) -> None:
        self._dashboard, self._window, self._job_keys = dashboard, window, job_keys

    @property
    def _monitor(self) -> JobMonitor:
        return self._job_keys.monitors[self._dashboard.feed]

    def do_shell_here(self) -> None:
        if subject := self._dashboard.view.viewport.subject:
            self._ask_on(subject)

    def _ask_on(self, subject: Subject) -> None:
        from cluster_tui.services.shells.placing import fields_on

        scene = self._dashboard.scene
        snapshot, partition = scene.selection.snapshot, scene.partition_of(subject.partition)
        node, wanted = snapshot.node_by_name[subject.name], self._dashboard.filter_text.lower()
        settled = self._dashboard.view.job_fields()

        async def fields() -> Mapping[str, str]:
            return settled or fields_on(snapshot, node, partition, wanted)

        self._ask(fields)

    def do_shell_in_slot(self) -> None:
        plan_view = self._dashboard.plan_view
        if name := plan_view.slot_name():
            form, typed = self._job_keys.submit_view(), dict(plan_view.form.texts)
            self._ask(lambda: form.fields_of_slot(name, typed))

    def do_shell_from_form(self) -> None:
        self._ask(self._job_keys.submit_view().fields_for_a_shell)

    def _ask(self, fields: "Fields") -> None:
        from cluster_tui.ui.submit.shell import NewShellView

        dashboard = self._dashboard
        dashboard.open_page(NewShellView(self._window, self._monitor, dashboard.do_back, fields))

    def do_enter_job(self) -> None:
        from cluster_tui.ui.submit.shell import EnterView

        dashboard, view = self._dashboard, self._dashboard.view
        nodes = dashboard.scene.selection.snapshot.node_by_name
        if isinstance(view, NodePage) and view.name in nodes:
            self._ask_on(Subject(SubjectKind.NODE, view.name))
            return
        if not view.job_id():
            raise InputError("this key opens a shell on a node of the grid, or in a job")
        subject, ref = view.viewport.subject, view.job_ref() or Ref.of(view.job_id())
        node = subject.name if subject and subject.kind is SubjectKind.NODE else ""
        dashboard.open_page(EnterView(self._window, self._monitor, dashboard.do_back, ref, node))
