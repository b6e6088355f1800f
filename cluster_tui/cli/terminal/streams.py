"""Standard output and error that cannot fail, so that no exit code depends on who reads them."""

import errno
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

from cluster_tui.model.text import clean


class _Guarded:
    """Wraps a stream, notes its first failure, and throws away what is written after that."""

    def __init__(self, stream: TextIO | None) -> None:
        self.failure: OSError | None = None
        self.is_essential = True
        """The output is the command's whole result, so losing it is a failure."""
        self._is_closed = stream is None
        self._stream = stream or io.TextIOWrapper(io.BytesIO())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        if self._is_closed:
            self.failure = OSError(errno.EBADF, "it is closed")
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, operation: Callable[[], object]) -> None:
        if self.failure:
            return
        try:
            operation()
        except OSError as error:
            self.failure = error
            with suppress(OSError):  # or Python would fail to flush it once more on the way out
                os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@contextmanager
def guarded_streams() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    output, errors = cast(TextIO, _Guarded(sys.stdout)), cast(TextIO, _Guarded(sys.stderr))
    with redirect_stdout(output), redirect_stderr(errors):
        try:
            yield
        finally:
            output.flush()


def output_failure() -> OSError | None:
    """Returns the error that keeps text from reaching standard output, if there is one."""
    return sys.stdout.failure if isinstance(sys.stdout, _Guarded) else None


def note_result_on_cluster(words: str) -> None:
    """Notes that the command's result is on the cluster, so that losing the output is no failure.

    If the output is lost, `words` are printed on standard error instead.
    """
    sys.stdout.flush()
    if isinstance(sys.stdout, _Guarded) and sys.stdout.is_essential:
        sys.stdout.is_essential = False
        if sys.stdout.failure:
            print(f"cluster-tui: {clean(words)}", file=sys.stderr)


def lost_result() -> str:
    """Returns a message if the output was the command's result and could not be written.

    A broken pipe does not count, since a reader that has left has all that it wants.
    """
    sys.stdout.flush()
    failure = output_failure()
    if not failure or isinstance(failure, BrokenPipeError):
        return ""
    is_essential = isinstance(sys.stdout, _Guarded) and sys.stdout.is_essential
    return f"cannot write the output: {failure.strerror}" if is_essential else ""
