"""Runs a printout, and ends its standard error with the seconds of its stages, as JSON."""

import json
import sys
import time
from collections import Counter

from cluster_tui.cli import polling
from cluster_tui.cli.main import main
from cluster_tui.transport.local import LocalRunner

spent = Counter()


def timed(stage, function):
    def run(*arguments):
        began = time.time()
        spent.setdefault(f"first {stage} at", began)
        try:
            return function(*arguments)
        finally:
            spent[stage] += time.time() - began

    return run


async def timed_execute(*arguments, execute=LocalRunner.execute):
    began = time.time()
    try:
        return await execute(*arguments)
    finally:
        if not spent["poll"]:  # the poll is still going on
            spent["commands"] += time.time() - began


LocalRunner.execute = timed_execute
polling.poll_all = timed("poll", polling.poll_all)
if sys.argv[1] == "plan":
    from cluster_tui.planning.placer import Placer

    Placer.place = timed("queue", Placer.place)
    Placer.place_roughly = timed("queue", Placer.place_roughly)
main(sys.argv[1:])
print(json.dumps(spent), file=sys.stderr)
