"""What the queue and My jobs share: one table, in which arrays fold and rows can be marked."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref, joined
from cluster_tui.model.text import natural_key
from cluster_tui.render.jobs.details import job_line
from cluster_tui.render.jobs.table import JobTable
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.ui.views.base import View


class JobListView(View):
    """Lists jobs. Keys reach only the jobs and tasks that the filter lets through."""

    def __init__(self) -> None:
        super().__init__()
        self.unfolded: set[str] = set()
        self._shown: Sequence[Job] = ()
        self._row_ids: dict[str, Sequence[str]] | None = None

    @abstractmethod
    def all_jobs(self) -> Sequence[Job]: ...

    @abstractmethod
    def matching_jobs(self) -> Sequence[Job]: ...

    @abstractmethod
    def table(self, jobs: Sequence[Job]) -> JobTable: ...

    @abstractmethod
    def why_empty(self) -> str: ...

    def draw(self) -> Sheet:
        self._shown, self._row_ids = self.matching_jobs(), None
        if not self._shown:
            return message(self.why_empty(), self.scene.width)
        table = self.table(self._shown)
        table.marked = self.marks
        return table

    def filter_changed(self) -> None:
        if self.viewport.lost:
            self.viewport.rewind()

    def job(self) -> Job | None:
        """Returns the row under the cursor."""
        table, cursor = self.viewport.sheet, self.viewport.cursor
        return table.rows[cursor.row] if cursor and isinstance(table, JobTable) else None

    def job_id(self) -> str:
        return subject.name if (subject := self.viewport.subject) else ""

    def job_ref(self) -> Ref | None:
        subject, ref = self.viewport.subject, super().job_ref()
        if ref and subject and subject.kind is SubjectKind.ARRAY:
            return ref._replace(array=True)
        return ref

    def is_own(self) -> bool:
        job = self.job()
        return job is not None and job.user == self.user

    def visible_marks(self) -> list[str]:
        if not self.marks:
            return []
        return sorted(self.marks & self._ids_by_row().keys(), key=natural_key)

    def chosen_jobs(self) -> list[Ref]:
        """Returns the marked jobs, or else the job under the cursor.

        An array is named as a whole only if the filter hides none of its tasks.
        """
        ids_by_row, refs = self._ids_by_row(), []
        rows = self.visible_marks()
        if not rows and self.job_id():
            rows = [self.job_id()]
        for row in rows:
            is_array = list(ids_by_row[row]) != [row]
            if is_array and self._shows_all_tasks(row):
                refs.append(Ref.of(row, exact=True)._replace(array=True))
            else:
                refs += joined(Ref.of(job_id, exact=True) for job_id in ids_by_row[row])
        return refs

    def above(self) -> list[Line]:
        if not self.marks:
            return []
        words = f" {len(self.marks):,} marked"
        if hidden := len(self.marks) - len(self.visible_marks()):
            words += f"; keys leave out {hidden:,} that the list does not show"
        return [span(words, styles.MATCH) + span("  esc unmarks", styles.FAINT)]

    def below(self) -> list[Line]:
        job = self.job()
        return [span(" ") + job_line(job, self.scene.now) if job else []]

    def offers(self, action: str) -> bool:
        job = self.job()
        arrays = table.arrays if isinstance(table := self.viewport.sheet, JobTable) else {}
        if action == "fold":
            return bool(job and job.array_id in arrays)
        if action == "open" and job and job.id in arrays:  # there it only unfolds, as space does
            return False
        if job and not self.visible_marks() and not applies_to(action, job):
            return False
        return super().offers(action)

    def do_open(self) -> Subject | None:
        subject = super().do_open()
        if subject and subject.kind is SubjectKind.ARRAY:
            self.do_fold()
            return None
        return subject

    def do_mark(self) -> None:
        if job_id := self.job_id():
            self.marks.symmetric_difference_update([job_id])
            self.do_down()

    def do_fold(self) -> None:
        if job := self.job():
            self._unfold(job.array_id not in self.unfolded)

    def do_left(self) -> None:
        self._unfold(False)

    def do_right(self) -> None:
        self._unfold(True)

    def _unfold(self, unfolded: bool) -> None:
        job = self.job()
        if not (job and job.array_id):
            return
        if unfolded:
            self.unfolded.add(job.array_id)
        else:
            self.unfolded.discard(job.array_id)
        self.viewport.hold()
        self.redraw()

    def _ids_by_row(self) -> Mapping[str, Sequence[str]]:
        """Returns the jobs or tasks that each row stands for, even if the row is folded away."""
        if self._row_ids is None:  # only when a key or a mark needs it: the list can be long
            self._row_ids = {job.id: (job.id,) for job in self._shown}
            if isinstance(table := self.viewport.sheet, JobTable):
                for array_id, tasks in table.arrays.items():
                    self._row_ids[array_id] = [task.id for task in tasks]
        return self._row_ids

    def _shows_all_tasks(self, array_id: str) -> bool:
        tasks = (job for job in self.all_jobs() if job.array_id == array_id)
        return all(task.id in self._ids_by_row() for task in tasks)


def applies_to(action: str, job: Job) -> bool:
    """Says whether an action makes sense for a job in its present state."""
    match action:
        case "cancel":
            return job.active
        case "resubmit" | "take_advice":
            return not job.active
        case "enter_job":
            return job.state is JobState.RUNNING
        case "hold":
            return job.wait is not None and not job.held
        case "release":
            return job.held
    return True
