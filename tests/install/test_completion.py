"""The completion scripts, in the real shells."""

import shutil

import pytest

from tests.support.paths import PROGRAM
from tests.support.testbeds import Terminal, install, run

pytestmark = [pytest.mark.install, pytest.mark.timeout(600)]
SHELLS = {
    "bash": ("bash --norc", "source ./_cluster-tui"),
    "zsh": ("zsh -f", "fpath=($PWD $fpath); autoload -U compinit; compinit -u -D"),
    "fish": ("fish --no-config", "set -g fish_autosuggestion_enabled 0; source ./_cluster-tui"),
}
TYPED = {
    "resub": "resubmit",
    "workload sim": "workload simulate",
    "nodes --zoom ba": "nodes --zoom bars",
    "--demo submit --wallt": "--demo submit --walltime",
    "submit my-sc": "submit my-script.sh",
    "--scheduler grid": "--scheduler gridengine",
    "--ssh head us": "--ssh head usage",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, tmp_path, monkeypatch):
    if not shutil.which(shell):
        install(shell)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my-script.sh").touch()
    (tmp_path / "_cluster-tui").write_text(run(PROGRAM, "completion", shell))
    (tmp_path / "cluster-tui").write_text('#!/bin/sh\necho "<$*>"\n')
    (tmp_path / "cluster-tui").chmod(0o755)
    start, load = SHELLS[shell]
    env = {"HOME": str(tmp_path), "PATH": f"{tmp_path}:/usr/bin:/bin"}
    with Terminal(start.split(), env=env) as terminal:
        terminal.send(f"{load}; cluster-tui ready\r")
        terminal.wait_for("<ready>")
        for typed, completed in TYPED.items():
            terminal.send(f"cluster-tui {typed}\t\r")
            terminal.wait_for(f"<{completed}>")
