import asyncio
import json
import os
import signal
import time

import pytest

from cluster_tui.cli.main import main
from cluster_tui.model import clock
from cluster_tui.services.forecast.forecasts import Forecasts
from tests.support.fake_slurm import FakeSlurm

_FOREIGN = ("CLUSTER_TUI_", "GNODES_", "NO_COLOR", "COLUMNS", "LINES", "COLORFGBG", "TEXTUAL")


def pytest_configure():
    """A run in the background or under nohup ignores signals that the tests send.

    Child processes inherit an ignored signal, but get the default for one that has a handler.
    """
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda _number, _frame: None)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path, tmp_path_factory):
    """The fixtures' times are UTC, and the settings of whoever runs the tests must not count."""
    for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
    monkeypatch.setattr("cluster_tui.services.config_files.SITE_FOLDER", tmp_path / "site")
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()


@pytest.fixture(autouse=True)
def _forecasts_only_if_marked(request, monkeypatch):
    """Their figures vary with the processor, so they must stay out of exact comparisons."""
    if not request.node.get_closest_marker("forecasts"):
        monkeypatch.setattr(Forecasts, "is_on", False)


@pytest.fixture
def run(capsys):
    def run(*argv, exit_code=0):
        try:
            found = main([str(word) for word in argv])
        except SystemExit as stop:
            found = stop.code
        printed = capsys.readouterr()
        assert found == exit_code, printed.err
        return printed

    return run


@pytest.fixture
def document(run):
    return lambda *argv: json.loads(run(*argv, "--json").out)


@pytest.fixture
def no_pauses(monkeypatch):
    """A pause between two looks at a scheduler turns the clock instead of taking time."""
    skipped = 0

    async def sleep(seconds):
        nonlocal skipped
        skipped += seconds
        await asyncio.sleep(0.001)

    monkeypatch.setattr(clock, "sleep", sleep)
    monkeypatch.setattr(clock, "monotonic", lambda: time.monotonic() + skipped)


@pytest.fixture
def as_this_machines(monkeypatch, no_pauses):
    """Makes a scheduler in our own process stand in for this machine's."""

    def install(fake):
        monkeypatch.setenv("LOGNAME", "maya")
        monkeypatch.setattr("cluster_tui.services.places.LocalRunner", lambda timeout: fake)
        if isinstance(fake, FakeSlurm):
            monkeypatch.setattr("cluster_tui.schedulers.slurm.adapter.Slurm.probe", _found)
        return fake

    return install


@pytest.fixture
def fake_slurm(as_this_machines):
    return as_this_machines(FakeSlurm())


async def _found(self, run):
    pass
