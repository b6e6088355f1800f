"""What an adapter provides for interactive jobs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cluster_tui.model.command import Command
from cluster_tui.model.job import Job
from cluster_tui.model.shells import Attachment


class Shells(ABC):
    """Without the capability for a command, we only print it, for the user to run."""

    @abstractmethod
    def start(self, options: Sequence[str], how: Attachment) -> Command:
        """Returns the command that waits for a new job, and ends with it.

        The options are those with which the job would be submitted.
        """

    @abstractmethod
    def enter(self, job: Job, node: str, how: Attachment) -> Command:
        """Returns the command that runs inside a running job, on one of its nodes."""
