"""A user's own script as a full request. tests/real compares many more with the real clients."""

import json
from pathlib import Path

import pytest

from tests.support.paths import FIXTURES

OTHERS = {"pbs": "pbs/openpbs", "gridengine": "gridengine/8.1.9", "oar": "oar/2.5.9"}


def write(lines):
    """The lines have | between them."""
    Path("job.sh").write_text("\n".join(["#!/bin/sh", *lines.split("|"), "./run\n"]))


@pytest.fixture
def dry_run(slurm, run):
    def dry_run(lines, flags="", exit_code=0):
        write(lines)
        return run("submit", "--dry-run", "job.sh", *flags.split(), exit_code=exit_code)

    return dry_run


@pytest.mark.parametrize(
    ("lines", "flags", "totals"),
    [
        ("#SBATCH -N2 --ntasks-per-node=8 -t 1-0 --mem 8G", "", "2 nodes, 16 cores, 16G, for 1d"),
        ("#SBATCH -n 16 --mem-per-cpu=500 -t 45", "", "1 to 16 nodes, 16 cores, 8000M, for 45m"),
        ("#SBATCH -n 16", "--ntasks=8 --time=1:30", "8 cores, default memory, for 2m"),
        ("#SBATCH -N 2 -c 2", "--cores 4", "2 nodes, 8 cores"),
        ("#SBATCH -N 2 -n 16", "--tasks 2", "2 nodes, 4 cores"),
        ("#SBATCH --mem-per-cpu=4G -c 4", "--mem 8G", "4 cores, 8G"),
        ("#SBATCH -N 1 --gpus=a100:1", "--gpus 2", "1 node, 1 core, 2 GPUs"),
        ("#SBATCH --cpus-per-t=3 --ti 5|#SBATCH --tim=7", "", "3 cores"),
        ("#PBS -l nodes=2:ppn=4|#PBS -l walltime=02:00:00", "", "8 cores, default memory, for 2h"),
        ("#SBATCH -c 4|#SBATCH hetjob|#SBATCH -N 2", "", "4 cores, default memory + 2 nodes"),
        ("#SBATCH -c 2|echo|#SBATCH -c 9", "", "2 cores"),
        ("#SBATCH -a 1-5", "--mem=0 --nodes=2-4", "5 array tasks, each 2 to 4 nodes"),
    ],
)
def test_the_totals(dry_run, lines, flags, totals):
    assert totals in dry_run(lines, flags).err.splitlines()[0]


@pytest.mark.parametrize(
    ("lines", "flags", "words"),
    [
        (
            "#SBATCH --ntasks=16",
            "--cores 8",
            "write --cpus-per-task=8 for each task, or --ntasks=8",
        ),
        ("#SBATCH -N 2 --ntasks-per-node=8", "--cores 4", "or --ntasks-per-node=4"),
        ("#SBATCH -n 16 -c 2", "--cores 8", "can mean two things"),
        ("#SBATCH -n 16", "--tasks 2 --cores 4", "give the nodes too"),
        ("#SBATCH -N 2 --gpus=4", "--gpus 2", "write --gpus-per-node=2, or -G 2"),
        ("#SBATCH -c 4|#SBATCH hetjob|#SBATCH -N 2", "--mem 1G", "has 2 components"),
        ("#|#SBATCH --time=soon", "", "job.sh: --time=soon (line 3): write minutes"),
        ("#SBATCH --mem=1.5G", "", "(line 2): write a whole number"),
        ("#SBATCH --nodes = 2", "", "line 2: '2' is not an option"),
        ("#SBATCH \u2013N 2", "", "line 2: '\u2013N' is not an option; its first character"),
        ("#SBATCH -J 'open", "", "line 2: the quote ' is not closed"),
        ("#SBATCH --mem=1G|#SBATCH --mem-per-cpu=1G", "", "(line 3) does not go with --mem=1G"),
        ("", "-w gpu01", "for sbatch's -w, write --nodelist"),
        ("", "-q onejob", "for sbatch's -q, write --qos onejob"),
        ("", "-H --mem 1G --mem-per-cpu=1G", "--mem does not go with --mem-per-cpu=1G; keep"),
        ("", "--epochs 5", "if it is for the script, put -- before it"),
        ("", "--out results", "if it is for the script, put -- before it"),
    ],
)
def test_what_is_unclear_or_wrong_is_named(dry_run, lines, flags, words):
    assert words in dry_run(lines, flags, exit_code=2).err


