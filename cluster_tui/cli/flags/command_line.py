"""One command's parser, together with the list of its arguments, which argparse keeps private."""

from argparse import SUPPRESS, Action, ArgumentParser
from collections.abc import Callable
from typing import Any

AddArgument = Callable[..., None]
"""Takes what `ArgumentParser.add_argument` takes."""


class CommandLine:
    def __init__(self, parser: ArgumentParser) -> None:
        self.parser = parser
        self.actions: list[Action] = []

    def add(self, *names: str, **options: Any) -> None:
        self.actions.append(self.parser.add_argument(*names, **options))

    def group(self, title: str, *, hidden: bool = False) -> AddArgument:
        """Returns the function that adds arguments under a heading. Help omits a hidden group."""
        group = self.parser.add_argument_group(title)

        def add(*names: str, **options: Any) -> None:
            if hidden:
                options["help"] = SUPPRESS
            self.actions.append(group.add_argument(*names, **options))

        return add
