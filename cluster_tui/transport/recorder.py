"""Keeping the replies that pass through a runner."""

from dataclasses import replace

from cluster_tui.model.command import Command, Reply, Runner


class Recorder:
    def __init__(self, run: Runner) -> None:
        self._run = run
        self.replies: dict[str, tuple[Command, list[str]]] = {}
        """By the name under which each is saved."""

    async def __call__(self, command: Command) -> Reply:
        lines = list(await self._run(replace(command, early=None)))
        self.replies[command.saved_as] = (
            command,
            list(command.censor(lines)) if command.censor else lines,
        )
        return lines
