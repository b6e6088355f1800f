"""What views need of the screen that shows them."""

from collections.abc import Callable, Coroutine
from typing import Any, Literal, Protocol, TypeVar

T = TypeVar("T")
Severity = Literal["information", "warning", "error"]


class Window(Protocol):
    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs the work in the background, and repaints afterwards."""

    def work_done(self) -> None:
        """Repaints, because something that views show has changed in the background."""

    def show_message(self, text: str, severity: Severity = "information") -> None: ...

    def ask(self, label: str, text: str, accept: Callable[[str], None]) -> None:
        """Asks for a line of text. `accept` is not called if the user backs out."""

    def edit_form(self) -> None:
        """Gives the keyboard to the form's current field."""

    def leave_form(self) -> None:
        """Takes the keyboard out of the form."""

    def edit_text(self, text: str) -> str:
        """Opens the text in the user's editor, and returns what was saved."""

    async def hand_over(self, work: Coroutine[Any, Any, T]) -> T:
        """Leaves the terminal to the work, and then shows the dashboard again."""

    def copy(self, text: str) -> None: ...
