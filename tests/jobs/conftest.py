import pytest

from tests.support.fake_slurm import FakeSlurm


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def slurm(monkeypatch):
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
