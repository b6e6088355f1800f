"""Textual's terminal driver, made to outlive its terminal."""

import io
import os
import signal
import sys
from typing import Any

from textual.drivers.linux_driver import LinuxDriver

from cluster_tui.ui.terminal.early import ALTERNATE_SCREEN, EarlyScreen, is_in_foreground


class _Output(io.FileIO):
    """Turns a failed write to the terminal into a SIGHUP.

    After a lost SSH session, the failure would otherwise end Textual's writing thread, and the
    program would wait for that thread for ever.
    """

    _lost = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            if not self._lost:  # under nohup or sudo, nothing else sends us the signal
                self._lost = True
                os.kill(os.getpid(), signal.SIGHUP)
            return len(data)


class TerminalDriver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        # Textual keeps writing to whatever sys.__stderr__ is while its driver is made.
        terminal = sys.__stderr__
        assert terminal
        output = io.BufferedWriter(_Output(terminal.fileno(), "w", closefd=False))
        vars(sys)["__stderr__"] = io.TextIOWrapper(output, terminal.encoding, errors="replace")
        try:
            super().__init__(*arguments, **options)
        finally:
            vars(sys)["__stderr__"] = terminal
        self._is_suspended = False

    def suspend_application_mode(self) -> None:
        super().suspend_application_mode()
        self._is_suspended = True

    def resume_application_mode(self) -> None:
        """Resumes only after a suspension.

        Textual resumes at any SIGCONT, and a hang-up sends one. It would then start its threads a
        second time, and the first ones would spin for ever.
        """
        if self._is_suspended:
            # In the background Textual does not start, and waits for the next SIGCONT.
            self._is_suspended = not is_in_foreground()
            super().resume_application_mode()


class TakingOverDriver(TerminalDriver):
    """Starts on a terminal that an `EarlyScreen` holds."""

    def __init__(self, early: EarlyScreen, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._early = early

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        if not self._early.is_handed_over:
            self.attrs_before = self._early.hand_over()

    def write(self, data: str) -> None:
        shows_first_frame = self._early.is_drawn and not self._early.is_handed_over
        if not (shows_first_frame and data == ALTERNATE_SCREEN):  # which would clear it
            super().write(data)
