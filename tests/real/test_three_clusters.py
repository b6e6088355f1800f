"""Slurm over SSH, Grid Engine here and OAR over the web, all at once."""

import json
import re
import shutil

import pytest

from tests.support.testbeds import Terminal, run

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]


@pytest.fixture
def sshd(testbeds):
    """Of this machine's release, whose maya is also Grid Engine's user."""
    return testbeds.sshd("22.05")


@pytest.fixture
def all_three(sshd, gridengine, oar):
    (config := sshd.folder / "clusters.toml").write_text(f"""
        interval = 2
        [clusters.far]
        ssh = "hopper"
        [clusters.here]
        [clusters.web]
        url = "{oar.variables["OAR_API_ANON_URL"]}"
    """)
    config.chmod(0o644)
    path = f"PATH={sshd.folder}:{gridengine.variables['PATH']}"
    return lambda *argv: gridengine.command(
        "maya", path, gridengine.program, "--config", config, *argv
    )


def test_one_dashboard_shows_all_three(all_three):
    rows = (
        r"far +Slurm 22\S+ +12 .* \d+ +\d+ ",
        r"here +Grid Engine 8\S+ +5 .* 4 +9 ",
        r"web +OAR 2\S+ +10 .* 5 +8 ",
    )
    with Terminal(all_three()) as terminal:
        terminal.wait_for(lambda text: all(re.search(row, text) for row in rows))
        for key, node in (("\r", "smt01"), ("c", "node04"), ("c", "birch-1"), ("c", "smt01")):
            terminal.send(key)
            terminal.wait_for(node)
        terminal.send("q")
        assert terminal.wait_for_exit() == 0


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_a_capture_of_all_three_replays_to_the_same_totals(all_three, sshd, options):
    def totals(*argv):
        return [
            each["totals"]
            for each in json.loads(run(*all_three("status", "--json", *argv)))["clusters"]
        ]

    (folder := sshd.folder / f"capture{len(options)}").mkdir()
    shutil.chown(folder, "maya")
    run(*all_three("capture", folder, *options))
    assert totals("--replay", folder) == totals()
    text = "".join(path.read_text() for path in folder.rglob("*.*") if path.is_file())
    names = "maya tomas ingrid alice carol biolab cryoem cpu01 node01 alder site.test"
    names += " uneven-mpi /home DIMM testbed"
    assert [name for name in names.split() if name in text] == ([] if options else names.split())
