"""Interactive jobs, with qsub -I. PBS has no way into a running job but ssh."""

from collections.abc import Sequence

from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError
from cluster_tui.model.job import Job
from cluster_tui.model.shells import Attachment
from cluster_tui.schedulers.shells import Shells


class PbsShells(Shells):
    def start(self, options: Sequence[str], how: Attachment) -> Command:
        if how.command:
            raise InputError("qsub -I passes on no exit code; for a command, use submit --wait")
        return Command(("qsub", "-I", *(["-X"] if how.x11 else []), *options))

    def enter(self, job: Job, node: str, how: Attachment) -> Command:
        return Command(("ssh", node, *how.command))
