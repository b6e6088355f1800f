"""The installed program in a pseudo-terminal, with the screen as a user would see it."""

import os
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte


class Terminal:
    def __init__(self, argv, size=(160, 45), env=None):
        columns, lines = size
        self.screen = pyte.Screen(columns, lines)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = bytearray()
        self.last_output = self.started = time.perf_counter()
        inherited = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")}
        env = {**inherited, "TERM": "xterm-256color", "LANG": "C.UTF-8", **(env or {})}
        program, *arguments = map(str, argv)
        self.child = pexpect.spawn(program, arguments, env=env, dimensions=(lines, columns))
        self.child.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """pexpect allows a killed program 0.1 s to end, and a busy machine takes longer."""
        with suppress(pexpect.ExceptionPexpect):
            self.child.close(force=True)
        deadline = time.monotonic() + 60
        while self.child.isalive():
            assert time.monotonic() < deadline, "the program has outlived SIGKILL"
            time.sleep(0.05)
        self.child.close()

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)) for row in rows)

    def send(self, keys):
        self.child.send(keys)

    def resize(self, columns, lines):
        self.screen.resize(lines, columns)
        self.child.setwinsize(lines, columns)

    def hang_up(self):
        """As when an SSH session is lost: the terminal is gone."""
        with Path(os.devnull).open() as nothing:
            os.dup2(nothing.fileno(), self.child.child_fd)

    def read(self, timeout, gap=0.004):
        """Whether anything came. The bytes are timed before they are drawn, which is slow."""
        data, self.arrivals = b"", []
        try:
            while True:
                piece = self.child.read_nonblocking(2**20, gap if data else timeout)
                self.last_output = time.perf_counter()
                self.arrivals.append((self.last_output, piece))
                data += piece
        except (pexpect.TIMEOUT, pexpect.EOF):
            pass
        self.raw += data
        self._stream.feed(data)
        return bool(data)

    def wait_for(self, condition, timeout=30):
        """A text, or a function of the screen's text."""
        holds = condition if callable(condition) else lambda text: condition in text
        deadline = time.monotonic() + timeout
        while not holds(self.text):
            alive = self.read(0.1) or self.child.isalive()
            assert alive, f"the program ended before {condition!r}:\n{self.text}"
            assert time.monotonic() < deadline, f"no {condition!r} on:\n{self.text}"

    def wait_for_exit(self, timeout=15):
        deadline = time.monotonic() + timeout
        while self.read(0.1) or self.child.isalive():
            assert time.monotonic() < deadline, f"still running:\n{self.text}"
        return self.child.exitstatus
