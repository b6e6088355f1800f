"""Real schedulers and a real sshd on loopback, and the product installed for ordinary users."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.paths import ROOT
from tests.support.slurm_home import Home
from tests.support.testbeds import GridEngine, Oar, Slurm, Sshd, install, run, wait_until


@pytest.fixture(scope="session")
def installed():
    """On Debian's Python: ours may lie where other users cannot read."""
    assert os.geteuid() == 0, "the real testbeds need root"
    install("python3-venv")
    folder = Path(tempfile.mkdtemp(prefix="cluster-tui-"))
    try:
        folder.chmod(0o755)
        run("/usr/bin/python3", "-m", "venv", folder, umask=0o022)
        run(folder / "bin/pip", "install", ROOT, umask=0o022)
        yield folder / "bin/cluster-tui"
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def slurm(installed):
    with Slurm(installed) as testbed:
        testbed.control("jobs")
        # These would end in the middle of a comparison.
        testbed.run("ingrid", "scancel", "-n", "times-out")
        testbed.run("ingrid", "scancel", "-n", "over-memory")
        wait_until(lambda: not testbed.run("maya", "squeue", "-ah", "-n", "times-out,over-memory"))
        yield testbed


@pytest.fixture(scope="session")
def gridengine(installed):
    with GridEngine(installed) as testbed:
        testbed.submit("alice", "-N", "wide", "-pe", "mpi", "20", "-q", "all.q")
        testbed.submit("bob", "-N", "train", "-pe", "smp", "3", "-l", "gpu=1", "-q", "gpu.q")
        testbed.submit("bob", "-N", "sweep", "-t", "1-9", "-q", "short.q@node03")
        testbed.submit("carol", "-N", "held", "-h")
        testbed.submit("carol", "-N", "broken", "-o", "/no/such/folder/out", "-q", "gpu.q")

        def settled():
            states = [
                line.split()[4]
                for line in testbed.run("alice", "qstat", "-u", "*").splitlines()[2:]
            ]
            return states.count("r") == 4 and "Eqw" in states

        wait_until(settled)
        yield testbed


@pytest.fixture(scope="session")
def oar(installed):
    with Oar(installed) as testbed:
        testbed.control("demo")
        yield testbed


@pytest.fixture(scope="session")
def sshd(slurm):
    with Sshd(slurm) as server:
        yield server


@pytest.fixture(scope="session")
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="cluster-tui-jobs-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def home(slurm, scratch):
    """A user's files on Slurm. Their jobs there are cancelled afterwards."""
    with Home(slurm, Path(tempfile.mkdtemp(dir=scratch))) as made:
        yield made
