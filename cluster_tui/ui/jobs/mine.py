"""The user's jobs of the last days, and how each went."""

from collections.abc import Mapping, Sequence

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.report import Report, number_of
from cluster_tui.model.text import clean
from cluster_tui.model.units import format_time
from cluster_tui.render.jobs.outcomes import ReportTable, usage_line
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Spot, Subject, SubjectKind
from cluster_tui.services.jobs.history import DAYS, History, HistoryReader
from cluster_tui.ui.feeds.follower import Follower
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import JobListView, Scene
from cluster_tui.ui.views.window import Window

_MOST_NOTICES = 3


class MineView(JobListView):
    scope = Scope.MINE

    def __init__(self, window: Window, follower: Follower) -> None:
        super().__init__()
        self._window, self._follower = window, follower
        self._reader: HistoryReader | None = None
        self._history: History | None = None
        self._failure = self._sought = ""
        self._unfolded: set[str] = set()
        self._version: int | None = None
        self._reading = False
        self.wanted = ""
        """The id of a job that the cursor is to go to, once it is listed."""

    def ask_accounts(self) -> None:
        if self._reader and self._reader.forget():
            self._version = None

    def show(self, scene: Scene) -> None:
        if self._version != self._follower.version and not self._reading:
            self._version, self._reading = self._follower.version, True
            self._window.start(self._read())
        super().show(scene)

    async def _read(self) -> None:
        try:
            self._reader = self._reader or HistoryReader(await self._follower.tracking())
            self._history, self._failure = await self._reader.read(), ""
        except ClusterTuiError as error:
            self._failure = clean(str(error))
        self._reading = False

    def draw(self) -> Sheet:
        _, now, width, _ = self.scene
        if self._history is None:
            return message(self._failure or "Asking for your jobs…", width)
        if not self._history.reports:
            return message(f"You have had no job in the last {DAYS} days.", width)
        if not (reports := self._found(self._history.reports)):
            return message(f"No id, name or state holds {self._sought}; esc shows all.", width)
        table = ReportTable(reports, width, now, self._unfolded)
        table.marked, table.reruns = self.marks, self._history.reruns
        return table

    def redraw(self) -> None:
        super().redraw()
        if self.wanted and isinstance(table := self.viewport.sheet, ReportTable):
            numbers = [row.number for row in table.rows]
            if (number := number_of(self.wanted)) in numbers:
                self.wanted = ""
                self.viewport.put(Spot(numbers.index(number)))

    def _found(self, reports: list[Report]) -> list[Report]:
        words = self._sought.lower().split()
        texts = (f"{r.id} {r.array_id} {r.name} {r.status}".lower() for r in reports)
        pairs = zip(reports, texts, strict=True)
        return [report for report, text in pairs if all(word in text for word in words)]

    def listed(self) -> Mapping[str, Sequence[str]]:
        if not isinstance(table := self.viewport.sheet, ReportTable):
            return {}
        arrays = {id: [task.id for task in own] for id, own in table.arrays.items()}
        tasks = (task for own in table.arrays.values() for task in own)
        return {row.id: [row.id] for row in (*table.rows, *tasks)} | arrays

    def is_listed_whole(self, array_id: str) -> bool:
        reports = self._history.reports if self._history else []
        return len(self.listed()[array_id]) >= sum(r.array_id == array_id for r in reports)

    def above(self) -> list[Line]:
        if not (history := self._history):
            return []
        lost = [
            f"No answer came for {each.name} at {format_time(each.time, self.scene.now)}, "
            "and no such job is known."
            for each in history.unanswered
        ]
        notices = [f"Stale: {self._failure}"] * bool(self._failure) + lost + history.notices
        lines = [span(f" {clean(words)}", styles.WARNING) for words in notices[:_MOST_NOTICES]]
        if self._sought:
            lines.append(span(f" Only with {self._sought}", styles.ACCENT))
        return lines + super().above()

    def below(self) -> list[Line]:
        return [span(" ") + usage_line(report) if (report := self._report()) else []]

    def offers(self, action: str) -> bool:
        report = self._report()
        if action == "fold":
            return bool(report and report.array_id)
        if action in ("cancel", "resubmit") and report and not self.marks_in_sight():
            return report.active == (action == "cancel")
        if action in ("hold", "release") and report and not self.marks_in_sight():
            return report.wait is not None and report.held == (action == "release")
        return action != "mine" and super().offers(action)

    @property
    def narrowed(self) -> bool:
        return bool(self.marks or self._sought)

    def widen(self) -> None:
        if not self.marks:
            self._seek("")
        super().widen()

    def do_search(self) -> None:
        self._window.ask("Show the jobs whose id, name or state holds", self._sought, self._seek)

    def _seek(self, text: str) -> None:
        self._sought = clean(text)
        self.redraw()

    def is_own(self) -> bool:
        return self._report() is not None

    def do_open(self) -> Subject | None:
        subject = super().do_open()
        if subject and subject.kind is SubjectKind.ARRAY:
            self.do_fold()
            return None
        return subject and subject._replace(kind=SubjectKind.LOG)

    def do_fold(self) -> None:
        if report := self._report():
            self._unfold(report.array_id not in self._unfolded)

    def do_left(self) -> None:
        self._unfold(False)

    def do_right(self) -> None:
        self._unfold(True)

    def _unfold(self, unfolded: bool) -> None:
        if (report := self._report()) and report.array_id:
            (self._unfolded.add if unfolded else self._unfolded.discard)(report.array_id)
            self.viewport.hold()
            self.redraw()

    def _report(self) -> Report | None:
        table, cursor = self.viewport.sheet, self.viewport.cursor
        return table.rows[cursor.row] if cursor and isinstance(table, ReportTable) else None
