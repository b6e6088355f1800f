"""What views need of the screen that shows them."""

from collections.abc import Callable, Coroutine
from typing import Any, Literal, Protocol

Severity = Literal["information", "warning", "error"]


class Window(Protocol):
    def start(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs it in the background, and repaints afterwards."""

    def work_done(self) -> None:
        """Something that views show has changed in the background."""

    def tell(self, words: str, severity: Severity = "information") -> None: ...

    def ask(self, label: str, text: str, accept: Callable[[str], None]) -> None:
        """For a line of text. `accept` is not called if the user backs out."""

    def edit_form(self) -> None:
        """Puts the keyboard in the field in hand."""

    def leave_form(self) -> None:
        """Takes the keyboard out of the form."""

    def edit_text(self, text: str) -> str:
        """In the user's editor."""

    def copy(self, text: str) -> None: ...
