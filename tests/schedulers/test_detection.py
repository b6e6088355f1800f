import pytest

from cluster_tui.model.cluster_queries import NODES
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place
from tests.support import stand_ins as kits

SLURM_DOWN = {
    "scontrol": {"--version": "echo slurm 22.05.8", "*": "echo Unable to contact >&2; exit 1"}
}
SLURM_UNSET = {"scontrol": {"*": "echo Could not establish a configuration source >&2; exit 1"}}
NO_CELL = {"qconf": {"*": "echo unable to read qmaster name >&2; exit 1"}}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    return lambda *found: monkeypatch.setenv("PATH", kits.install(tmp_path / "bin", *found))


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ((kits.SLURM, kits.SLURM_WRAPPERS), "Slurm 17.11"),
        ((kits.SLURM, kits.TORQUE), "Slurm 17.11"),
        ((kits.OPENPBS,), "OpenPBS 23.06"),
        ((kits.TORQUE,), "Torque 6.1.3"),
        ((kits.GRID_ENGINE,), "Grid Engine 8.1.9"),
        ((SLURM_UNSET, kits.GRID_ENGINE), "Grid Engine 8.1.9"),
        ((SLURM_DOWN, kits.OPENPBS), "OpenPBS 23.06"),
    ],
)
def test_the_one_that_answers_is_chosen(machine, run, found, words):
    machine(*found)
    assert words in run("status").out.splitlines()[0]


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ((SLURM_UNSET, kits.SLURM_WRAPPERS), "no scheduler found"),
        ((kits.GRID_ENGINE, NO_CELL), "belongs to no Grid Engine cell"),
        ((kits.OPENPBS_DOWN,), "qstat: cannot connect to server head"),
        ((kits.OPENPBS, {"pbsnodes": kits.OPENPBS_DOWN["pbsnodes"]}), "pbsnodes: cannot connect"),
    ],
)
def test_clients_without_a_server_exit_3(machine, run, found, words):
    machine(*found)
    printed = run("status", exit_code=3)
    assert words in printed.err
    assert len(printed.err.splitlines()) == 1


async def test_a_guess_made_while_nothing_answered_is_not_kept(machine):
    machine(SLURM_DOWN, kits.OPENPBS_DOWN)
    (source,) = open_sources(Configuration(), Place(), (), None)
    cluster = Cluster(source)
    assert await cluster.fetch(NODES)
    machine(SLURM_DOWN, kits.OPENPBS)
    assert await cluster.fetch(NODES) is None
    assert (cluster.snapshot.scheduler, len(cluster.snapshot.nodes)) == ("pbs", 7)


def test_an_anonymized_failure_names_no_server(machine, run):
    machine(kits.OPENPBS_DOWN)
    assert "head" not in run("status", "--anonymize", exit_code=3).err


def test_a_side_query_that_fails_is_only_a_notice(machine, run):
    machine(kits.GRID_ENGINE, {"qrstat": {"*": "echo denied; exit 1"}})
    printed = run("jobs")
    assert ("smp4" in printed.out, "qrstat failed: denied" in printed.err) == (True, True)
