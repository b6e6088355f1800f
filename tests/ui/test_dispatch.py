"""Every key has a handler, and only keys, polls and finished work start anything."""

import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

from cluster_tui import ui
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.job_keys import JobKeys
from cluster_tui.ui.keyboard.keymap import Keymap, handler_for
from cluster_tui.ui.keyboard.table import KEYS, TYPING, Scope
from cluster_tui.ui.plan_keys import PlanKeys
from cluster_tui.ui.screen import MainScreen
from cluster_tui.ui.shell_keys import ShellKeys
from cluster_tui.ui.views.base import View
from tests.support.pilot import DEMO, dashboard


def view_classes():
    for module in pkgutil.walk_packages(ui.__path__, "cluster_tui.ui."):
        import_module(module.name)
    found, waiting = [], [View]
    while waiting:
        found.append(kind := waiting.pop())
        waiting += kind.__subclasses__()
    return [kind for kind in found if hasattr(kind, "scope")]


@pytest.mark.parametrize("view", view_classes(), ids=lambda kind: kind.__name__)
def test_each_key_that_reaches_a_view_has_a_handler(view):
    keys = [key for scope in (view.scope, *TYPING) for key in Keymap().active(scope)]
    targets = MainScreen, Dashboard, JobKeys, ShellKeys, PlanKeys, view
    assert all(handler_for(key.action, *targets) for key in keys)


def test_each_key_reaches_some_view():
    scopes = {view.scope for view in view_classes()} | set(TYPING)
    assert set(Scope) - scopes == {Scope.EVERYWHERE, Scope.MOVING, Scope.JOB}
    assert {key for scope in scopes for key in Keymap().active(scope)} == set(KEYS)


def test_an_action_without_a_handler_is_an_error():
    with pytest.raises(LookupError, match="teleport"):
        handler_for("teleport", MainScreen, Dashboard, JobKeys, View)


def test_textual_gets_our_frame_rate_and_jobs_do_not_inherit_it():
    program = (
        "import os; from cluster_tui.cli.dashboard import load_textual; load_textual(); "
        "from textual.constants import MAX_FPS; print(MAX_FPS, 'TEXTUAL_FPS' in os.environ)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "250 False\n"


@pytest.mark.parametrize("tab", ["4", "5", "6"])
async def test_reading_the_view_and_drawing_it_start_no_work(tab, monkeypatch):
    async with dashboard(*DEMO) as user:
        await user.press(tab)
        await user.settled()
        started, view = [], user.dashboard.view
        with monkeypatch.context() as patch:
            patch.setattr(user.app.main, "start", started.append)
            if tab == "6":
                view.outdate()
            else:
                view.form.texts["walltime"] = "3h"
            user.dashboard.view.show(user.dashboard.scene)
            user.dashboard.view.draw()
        assert started == []