def test_a_conflicting_directive_is_taken_out_and_the_rest_of_its_line_stays(dry_run):
    printed = dry_run("#SBATCH --mem-per-cpu=4G -J keep|#SBATCH --mem-per-cpu 1G", "--mem 8G")
    assert printed.out.splitlines()[1:3] == ["#SBATCH -J keep", "##SBATCH --mem-per-cpu 1G"]
    assert "Your flags replace --mem-per-cpu=4G (line 2)" in printed.err


def test_an_unknown_option_is_passed_on(slurm, run):
    write("#SBATCH --site-option 7")
    run("submit", "--another=8", "job.sh")
    assert "#SBATCH --site-option 7" in slurm.scripts[0]
    assert "--another=8" in slurm.ran("sbatch")[0]


def test_arguments_stay_words(slurm, run):
    write("")
    run("submit", "job.sh", "a b", "--", "--mem", "$(x)", "--")
    assert slurm.ran("sbatch")[0][-5:] == ("/dev/stdin", "a b", "--mem", "$(x)", "--")


def test_bytes_that_are_not_utf_8_are_sent_and_sent_again(slurm, run):
    script = b"#!/bin/bash\n# C\xe1lculo\n#SBATCH --job-name=tides\n./tides\n"
    Path("job.sh").write_bytes(script)
    run("submit", "job.sh")
    slurm.finish_all("901")
    run("resubmit", "901")
    assert [text.encode(errors="surrogateescape") for text in slurm.scripts] == [script] * 2


@pytest.mark.parametrize(
    ("lines", "variables", "log"),
    [
        ("#SBATCH --job=glacier|#SBATCH --output=%x-%j.out", {}, "glacier-901.out"),
        ("#PBS -N dunes|#PBS -o dunes.log", {}, "dunes.log"),
        ("#SBATCH -o a.out", {"SBATCH_OUTPUT": "%x.%j", "SBATCH_JOB_NAME": "env"}, "env.901"),
        ("#SBATCH -D . -o %x.out", {}, "job.sh.out"),
    ],
)
def test_the_name_and_the_log_are_the_scripts(slurm, document, monkeypatch, lines, variables, log):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    write(lines)
    assert document("submit", "job.sh")["output"] == str(Path.cwd() / log)
    assert ("--job-name=job.sh" in slurm.ran("sbatch")[0]) == log.startswith("job.sh")


@pytest.mark.parametrize("start", ["$HOME", "~"])
def test_a_log_in_the_home_on_grid_engine(run, monkeypatch, tmp_path, start):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(f"#$ -N kelp|#$ -cwd|#$ -j y|#$ -o {start}/logs/$JOB_NAME.$JOB_ID.out")
    argv = ("submit", "--replay", FIXTURES / OTHERS["gridengine"], "--dry-run", "job.sh")
    assert f"There is no folder {tmp_path}/logs." in run(*argv, exit_code=1).err
    (tmp_path / "logs").mkdir()
    run(*argv)


@pytest.mark.parametrize(
    ("cluster", "lines", "flags", "totals", "option"),
    [
        (
            "pbs",
            "#PBS -l select=2:ncpus=4:mem=2gb,place=scatter|#PBS -l walltime=1:00:00",
            "--mem 3G",
            "2 nodes, 8 cores, 6G, for 1h",
            "select=2:ncpus=4:mem=3072mb",
        ),
        ("oar", "#OAR -l nodes=2/core=2,walltime=1:30", "--cores 1", "2 cores", "core=1"),
    ],
)
def test_a_flag_keeps_the_rest_of_a_size(run, cluster, lines, flags, totals, option):
    write(lines)
    source = ("--replay", FIXTURES / OTHERS[cluster], "--force")
    printed = run("submit", *source, "--dry-run", "job.sh", *flags.split())
    assert totals in printed.err.splitlines()[0]
    assert option in printed.out.splitlines()[-1]


def test_plan_finds_the_slot_of_a_script_and_books_nothing(run):
    write("#SBATCH -p gpu -N 2 --gres=gpu:4 -t 8:00:00")
    demo = ("--demo", "--now", 1798193400, "--json")
    of_flags = json.loads(run("plan", *demo, "-N", 2, "--gpus", 4, "-w", "8h").out)["slot"]
    of_script = json.loads(run("plan", *demo, "job.sh").out)["slot"]
    assert (of_script["start"], of_script["end"]) == (of_flags["start"], of_flags["end"])
    assert "is not booked" in run("plan", "--demo", "job.sh", "-y", exit_code=2).err


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_other_line_ends_give_the_same_job(slurm, run, end):
    Path("job.sh").write_text(end.join(["#!/bin/sh", "#SBATCH -c 2", "./run", ""]), newline="")
    assert "2 cores" in run("submit", "job.sh").err
    assert slurm.scripts == ["#!/bin/sh\n#SBATCH -c 2\n./run\n"]
