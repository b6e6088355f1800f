"""The clock by which we wait for a scheduler. Tests replace both functions, and so never wait."""

import asyncio
import time


def monotonic() -> float:
    return time.monotonic()


async def sleep(seconds: float) -> None:
    await asyncio.sleep(seconds)
