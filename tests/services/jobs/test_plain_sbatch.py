"""Reruns and logs of jobs that we did not submit, and reruns with other fields."""

from pathlib import Path

import pytest

SCRIPT = "#!/bin/sh\n#SBATCH -J reef\n#SBATCH -o logs/%x.%j.%N.out\n./reef\n"


@pytest.fixture
def failed(slurm):
    """Adds a failed job with this submit line, which the controller has forgotten."""
    Path("reef.sh").write_text(SCRIPT)
    Path("logs").mkdir()

    def failed(line, **fields):
        told = {"state": "FAILED", "queued": False, "directory": str(Path.cwd())} | fields
        return slurm.add("5", "reef", arguments=tuple(line.split()), **told)

    return failed


def test_the_submit_line_is_repeated_as_data(slurm, run, failed):
    failed("--hold -t 5 --comment=$(>hit) reef.sh `id`;x")
    assert "may have changed" in run("resubmit", "5").err
    (argv,) = slurm.ran("sbatch")
    assert argv[2:] == ("--time=5", "--comment=$(>hit)", "/dev/stdin", "`id`;x")
    assert (slurm.scripts, Path("hit").exists()) == ([SCRIPT], False)


def test_the_script_that_slurm_kept_is_preferred(slurm, run, failed):
    failed("reef.sh", queued=True, script=SCRIPT.replace("./reef", "./old"))
    assert "reef.sh has changed" in run("resubmit", "5").err
    assert "./old" in slurm.scripts[0]


def test_a_wrapped_command_is_rebuilt(slurm, run, failed):
    failed("-J reef --wrap python fit.py --epochs 3")
    run("resubmit", "5")
    assert slurm.scripts[0].endswith("\npython fit.py --epochs 3\n")


def test_a_line_that_can_be_read_in_two_ways_is_not_sent(slurm, run, failed):
    failed("--wrap python fit.py --output x")
    assert "--output x is unclear" in run("resubmit", "5", exit_code=2).err
    assert not slurm.scripts


def test_a_script_that_is_gone_can_be_named(slurm, run, failed):
    failed("gone.sh")
    assert "name it with --script" in run("resubmit", "5", exit_code=2).err
    run("resubmit", "5", "--script", "reef.sh")
    assert slurm.scripts == [SCRIPT]


def test_later_reruns_keep_fields_and_repeat_the_caveats(slurm, run, failed):
    failed("--mem-per-cpu=50 reef.sh a b")
    run("resubmit", "5", "--mem", "8G")
    slurm.finish_all("901")
    assert "arguments are split at spaces" in run("resubmit", "5").err
    for argv in slurm.ran("sbatch"):
        assert [word for word in argv if word.startswith("--mem")] == ["--mem=8192M"]


def test_a_dependency_follows_its_parents_rerun(slurm, run):
    run("submit", "--wrap", "./parent")
    run("submit", "--wrap", "./child", "-d", "afterok:901")
    run("submit", "--wrap", "./sibling", "-d", "afterok:901")
    slurm.tasks["901"].end("FAILED", 1)
    slurm.tasks["902"].end("CANCELLED", started=False)
    assert "resubmit that first" in run("resubmit", "902", exit_code=1).err
    assert "Now waiting for 904: 903" in run("resubmit", "901").err
    run("resubmit", "902")
    assert {slurm.tasks[id].shown["Dependency"] for id in ("903", "905")} == {"afterok:904"}


def test_a_forgotten_log_is_found_and_called_a_guess(run, document, failed):
    failed("-o logs/custom-%j.log reef.sh")
    assert "our best guess" in run("log", "5", exit_code=1).err
    Path("logs/custom-5.log").write_text("found\n")
    log = document("log", "5")
    assert (log["lines"], log["guessed"]) == (["found"], True)


def test_the_log_of_a_running_job_with_the_node_in_its_name(slurm, run, failed):
    run("submit", "reef.sh")
    slurm.tasks["901"].state = "RUNNING"
    Path("logs/reef.901.n7.out").write_text("step 1 of 9\n")
    Path("logs/reef.9011.n7.out").write_text("another job\n")
    assert run("log", "901").out == "step 1 of 9\n"


def test_the_arguments_of_a_script_that_is_gone_are_not_run_as_a_command(slurm, run, failed):
    failed("gone.sh --wrap 80 in.txt")
    assert "may be an argument of a script" in run("resubmit", "5", exit_code=2).err


def test_a_rerun_keeps_what_a_variable_gave_the_job(slurm, run, failed):
    failed("reef.sh", shown={"Partition": "debug", "TimeLimit": "00:09:00"})
    run("resubmit", "5")
    assert {"debug", "0:09:00"} <= set(slurm.tasks["901"].shown.values())


def test_a_log_has_the_host_name_where_slurm_shows_that_of_the_node(run, failed):
    shown = {"BatchHost": "smt01", "StdOut": f"{Path.cwd()}/logs/reef-smt01-5.out"}
    failed("reef.sh", queued=True, shown=shown)
    Path("logs/reef-vm-5.out").write_text("found\n")
    assert run("log", "5").out == "found\n"
