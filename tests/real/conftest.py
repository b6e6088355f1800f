"""A real Slurm on loopback, and the product installed for its ordinary users."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from tests.support.paths import ROOT

# Not the script's defaults, so that a testbed started by hand is left alone.
_PLACE = {"SLURM_TB_DIR": "/tmp/cluster-tui-test-slurm", "SLURM_TB_PORT": "16900"}


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, timeout=1200, **options)
    assert done.returncode == 0, f"{argv}: {done.stderr.decode(errors='replace')}"
    return done.stdout.decode(errors="replace")


class Testbed:
    folder = Path(_PLACE["SLURM_TB_DIR"])
    script = ("env", *map("=".join, _PLACE.items()), "bash", ROOT / "tests/testbeds/slurm.sh")

    def __init__(self, program):
        self.program = program

    def control(self, step):
        run(*self.script, step)

    def command(self, user, *argv):
        return [*self.script, "as", user, "env", "TERM=xterm-256color", *argv]

    def run(self, user, *argv):
        return run(*self.command(user, *argv))

    def json(self, user, *argv, env=()):
        return json.loads(self.run(user, *env, self.program, *argv, "--json"))

    def wait_until(self, condition):
        deadline = time.monotonic() + 90
        while not condition():
            assert time.monotonic() < deadline, "the testbed did not get there"
            time.sleep(0.2)


@pytest.fixture(scope="session")
def installed():
    """On Debian's Python: ours may lie where other users cannot read."""
    assert os.geteuid() == 0, "the real testbeds need root"
    if subprocess.run(["/usr/bin/python3", "-c", "import ensurepip"]).returncode:
        run("apt-get", "-qq", "update")
        run("apt-get", "-qq", "install", "-y", "python3-venv")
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
    testbed = Testbed(installed)
    try:
        testbed.control("down")  # what an interrupted run left
        testbed.control("up")
        testbed.control("jobs")
        # These would end in the middle of a comparison.
        testbed.run("ingrid", "scancel", "-n", "times-out")
        testbed.run("ingrid", "scancel", "-n", "over-memory")
        brief = ("squeue", "-a", "-h", "-n", "times-out,over-memory")
        testbed.wait_until(lambda: not testbed.run("maya", *brief))
        yield testbed
    finally:
        testbed.control("down")
