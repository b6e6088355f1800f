"""Forecasts in the commands and the dashboard, on the demo's history."""

import re
import subprocess
import sys

import pytest

from cluster_tui.model.forecast import Likely, Range
from cluster_tui.render.forecast import likely_words
from tests.support.paths import DEMO_TIME
from tests.support.pilot import DEMO, dashboard, fill

pytestmark = pytest.mark.forecasts
LATER = "-N", 2, "--gpus", 4, "-w", "8h"
FORECAST = r"likely in \w+; 9 in 10 start within \w+"


def test_words_round_up():
    likely = Likely(Range(0, 37 * 60, 2 * 3600 + 1900))
    assert likely_words(likely, 0) == "likely in 40m; 9 in 10 start within 3h"


def test_a_plan_has_the_forecast_beside_the_start_from_limits(document, monkeypatch):
    found = document("plan", *DEMO, *LATER)
    assert DEMO_TIME <= found["likely"]["p10"] < found["likely"]["p50"] < found["likely"]["p90"]
    monkeypatch.setenv("CLUSTER_TUI_FORECAST", "false")
    without = document("plan", *DEMO, *LATER)
    assert without["likely"] is None
    assert [found[key] for key in ("verdict", "slot", "behind_queue")] == [
        without[key] for key in ("verdict", "slot", "behind_queue")
    ]


def test_now_and_never_stay(document):
    now = document("plan", *DEMO, "--cores", 1, "-w", "5m", "-p", "debug")
    assert (now["verdict"], now["likely"]) == ("now", None)
    never = document("why", 48144, *DEMO)
    assert (never["never_starts"], never["likely"]) == (True, None)


@pytest.mark.parametrize("command", ["why", "show"])
def test_a_waiting_jobs_page(command, run):
    printed = run(command, 48514, *DEMO).out
    assert re.search(FORECAST, printed)
    assert re.search(r"Typical wait .* up to \w+\n +Mon +Tue", printed)


def test_this_clusters_history_can_be_replayed(document):
    assert 0.7 < document("workload", "forecast", *DEMO)["within_p90"] <= 1


def test_numpy_is_loaded_only_for_a_forecast():
    def imports(*argv):
        command = [sys.executable, "-X", "importtime", "-m", "cluster_tui", *argv, *DEMO]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True).stderr

    assert "numpy" not in imports("plan", "--cores", 1, "-w", "5m", "-p", "debug")
    assert "numpy" in imports("plan", *LATER)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)])
async def test_the_job_list_and_a_jobs_page(size):
    async with dashboard(*DEMO, size=size) as user:
        await user.press("2")
        await user.filter("48514")
        if size[0] > 80:
            await user.wait_for("≈")
            assert re.search(r"≈\w+ +~16:59", user.line_with("≈"))
        await user.press("enter")
        await user.wait_for(lambda: re.search(FORECAST, user.text))


async def test_the_form():
    async with dashboard(*DEMO) as user:
        await fill(user, command="true", nodes="2", gpus="4", walltime="8h", partition="gpu")
        await user.wait_for(lambda: re.search(FORECAST, user.text))
