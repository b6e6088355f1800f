"""Only what is certain is refused. Each case would run on some site, and not on another."""

from pathlib import Path

import pytest

DRY_RUN = ("submit", "--dry-run", "--wrap", "true")
SHORT = "".join(
    f"PartitionName={name} MaxTime=01:00:00 State=UP\n\n"
    for name in ("batch Default=YES", "debug", "gpu", "private")
)


@pytest.mark.parametrize(("version", "exit_code"), [("22.05.8", 1), ("23.02.0", 0)])
def test_a_missing_log_folder_counts_until_slurm_makes_it(slurm, run, version, exit_code):
    slurm.configuration["SLURM_VERSION"] = version
    printed = run(*DRY_RUN, "-o", "logs/%x-%j.out", exit_code=exit_code)
    assert ("There is no folder" in printed.err) == bool(exit_code)


@pytest.mark.parametrize("flags", ["-o /only/on/the/nodes/out", "-o logs/out -d 5"])
def test_a_folder_that_may_be_there_for_the_job_is_only_doubtful(slurm, run, flags):
    assert "Doubtful" in run(*DRY_RUN, *flags.split()).err


def test_a_script_is_checked_like_flags(slurm, run):
    Path("job.sh").write_text("#!/bin/sh\n#SBATCH -p gpu --time=3-00:00:00\n")
    assert "gpu allows 1d" in run("submit", "job.sh", exit_code=1).err
    assert not slurm.ran("sbatch")


@pytest.mark.parametrize(
    "flags",
    [
        "-p debug",  # without a time, it gets the partition's
        "-p debug,batch -t 2h",
        "-p debug --time=90 --time-min=10",
        "--ntasks=64",  # spread over several nodes
        "--qos unheard-of --account unheard-of",  # nothing is enforced
    ],
)
def test_what_would_run_is_sent(slurm, run, flags):
    assert "Doubtful" not in run(*DRY_RUN, *flags.split()).err


def test_the_default_memory_counts_only_where_none_is_named(slurm, run):
    slurm.configuration["DefMemPerCPU"] = 64_000
    assert "Doubtful" not in run(*DRY_RUN, "-p", "debug", "-c", 4, "--mem-per-cpu=1G").err


def test_nothing_is_certain_where_a_plugin_rewrites_jobs(slurm, run):
    slurm.configuration["JobSubmitPlugins"] = "lua"
    assert "Doubtful" in run(*DRY_RUN, "-p", "debug", "-t", "2h").err
    assert "--partition" not in run(*DRY_RUN, "--gpus", 1).out


def test_a_variable_names_the_partition(slurm, run, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "debug")
    assert "debug allows 30m" in run(*DRY_RUN, "-t", "5h", exit_code=1).err
    assert "--partition" not in run(*DRY_RUN, "-t", "5m").out


@pytest.mark.parametrize(
    ("setting", "is_chosen"),
    [
        ("PreemptMode=OFF", True),
        ("PreemptMode=CANCEL", False),
        ("Hidden=YES", False),
        ("ReqResv=YES", False),
    ],
)
def test_only_a_plain_partition_is_chosen(slurm, run, setting, is_chosen):
    slurm.partitions = f"{SHORT}PartitionName=long MaxTime=UNLIMITED State=UP {setting}\n"
    printed = run(*DRY_RUN, "-t", "5h", exit_code=0 if is_chosen else 1)
    assert "--partition=long" in printed.out if is_chosen else "can run it: long" in printed.err


@pytest.mark.parametrize(
    ("reason", "words"),
    [
        ("PartitionTimeLimit", "never will"),
        ("PartitionNodeLimit", "may not start"),
        ("QOSMaxCpuPerUserLimit", "has to wait (QOS limit reached)"),
    ],
)
def test_the_reason_is_read_right_after_sending(slurm, run, reason, words):
    def with_the_reason(job_id):
        slurm.tasks["901"].reason = reason
        return job_id

    slurm.answers["sbatch"] = with_the_reason
    assert words in run("submit", "--wrap", "true").err


@pytest.mark.parametrize(
    ("reason", "partitions"),
    [("Constraints", "a"), ("PartitionNodeLimit", "a"), ("PartitionTimeLimit", "a,b")],
)
def test_wait_outlasts_a_reason_that_can_pass(slurm, run, reason, partitions):
    slurm.add("5", reason=reason, shown={"Partition": partitions})
    slurm.on_poll = lambda: len(slurm.ran("squeue")) > 8 and slurm.finish_all()
    run("wait", "5")
