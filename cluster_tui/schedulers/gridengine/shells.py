"""Interactive jobs, with qrsh. Grid Engine has no way into a running job."""

from collections.abc import Sequence

from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError
from cluster_tui.model.job import Job
from cluster_tui.model.shells import Attachment
from cluster_tui.schedulers.shells import Shells


class GridEngineShells(Shells):
    def start(self, options: Sequence[str], how: Attachment) -> Command:
        """qrsh has no option for X11: it comes along at a site whose qrsh uses ssh."""
        if any("'" in word and '"' in word for word in how.command):
            raise InputError("qrsh cannot pass on a word that has both kinds of quotes")
        terminal = "y" if how.has_terminal else "n"
        waiting = "qrsh", "-now", "n", *options, "-cwd", "-V"
        return Command((*waiting, "-pty", terminal, "-noshell", *how.program))

    def enter(self, job: Job, node: str, how: Attachment) -> Command:
        return Command(("ssh", node, *how.command))
