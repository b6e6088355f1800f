"""The user's terminal, lent to a command.

The command gets a pseudo-terminal of ours. So we can write a line while its job waits, and the
kernel hangs up on it however we end.
"""

import asyncio
import fcntl
import io
import os
import re
import signal
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from subprocess import PIPE, Popen
from typing import Any

from rich.cells import set_cell_size

from cluster_tui.model.command import Command
from cluster_tui.model.text import clean
from cluster_tui.transport.local import start_process

_INPUT, _OUTPUT, _ERRORS = 0, 1, 2
_CHUNK, _TAIL = 2**16, 2_000
_TIME_TO_END = 3  # seconds
_CTRL_C, _ERASE_LINE = b"\x03", b"\r\x1b[K"
_OTHER_SCREEN, _MAIN_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"
# Colours, a hidden cursor, mouse reports and marks around pastes: a program may have left them on.
_RESET = b"\x1b[0m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?2004l"
_CONTROL = re.compile(rb"\x1b\[[0-?]*[ -/]*[@-~]")


class Console:
    """Without a terminal, the command simply inherits our streams."""

    def __init__(self) -> None:
        self.has_terminal = os.isatty(_INPUT) and os.isatty(_OUTPUT)
        self.stopped = asyncio.Event()
        self.stopped_by = signal.SIGHUP
        """Once `stopped` is set, this is SIGINT if the user has withdrawn with Ctrl-C."""
        self.outputs = 0
        """Counts the times that the command has printed something."""
        self._tail = b""
        self._is_on_other_screen = False
        self._status: Callable[[], str] | None = None
        self._usual_modes: list[Any] = []
        self._master: int | None = None
        self._typed = bytearray()

    @contextmanager
    def lent(self) -> Iterator[None]:
        """Takes over the keyboard, and afterwards leaves the terminal as it was."""
        if not self.has_terminal:
            yield
            return
        loop, self._usual_modes = asyncio.get_running_loop(), termios.tcgetattr(_INPUT)
        on_resize = signal.signal(signal.SIGWINCH, lambda *_: self._pass_on_size())
        tty.setraw(_INPUT, termios.TCSANOW)
        loop.add_reader(_INPUT, self._read_keys)
        ticking = asyncio.create_task(self._tick())
        try:
            yield
        finally:
            ticking.cancel()
            self.hide_status()
            loop.remove_reader(_INPUT)
            signal.signal(signal.SIGWINCH, on_resize or signal.SIG_DFL)
            with suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(_INPUT, termios.TCSANOW, self._usual_modes)

    @property
    def was_interrupted(self) -> bool:
        return self.stopped.is_set() and self.stopped_by is signal.SIGINT

    def stop(self, number: signal.Signals) -> None:
        if not self.stopped.is_set():
            self.stopped_by = number
        self.stopped.set()

    def say(self, words: str) -> None:
        line = f"cluster-tui: {clean(words)}".encode(errors="replace")
        if self.has_terminal:
            self._write(_ERASE_LINE + line + b"\r\n")
        else:
            with suppress(OSError):
                os.write(_ERRORS, line + b"\n")

    def show_status(self, words: Callable[[], str]) -> None:
        """Keeps a line current until the command prints. Meanwhile Ctrl-C stops the console."""
        if self.has_terminal:
            if self._status is None and self._tail[-1:] not in (b"", b"\n"):
                self._write(b"\r\n")
            self._status = words
            self._draw_status()

    def hide_status(self) -> None:
        if self._status:
            self._status = None
            self._write(_ERASE_LINE)

    @property
    def last_lines(self) -> list[str]:
        text = _CONTROL.sub(b"", self._tail).decode(errors="replace")
        return [clean(line.strip()) for line in text.splitlines() if line.strip()][-4:]

    async def run(self, command: Command) -> int:
        """Returns the command's exit code. It ends the command if the console is stopped."""
        with ExitStack() as stack:
            if self.has_terminal:
                process = stack.enter_context(self._on_a_terminal(command))
            else:
                output = PIPE if command.output_after else None
                process = start_process(command, stdin=None, stdout=output, stderr=None)
                stack.enter_context(_hanging_up_if_we_die(process))
            ending = asyncio.ensure_future(asyncio.to_thread(_finish, process, command))
            stopping = asyncio.ensure_future(self.stopped.wait())
            stack.callback(stopping.cancel)
            await asyncio.wait([ending, stopping], return_when=asyncio.FIRST_COMPLETED)
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGKILL):
            if not ending.done():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, number)
                await asyncio.wait([ending], timeout=_TIME_TO_END)
        if self.stopped.is_set():
            return 128 + self.stopped_by
        return process.returncode if process.returncode >= 0 else 128 - process.returncode

    @contextmanager
    def _on_a_terminal(self, command: Command) -> Iterator[Popen[bytes]]:
        loop, (master, slave) = asyncio.get_running_loop(), os.openpty()
        self._master = master
        try:
            termios.tcsetattr(slave, termios.TCSANOW, self._usual_modes)
            self._pass_on_size()
            os.set_blocking(master, False)
            loop.add_reader(master, self._read_output)
            streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
            take_it = partial(fcntl.ioctl, _INPUT, termios.TIOCSCTTY, 0)
            yield start_process(command, preexec_fn=take_it, **streams)
            while not self.stopped.is_set() and self._read_output():
                pass
        finally:
            loop.remove_reader(master)
            loop.remove_writer(master)
            os.close(master)
            os.close(slave)
            self._master = None
            self._typed.clear()
            self._tidy_screen()

    def _read_keys(self) -> None:
        try:
            keys = os.read(_INPUT, _CHUNK)
        except BlockingIOError:
            return
        except OSError:
            keys = b""
        if not keys:
            asyncio.get_running_loop().remove_reader(_INPUT)
            self.stop(signal.SIGHUP)
        elif _CTRL_C in keys and (self._status or self._master is None):
            self.stop(signal.SIGINT)
        elif self._master is not None:
            self._typed += keys
            asyncio.get_running_loop().add_writer(self._master, self._pass_on_keys, self._master)

    def _pass_on_keys(self, master: int) -> None:
        """A long paste goes in parts, since the command may have to print before it reads on."""
        with suppress(BlockingIOError):
            del self._typed[: os.write(master, self._typed)]
        if not self._typed:
            asyncio.get_running_loop().remove_writer(master)

    def _pass_on_size(self) -> None:
        if self._master is not None:
            with suppress(termios.error):
                termios.tcsetwinsize(self._master, termios.tcgetwinsize(_OUTPUT))

    def _read_output(self) -> bool:
        assert self._master is not None
        try:
            data = os.read(self._master, _CHUNK)
        except OSError:
            return False
        self.hide_status()
        self.outputs += 1
        recent = self._tail + data
        if (entered := recent.rfind(_OTHER_SCREEN)) != (left := recent.rfind(_MAIN_SCREEN)):
            self._is_on_other_screen = entered > left
        self._tail = recent[-_TAIL:]
        self._write(data)
        return bool(data)

    def _tidy_screen(self) -> None:
        self.hide_status()
        if self._is_on_other_screen:
            self._write(_MAIN_SCREEN)
        elif _CONTROL.sub(b"", self._tail).rstrip(b"\r")[-1:] not in (b"", b"\n"):
            self._write(b"\r\n")
        self._write(_RESET)
        self._is_on_other_screen = False

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(1)
            self._draw_status()

    def _draw_status(self) -> None:
        if self._status:
            with suppress(OSError):
                width = (os.get_terminal_size(_OUTPUT).columns or 80) - 1
                line = set_cell_size(clean(self._status()), width).rstrip()
                self._write(_ERASE_LINE + line.encode(errors="replace"))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(_OUTPUT, data) :]
        except OSError:
            self.stop(signal.SIGHUP)


def _finish(process: Popen[bytes], command: Command) -> None:
    """Waits for the process. If its output comes through us, that is passed on."""
    if isinstance(output := process.stdout, io.BufferedReader):
        mark = f"{command.output_after}\n".encode()
        with output, suppress(OSError), io.FileIO(_OUTPUT, "w", closefd=False) as ours:
            next((line for line in output if line.endswith(mark)), None)
            while data := output.read1():
                while data:
                    data = data[ours.write(data) :]
    process.wait()


@contextmanager
def _hanging_up_if_we_die(process: Popen[bytes]) -> Iterator[None]:
    """Without a terminal to hang up, a helper does so once its pipe from us closes."""
    argv = "sh", "-c", 'read -r _; kill -s HUP -- "-$0"', str(process.pid)
    with start_process(Command(argv)) as helper:
        try:
            yield
        finally:
            helper.kill()
