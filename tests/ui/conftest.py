import time
from dataclasses import replace

import pytest

from cluster_tui.schedulers.demo.adapter import Demo
from cluster_tui.schedulers.demo.everyday import Everyday
from cluster_tui.services.demo import demo_source
from cluster_tui.services.settings import Settings


class Clock:
    ahead = 0

    def __call__(self):
        return time.time() + self.ahead


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def moving(clock):
    """The demo, on a clock that the test can turn."""
    source = demo_source(Settings())
    settings = replace(source.settings, interval=0.3, min_interval=0.1)
    return replace(source, scheduler=Demo(clock, Everyday(int(clock()))), settings=settings)
