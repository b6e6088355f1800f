"""The lines for a shell on OAR's front end. Its web interface cannot carry a terminal."""

from collections.abc import Sequence

from cluster_tui.model.command import Command
from cluster_tui.model.job import Job
from cluster_tui.model.shells import Attachment
from cluster_tui.schedulers.shells import Shells


class OarShells(Shells):
    def start(self, options: Sequence[str], how: Attachment) -> Command:
        return Command(("oarsub", "-I", *options))

    def enter(self, job: Job, node: str, how: Attachment) -> Command:
        if not how.command and node == job.nodes[0]:
            return Command(("oarsub", "-C", job.id))
        return Command(("oarsh", node, *how.command), env={"OAR_JOB_ID": job.id})
