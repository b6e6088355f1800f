"""A request with the script and the commands that would submit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from cluster_tui.batch.effective import EffectiveRequest
from cluster_tui.batch.paths import LogPaths
from cluster_tui.batch.request import JobRequest, Problems
from cluster_tui.schedulers.submitter import SubmitCommand
from cluster_tui.services.jobs.records import Record


@dataclass
class Draft:
    request: JobRequest
    job: JobRequest
    """This is the request together with what we chose for the user."""
    problems: Problems
    """The draft cannot be sent while it has any of these."""
    refusals: Problems = field(default_factory=dict)
    """With any of these, the job would be accepted, but would never run or would fail at once."""
    remarks: list[str] = field(default_factory=list)
    effective: EffectiveRequest = field(default_factory=EffectiveRequest)
    script: str = ""
    script_digest: str = ""
    """Identifies the text of a user's own file, before we changed anything in it."""
    submit_commands: Sequence[SubmitCommand] = ()
    commands: Sequence[str] = ()
    paths: LogPaths = LogPaths("")  # noqa: RUF009 (immutable)
    array_in_script: bool = True
    working_directory: str = ""
    clusters: tuple[str, ...] = ()
    """The script asks for these other clusters."""
    family: str = ""
    """A rerun has the family of the submission that it repeats."""
    turn: int = 0
    """A rerun must claim this turn in its family."""
    repeats: Record | None = None
    """A rerun repeats this submission. The record is not stored yet if the job was not ours."""

    @property
    def name(self) -> str:
        return self.effective.name

    @property
    def why_no_estimate(self) -> str:
        """Says why the planner cannot place the job, if it cannot."""
        components = self.effective.components
        if self.clusters:
            return "it goes to another cluster"
        if any(component.reservation for component in components):
            return "the reservation decides"
        if any(component.size is None for component in components):
            return "its size is written in a way that only the scheduler reads"
        return ""

    @property
    def totals(self) -> str:
        tasks = sum(len(command.tasks) for command in self.submit_commands)
        return self.effective.totals(tasks)
