"""On Grid Engine, `submit` gives the job that qsub gives, and `change` alters such a job."""

import re
import tempfile
from pathlib import Path

import pytest

from tests.support.job_client import Client

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
USER = "carol"
NOT_COMPARED = ("job_number", "exec_file", "submission_time", "script_file", "context", "sched")

# A script's lines, with | between them, and then our flags and those of qsub that mean the same.
CASES = {
    "bare": ("", "", ""),
    "threads": ("#$ -N kelp -pe smp 2|#$ -l h_rt=600,h_vmem=500M", "", ""),
    "mpi": ("#$ -pe mpi 4-8|#$ -q all.q", "", ""),
    "gpu": ("#$ -q gpu.q -l gpu=1 -l h_rt=1:00:00", "", ""),
    "array": ("#$ -t 2-20:3 -tc 2|#$ -o $JOB_NAME.$TASK_ID.out -j y", "", ""),
    "after a command": ("echo|#$ -N late", "", ""),
    "soft": ("#$ -soft -l arch=none -hard -l h_rt=60", "", ""),
    "variables": ("#$ -v A=1,B=2 -m ea -M a@b.org -p -5 -r y", "", ""),
    "latin-1": ("# r\udce9sum\udce9|#$ -N tides", "", ""),
    "time": ("#$ -l h_rt=600,h_vmem=500M", "-t 20m", "-l h_rt=0:20:00"),
    "cores": ("#$ -pe smp 2", "--cores 4", "-pe smp 4"),
    "memory": ("#$ -pe smp 2 -l h_vmem=1G", "--mem 1G", "-l h_vmem=512M"),
}


@pytest.fixture
def user(gridengine, scratch):
    (folder := Path(tempfile.mkdtemp(dir=scratch))).chmod(0o777)
    before = ("env", "-C", folder, f"XDG_STATE_HOME={folder}/state", "CLUSTER_TUI_MIN_INTERVAL=1")
    program = (gridengine.program, "--scheduler", "gridengine")
    client = Client(gridengine.command(USER, *before, *program), folder)
    client.native = lambda *argv: gridengine.run(USER, *before, *argv).strip()
    return client


def qsub(user, lines, *words):
    """The script names its folder and shell, for which our defaults are not those of qsub."""
    text = "\n".join(["#!/bin/sh", "#$ -cwd -S /bin/sh -h", *lines.split("|"), ""])
    (user.folder / "job.sh").write_bytes(text.encode(errors="surrogateescape"))
    return user.native("qsub", "-terse", *words, "job.sh", "a b").partition(".")[0]


def shown(user, job):
    lines = user.native("qstat", "-j", job).splitlines()
    fields = (re.split(r": +", line, maxsplit=1) for line in lines if re.match(r"\w.*: ", line))
    seconds = {"h_rt=0:20:00": "h_rt=1200"}
    return {
        key: sorted(seconds.get(item, item) for item in value.split(","))
        for key, value in fields
        if not key.startswith(NOT_COMPARED)
    }


@pytest.mark.parametrize("case", CASES)
def test_the_same_job(user, case):
    lines, our_flags, their_flags = CASES[case]
    theirs = qsub(user, lines, *their_flags.split())
    try:
        ours = user.json("submit", *our_flags.split(), "job.sh", "a b")["id"]
        assert shown(user, ours) == shown(user, theirs)
    finally:
        user.native("qdel", "job.sh" if "-N" not in lines else re.search(r"-N (\w+)", lines)[1])


def test_a_job_from_plain_qsub_is_changed_and_rerun(user):
    other = qsub(user, "true")
    lines = '#$ -pe smp 2 -l h_rt=600 -j y -o out.$JOB_ID|echo "$1 $NSLOTS"'
    job = qsub(user, lines, "-hold_jid", other)
    try:
        user.json("change", job, "--cores", "1", "-t", "5m", "--name", "new", "-d", "none")
        assert shown(user, job)["hard resource_list"] == ["h_rt=300"]
        user.json("release", job)
        assert user.outcomes(job, exit_code=0) == [(None, "completed", 0)]
    finally:
        user.native("qdel", other)
    assert user.run("log", job).stdout == "a b 1\n"
    rerun = user.json("resubmit", job)["id"]
    assert shown(user, rerun)["job_name"] == ["new"]
    user.native("qdel", rerun)
