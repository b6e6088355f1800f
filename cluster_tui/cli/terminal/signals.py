"""TERM and HUP stop a command as Ctrl-C does: it cleans up first."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.number = number
        self.exit_code = 128 + number


@contextmanager
def raising() -> Iterator[None]:
    """Lets INT, TERM and HUP raise Stopped.

    Python drops an exception that is raised in a finalizer, of which each import runs one. A signal
    that comes just then is sent again.
    """
    with _handled(stop):
        handlers = {signum: signal.getsignal(signum) for signum in _STOPPING}
        usual_hook = sys.unraisablehook

        def send_again(dropped: "sys.UnraisableHookArgs") -> None:
            if not isinstance(dropped.exc_value, Stopped):
                usual_hook(dropped)
                return
            for signum, handler in handlers.items():
                signal.signal(signum, handler)
            timer = threading.Timer(0.01, os.kill, (os.getpid(), dropped.exc_value.number))
            timer.daemon = True
            timer.start()

        sys.unraisablehook = send_again
        try:
            yield
        finally:
            sys.unraisablehook = usual_hook


def stop(number: int) -> NoReturn:
    for signum in (signal.SIGTERM, signal.SIGHUP):  # a terminal that closes can send several
        signal.signal(signum, signal.SIG_IGN)
    raise Stopped(number)


def diverted(callback: Callable[[int], object]) -> AbstractContextManager[None]:
    """Returns a context in which the running loop passes each signal's number to `callback`."""
    loop = asyncio.get_running_loop()
    return _handled(lambda number: loop.call_soon_threadsafe(callback, number))


def run(work: Coroutine[Any, Any, T]) -> T:
    """Runs the work like asyncio.run. A signal cancels it; only Ctrl-C does so a second time."""
    received: list[int] = []

    async def watched() -> T:
        task = asyncio.ensure_future(work)

        def cancel(number: int) -> None:
            if number == signal.SIGINT or not received:
                task.cancel()
            received.append(number)

        with diverted(cancel):
            return await task

    try:
        return asyncio.run(watched())
    except asyncio.CancelledError:
        stop(received[0])


@contextmanager
def _handled(handler: Callable[[int], object]) -> Iterator[None]:
    """Installs the handler for a while. A signal that is ignored, as under nohup, stays ignored."""
    before = {signum: signal.getsignal(signum) for signum in _STOPPING}
    for signum in _STOPPING:
        if before[signum] is not signal.SIG_IGN:
            signal.signal(signum, lambda number, _frame: handler(number))
    try:
        yield
    finally:
        for signum, previous in before.items():
            signal.signal(signum, previous)
