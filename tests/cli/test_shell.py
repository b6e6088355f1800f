"""What `shell` would run on each scheduler, and what it refuses."""

import re
import shlex

import pytest

from tests.support.paths import DEMO_TIME, FIXTURES, SLURM

DEMO = ("--demo", "--now", DEMO_TIME)


@pytest.fixture(autouse=True)
def _with_a_known_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHELL", "/bin/zsh")


@pytest.fixture
def line(run):
    def line(*words):
        printed = run("shell", "--dry-run", *words).out.strip()
        return re.sub(r"shell-[0-9a-f]{6}", "shell", printed)

    return line


def test_without_fields_it_is_small_and_short(fake_slurm, line):
    assert line() == (
        "srun --quiet --overlap --job-name=shell --nodes=1 --time=1:00:00 --pty -- /bin/zsh"
    )


def test_it_goes_where_it_can_start_now_within_that_partitions_time(fake_slurm, line):
    fake_slurm.partitions = (
        "PartitionName=batch Default=YES MaxTime=2-00:00:00 Nodes=cpu[01-06] State=DOWN\n"
        "PartitionName=debug Default=NO MaxTime=00:30:00 Nodes=cpu[01-02],gpu01 State=UP\n"
        "PartitionName=gpu Default=NO MaxTime=1-00:00:00 Nodes=gpu[01-02] State=UP\n"
    )
    assert {"--partition=debug", "--time=0:30:00"} <= set(line().split())


def test_a_site_that_gives_all_memory_by_default_is_asked_for_little(fake_slurm, line):
    fake_slurm.configuration |= {"SelectTypeParameters": "CR_CORE_MEMORY"}
    assert "--mem=4096M" in line("--cores", "2")


def test_sbatchs_options_and_variables_reach_srun(fake_slurm, line, monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "astro")
    monkeypatch.setenv("SBATCH_MEM_PER_NODE", "3G")
    monkeypatch.setenv("SBATCH_REQUEUE", "1")
    words = shlex.split(line("--time=45", "--ntasks=2", "--x11", "--", "printf", "-v $x"))
    assert {"--account=astro", "--time=45", "--ntasks=2", "--x11"} <= set(words)
    assert words[-3:] == ["--", "printf", "-v $x"]
    assert {"--time=1:00:00", "--requeue", "--mem=3G"} & set(words) == {"--mem=3G"}


@pytest.mark.parametrize("name", ["--name=train", "--job-name=train", "--extra=-J train"])
def test_the_name_is_never_that_of_another_job(fake_slurm, run, name):
    names = r"(?:--job-name=|-J )(\S+)"
    (found,) = re.findall(names, run("shell", name, "--dry-run").out)
    assert re.fullmatch("train-[0-9a-f]{6}", found)
    assert re.findall(names, run("shell", name, "--keep", "--dry-run").out) == ["train-kept-shell"]


@pytest.mark.parametrize(
    ("folder", "start"),
    [("pbs/openpbs", "qsub -I -N shell "), ("gridengine/8.1.9", "qrsh -now n -N shell ")],
)
def test_other_schedulers(line, folder, start):
    assert line("--replay", FIXTURES / folder, "--force").startswith(start)


def test_the_demo_says_what_would_run(run):
    assert "--gres=gpu:1" in run("shell", "--gpus", "1", *DEMO).out
    assert "--jobid=48683" in run("shell", "48683", *DEMO).out
    assert "tmux" in run("shell", "--keep", *DEMO).out


@pytest.mark.parametrize(
    ("words", "exit_code", "message"),
    [
        ((), 2, "needs a terminal"),
        (("--read-only", "--", "true"), 2, "read-only"),
        (("--forward", "8888"), 2, "goes with --ssh"),
        (("--forward", "99999"), 2, "not a port"),
        (("--node", "cpu01"), 2, "--hosts"),
        (("5", "--gpus", "1"), 2, "--gpus is for a new shell"),
        (("--keep", "--", "true"), 2, "neither with a command"),
        (("--no-requeue", "--", "true"), 2, "for batch jobs"),
        (("--cores", "9999", "--", "true"), 1, "could not run"),
        (("5", "--", "true"), 1, "does not run (failed)"),
        (("6", "--", "true"), 1, "tomas's"),
        (("7", "--", "true"), 2, "name one task"),
        (("--replay", SLURM / "22.05", "--", "true"), 2, "saved picture"),
    ],
)
def test_refusals(fake_slurm, run, words, exit_code, message):
    fake_slurm.add("5", state="FAILED", code=1)
    fake_slurm.add("6", state="RUNNING", user="tomas")
    for task in "12":
        fake_slurm.add(f"7_{task}", state="RUNNING")
    assert message in run("shell", *words, exit_code=exit_code).err
