"""Real schedulers and a real sshd on loopback, and the product installed for ordinary users.

The tests mostly wait, so they run in lanes, side by side. A lane is one process, which starts
testbeds of its own when its tests first need them.
"""

import fcntl
import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from tests.support.slurm_home import Home
from tests.support.testbeds import SLURM_RELEASES, Debian, GridEngine, Oar, Slurm, Sshd

# A module has a lane for each testbed that it is run on; these modules and tests join another's.
# The Makefile starts a process for each lane. Any further lanes would wait their turn.
JOINS = {
    "test_ssh": "test_slurm",
    "test_contract": "test_jobs",
    "test_as_sbatch": "test_slurm_defaults",
    "test_any_job": "test_planner",
    "test_submissions_are_neither_lost_nor_doubled": "test_slurm_defaults",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("real"):
            item.add_marker(pytest.mark.xdist_group(lane_of(item)))


def lane_of(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    if not (testbed := chosen.get("release") or chosen.get("client") or chosen.get("clients")):
        return "others"
    module = item.path.stem
    return f"{JOINS.get(item.originalname) or JOINS.get(module, module)}-{testbed}"


class Testbeds:
    """Each is started once, and stays up until the stack closes."""

    def __init__(self, shelf, stack):
        self._shelf, self._stack, self._started = shelf, stack, {}

    def named(self, name):
        """The name is `gridengine`, `oar`, or a release of Slurm."""
        if name in SLURM_RELEASES:
            return self._once(name, lambda: Slurm(name, self._shelf))
        kind = {"gridengine": GridEngine, "oar": Oar}[name]
        return self._once(name, lambda: kind(Debian("bookworm", self._shelf)))

    def slurm_as_it_comes(self, release):
        return self._once(f"defaults {release}", lambda: Slurm(release, self._shelf, "defaults"))

    def sshd(self, release):
        return self._once(f"sshd {release}", lambda: Sshd(self.named(release)))

    def _once(self, key, make):
        if key not in self._started:
            self._started[key] = None
            self._started[key] = self._stack.enter_context(make())
        assert self._started[key], f"{key} did not start for an earlier test"
        return self._started[key]


@pytest.fixture(scope="session")
def shelf(testrun_uid):
    """A folder that all lanes share. The last to leave removes it."""
    assert os.geteuid() == 0, "the real testbeds need root"
    (folder := Path(f"/tmp/cluster-tui-test-{testrun_uid[:8]}")).mkdir(exist_ok=True)
    folder.chmod(0o755)
    with (folder / "lanes.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        yield folder
        fcntl.flock(lock, fcntl.LOCK_UN)
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def scratch(shelf):
    """It goes with the shelf, when no job can write to it any more."""
    (folder := Path(tempfile.mkdtemp(dir=shelf))).chmod(0o777)
    return folder


@pytest.fixture(scope="session")
def testbeds(shelf):
    with ExitStack() as stack:
        yield Testbeds(shelf, stack)


@pytest.fixture(params=SLURM_RELEASES)
def release(request):
    return request.param


@pytest.fixture
def slurm(testbeds, release):
    return testbeds.named(release)


@pytest.fixture
def sshd(testbeds, release):
    return testbeds.sshd(release)


@pytest.fixture
def gridengine(testbeds):
    return testbeds.named("gridengine")


@pytest.fixture
def oar(testbeds):
    return testbeds.named("oar")


@pytest.fixture
def home(slurm, scratch):
    """A user's files on Slurm. Their jobs there are cancelled afterwards."""
    with Home(slurm, Path(tempfile.mkdtemp(dir=scratch))) as made:
        yield made
