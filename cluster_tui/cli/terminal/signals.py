"""TERM and HUP stop a command as Ctrl-C does: it cleans up first."""

import asyncio
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        self.exit_code = 128 + number


def raising() -> AbstractContextManager[None]:
    """Within it, each of the signals raises Stopped."""
    return _handled(stop)


def stop(number: int) -> NoReturn:
    for each in (signal.SIGTERM, signal.SIGHUP):  # a terminal that closes can send several
        signal.signal(each, signal.SIG_IGN)
    raise Stopped(number)


def diverted(callback: Callable[[int], object]) -> AbstractContextManager[None]:
    """Within it, the running loop calls `callback` with each signal's number instead."""
    loop = asyncio.get_running_loop()
    return _handled(lambda number: loop.call_soon_threadsafe(callback, number))


def run(work: Coroutine[Any, Any, T]) -> T:
    """Like asyncio.run. A signal cancels the work, and only a further Ctrl-C does so again."""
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
    """A signal that is ignored, as under nohup, stays so."""
    before = {each: signal.getsignal(each) for each in _STOPPING}
    for each in _STOPPING:
        if before[each] is not signal.SIG_IGN:
            signal.signal(each, lambda number, _frame: handler(number))
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous)
