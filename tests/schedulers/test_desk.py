import pytest

from cluster_tui.model.command import Command
from cluster_tui.model.errors import UnreachedError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.schedulers.base import Options
from cluster_tui.schedulers.registry import SCHEDULERS
from cluster_tui.transport.local import LocalRunner


@pytest.mark.parametrize("name", ["slurm", "pbs", "gridengine"])
async def test_an_order_gets_no_login_and_a_dead_server_is_no_refusal(name, monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_TOKEN", "s3cret")
    desk = SCHEDULERS[name].load(Options()).desk(Snapshot("here", name), None)
    order = Command(("sh", "-c", 'echo "cannot connect to server <$CLUSTER_TUI_TOKEN>"'))
    with pytest.raises(UnreachedError, match="server <>"):
        await desk.place(LocalRunner(20), order)
