"""Each way to install, by an ordinary user who has no network and no checkout."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from cluster_tui import __version__
from tests.support.paths import ROOT
from tests.support.testbeds import Terminal, run

pytestmark = [pytest.mark.install, pytest.mark.timeout(1200)]
AS_A_USER = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups") * (os.getuid() == 0)
# The first is tried for every change: the real testbeds use pip, on Python 3.11 and 3.13.
WAYS = [
    ("3.12", "pipx", "wheel"),
    pytest.param("3.12", "pip", "git", marks=pytest.mark.packaging),
    pytest.param("3.11", "pip", "wheel", marks=pytest.mark.packaging),
    pytest.param("3.11", "uv", "git", marks=pytest.mark.packaging),
    pytest.param("3.13", "uv", "wheel", marks=pytest.mark.packaging),
    pytest.param("3.13", "pipx", "git", marks=pytest.mark.packaging),
]


@pytest.fixture(scope="module")
def shelf():
    """The wheel, a repository and the installers, where any user can read them."""
    before = os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="cluster-tui-install-") as name:
        (folder := Path(name)).chmod(0o755)
        repository = folder / "repository"
        for file in run("git", "ls-files", "-z", cwd=ROOT).split("\0")[:-1]:
            (repository / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / file, repository / file)
        author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for words in (("init",), ("add", "."), (*author, "commit", "-m", "All")):
            run("git", *words, cwd=repository)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, repository)
        if AS_A_USER:  # git refuses another user's repository
            run("chown", "-R", "nobody", repository)
        yield folder
    os.umask(before)


def python_with_wheels(shelf, version):
    """As the manual tells for a login node without internet."""
    python, wheels = shelf / version / "bin/python", shelf / f"wheels-{version}"
    if not wheels.exists():
        packages = ("-c", "conda-forge", f"python={version}", "pip")
        run("micromamba", "create", "-qy", "--always-copy", "-p", shelf / version, *packages)
        tools = ("hatchling", "pip", "pipx", "uv")
        run(python, "-m", "pip", "wheel", "-w", wheels, *shelf.glob("*.whl"), *tools)
    return python, wheels


@pytest.mark.parametrize(("version", "installer", "origin"), WAYS)
def test_the_installed_command_has_all_its_files(shelf, version, installer, origin):
    python, wheels = python_with_wheels(shelf, version)
    (home := shelf / f"home-{installer}-{origin}").mkdir()
    if AS_A_USER:
        shutil.chown(home, "nobody")
    variables = {"HOME": home, "PATH": os.defpath, "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    variables |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": wheels}
    user = (*AS_A_USER, "env", "-i", "-C", home, *(f"{k}={v}" for k, v in variables.items()))
    source = next(shelf.glob("*.whl")) if origin == "wheel" else f"git+file://{shelf}/repository"

    run(*user, python, "-m", "venv", "venv")
    program = home / ("venv" if installer == "pip" else ".local") / "bin/cluster-tui"
    if installer != "pip":
        run(*user, "venv/bin/pip", "install", installer)
    offline = ("--no-index", "--find-links", wheels, "--python", python)
    words = ("tool", "install", *offline) if installer == "uv" else ("install",)
    run(*user, f"venv/bin/{installer}", *words, source)

    assert run(*user, program, "--version") == f"cluster-tui {__version__}\n"
    checks = json.loads(run(*user, program, "doctor", "--demo", "--json"))["checks"]
    told = {check["subject"]: check["text"] for check in checks}
    assert f" in {home}/" in told["Program"]
    assert told["Python"].startswith(f"{version}.")
    preset = ("--preset", "gaussian", "--input", "water.com", "--dry-run")
    for scheduler in ("slurm/22.05", "gridengine/8.1.9", "oar/2.5.9", "pbs/openpbs"):
        saved = ("--replay", shelf / "repository/fixtures" / scheduler)
        assert "g16" in run(*user, program, "submit", *saved, *preset, "--force")
    assert "242 jobs" in run(*user, program, "workload", "simulate", "example:week.swf")
    with Terminal([*user, program, "--demo"], size=(80, 24)) as terminal:
        terminal.wait_for("cpu01")
        terminal.send("5")
        terminal.wait_for("Walltime")
        terminal.send("q")
        assert terminal.wait_for_exit() == 0
