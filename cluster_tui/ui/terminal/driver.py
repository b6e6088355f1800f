"""Textual's terminal driver, made to outlive its terminal."""

import io
import os
import signal
from typing import Any

from textual.drivers.linux_driver import LinuxDriver


class _Output(io.FileIO):
    """After a lost SSH session, a failed write would end Textual's writing thread, and the
    program would wait for that thread for ever."""

    _lost = False

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            if not self._lost:  # under nohup or sudo, nobody else tells us
                self._lost = True
                os.kill(os.getpid(), signal.SIGHUP)
            return len(data)


class TerminalDriver(LinuxDriver):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        terminal = self._file
        assert terminal
        output = io.BufferedWriter(_Output(terminal.fileno(), "w", closefd=False))
        self._file = io.TextIOWrapper(output, terminal.encoding, errors="replace")
        self._suspended = False

    def suspend_application_mode(self) -> None:
        super().suspend_application_mode()
        self._suspended = True

    def resume_application_mode(self) -> None:
        """Textual resumes at any SIGCONT, and a hang-up sends one. It would start its threads
        a second time, and the first would spin for ever."""
        if self._suspended:
            super().resume_application_mode()
            # In the background it does not start, and waits for the next SIGCONT.
            self._suspended = not (self._key_thread and self._key_thread.is_alive())
