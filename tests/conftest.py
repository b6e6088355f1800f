import json
import os
import time

import pytest

from cluster_tui.cli.main import main
from tests.support.fake_slurm import FakeSlurm

_FOREIGN = ("CLUSTER_TUI_", "GNODES_", "NO_COLOR", "COLUMNS", "LINES", "COLORFGBG", "TEXTUAL")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path, tmp_path_factory):
    """The fixtures' times are UTC, and the settings of whoever runs the tests must not count."""
    for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
    monkeypatch.setattr("cluster_tui.services.config_files.SITE_FOLDER", tmp_path / "site")
    (tmp_path / "site").mkdir()
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()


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
def fake_slurm(monkeypatch):
    """It stands in for this machine's scheduler, and nothing pauses between its answers."""
    fake = FakeSlurm()
    monkeypatch.setenv("LOGNAME", "maya")
    monkeypatch.setattr("cluster_tui.services.sources.LocalRunner", lambda timeout: fake)
    monkeypatch.setattr("cluster_tui.schedulers.slurm.adapter.Slurm.probe", _found)
    monkeypatch.setattr("cluster_tui.schedulers.slurm.tracker.SlurmTracker.lag", 0)
    for module in ("waiting", "logs"):
        monkeypatch.setattr(f"cluster_tui.services.jobs.{module}.poll_pause", lambda *_: 0)
    for module in ("actions", "sending"):
        monkeypatch.setattr(f"cluster_tui.services.jobs.{module}._PAUSES", (0, 0.001))
    return fake


async def _found(self, run):
    pass
