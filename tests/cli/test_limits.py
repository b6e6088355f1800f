"""Input past a limit is refused, under a cap on memory and processor time."""

import gzip
import os
import resource
import subprocess

import pytest

from tests.support import stand_ins
from tests.support.paths import PROGRAM, SLURM

pytestmark = pytest.mark.stress
MIB = 2**20
JOB = next(line for line in (SLURM / "22.05/scontrol-job.txt").open() if "=RUNNING" in line)


def capped(*argv, memory=1_500, **env):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (memory * MIB, memory * MIB))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    options = {"capture_output": True, "text": True, "preexec_fn": cap, "env": os.environ | env}
    done = subprocess.run([PROGRAM, *argv], **options)
    assert len(done.stderr.splitlines()) <= 2, done.stderr
    return done.returncode, done.stderr


def on(hosts):
    return JOB.replace(" NodeList=", f" NodeList={hosts} Was=")


def entities():
    levels = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    return f'<!DOCTYPE qhost [<!ENTITY e0 "ha">{levels}]><qhost>&e9;</qhost>'


FILES = {
    "one long line": ("scontrol-node.txt.gz", gzip.compress(b"a" * MIB) * 4_000, "bytes"),
    "endless lines": ("scontrol-node.txt.gz", gzip.compress(b"\n" * MIB) * 400, "lines"),
    "entities": ("qhost.xml", entities(), "document type"),
    "nesting": ("resources.json", "[" * MIB, "damaged"),
    "a range": ("scontrol-job.txt", on("n[1-9999999999]"), "100,000 hosts"),
    "a product": ("scontrol-job.txt", on("a[1-9999]b[1-9999]c[1-9999]"), "100,000 hosts"),
    "many ranges": ("scontrol-job.txt", on(",".join(["n[1-99999]"] * 9_999)), "100,000 hosts"),
    "in one bracket": ("scontrol-job.txt", on(f"n[{'1-99999,' * 9_999}1]"), "100,000 hosts"),
    "long names": ("scontrol-job.txt", on("n" * 99_999 + "[1-99999]"), "255 characters"),
    "many lists": (
        "scontrol-job.txt",
        "".join(on(f"n[{first}-99999]") for first in range(999)),
        "hosts in all",
    ),
}


@pytest.mark.parametrize("case", FILES)
def test_a_saved_reply(tmp_path, case):
    name, content, words = FILES[case]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    status, errors = capped("status", "--replay", tmp_path, memory=400)
    assert (status, words in errors) == (2, True), errors


def test_a_command_that_never_stops_printing(tmp_path):
    path = stand_ins.install(tmp_path / "bin", {"scontrol": {"*": "cat /dev/zero"}})
    status, errors = capped("nodes", "--scheduler", "slurm", PATH=path)
    assert (status, "printed more than 536,870,912 bytes" in errors) == (3, True), errors


@pytest.mark.parametrize("tasks", ["1-999999999", ",".join(["1-99999"] * 400)], ids=["one", "many"])
def test_an_array(tasks):
    status, errors = capped("submit", "--demo", "--dry-run", "--wrap", "true", "--array", tasks)
    assert (status, "at most" in errors) == (2, True), errors
