"""The demo as a source: its clock, and what plays on it."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.services.settings import Settings
from cluster_tui.services.source import Origin, Source
from cluster_tui.transport.local import LocalRunner


class DemoWorkload(NamedTuple):
    workload: str | None = None
    speed: float | None = None
    skip: int = 0
    """This many seconds of the workload have passed at the start."""


def demo_source(
    settings: Settings, now: float | None = None, demo_workload: DemoWorkload | None = None
) -> Source:
    from cluster_tui.schedulers.demo import adapter, everyday, playback, scenario, traffic
    from cluster_tui.workload.files import read_workload

    name, speed, skip = demo_workload or DemoWorkload()
    users: traffic.Traffic
    workload = None if name is None else read_workload(name)
    start = time.time() if now is None else now
    if workload is None:
        users = everyday.Everyday(int(start))
    else:
        if skip > workload.entries[-1].submit:
            raise InputError(f"{workload.name} has no job that late")
        users = playback.Playback(int(start) - skip, workload.on(workload.machine))
        users.advance(int(start))
    clock = _clock(start, speed or 1) if now is None else lambda: start
    pace = f"speed {speed:g}" if speed else ""
    interval = 1 if workload or speed else 3
    return Source(
        Origin.DEMO,
        "demo",
        adapter.Demo(clock, users),
        LocalRunner(settings.timeout),
        scenario.USER,
        replace(settings, interval=interval, min_interval=1, idle_after=math.inf),
        fixed_time=now,
        clock=clock,
        progress=lambda: " · ".join(filter(None, [users.progress(), pace])),
    )


def _clock(start: float, speed: float) -> Callable[[], float]:
    began = time.time()
    if speed == 1:
        return time.time
    return lambda: start + (time.time() - began) * speed
