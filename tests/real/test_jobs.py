"""The dashboard, odd names and workloads on the real schedulers, as an ordinary user."""

import re
import shlex
import tempfile
from pathlib import Path

import pytest

from tests.support.job_client import TESTBEDS, on_a_testbed
from tests.support.testbeds import Terminal

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
ODD = ["a b", "it's", 'say "x"', "$(touch hit)", "new\nline", "é"]
NAME = "${SLURM_JOB_NAME:-${OAR_JOB_NAME:-$JOB_NAME}}"


@pytest.fixture(scope="module", params=TESTBEDS)
def client(request, testbeds, scratch):
    return on_a_testbed(testbeds, request.param, scratch)()


def test_from_the_grid_to_a_slot_the_form_the_log_and_a_rerun(client):
    mark = f"{client.folder}/tried"
    command = rf"printf '1%%\r\033[32mcafé %s\n' $((6 * 7)); [ -e {mark} ] || ! touch {mark}"
    with Terminal(client.start, size=(80, 24)) as terminal:
        # A warning of maintenance shortens "running".
        terminal.wait_for(lambda text: re.search(r"\d run(ning)?, \d", text))
        terminal.send("4\t\t1m\t1\r")
        terminal.wait_for(" now ")
        terminal.send("s")
        terminal.wait_for(lambda text: re.search(r"Run .*Walltime +1m", text, re.DOTALL))
        terminal.send(f"{command}\r")
        terminal.wait_for("Submit this job?")
        terminal.send("yy")
        terminal.wait_for("Submitted     job")
        terminal.send("o")
        terminal.wait_for(" café 42")
        terminal.wait_for("· failed")
        terminal.send("R")
        terminal.wait_for("Submit this again?")
        terminal.send("y")
        terminal.wait_for("Submitted     job")
        terminal.send("6/printf\r")
        terminal.wait_for(lambda text: re.search(r" printf +completed", text))
        terminal.wait_for(lambda text: re.search(r" printf +failed .* rerun as", text))


def test_odd_names_and_paths_arrive_intact_or_are_refused(client):
    client.output_of(shlex.join(["mkdir", *(text.replace("\n", "") for text in ODD)]))
    jobs, expected = [], []
    for text in ODD:
        for flag, value, command, seen in (
            ("--name", text, f'echo "name {NAME}" >>{client.folder}/seen', f"name {text}"),
            ("-D", f"{client.folder}/{text}", 'echo "in ${PWD##*/}" >>../seen', f"in {text}"),
            ("--output", f"{text}.log", "echo output", f"{text}.log:output"),
        ):
            if (done := client.try_to_submit(command, flag, value)).returncode:
                assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr
                assert flag.replace("-D", "--chdir") in done.stderr
            else:
                jobs.append(done.stdout.strip())
                expected.append(seen)
    assert {"in a b", "in é", "a b.log:output", "é.log:output"} <= set(expected)
    client.outcomes(*jobs, exit_code=0)
    found = client.output_of("cat seen; grep -H output *.log; find . ~ -name hit")
    assert sorted(found.splitlines()) == sorted(expected)


def test_a_workload_runs_to_its_end(client, scratch):
    folder = tempfile.mkdtemp(dir=scratch)
    Path(folder).chmod(0o777)
    client.json("workload", "prepare", "example:class.properties", "--out", folder)
    found = client.json("workload", "run", folder, "--first", 5, "--speed", 12, "-y")
    assert (found["jobs"], found["completed"], len(found["ids"])) == (5, 5, 5)
    assert 0 <= found["mean_wait"] <= found["max_wait"] < found["makespan"]


def test_an_interrupted_workload_offers_to_cancel_only_its_own(client):
    other = client.submit("sleep 600", "-t", "10m")
    argv = ["workload", "run", "example:week.swf", "--first", "30", "--scale", "0.01"]
    with Terminal([*client.start, *argv], size=(100, 60)) as terminal:
        terminal.wait_for("Submit 30 jobs? [y/N]")
        terminal.send("y\r")
        terminal.wait_for("1 of 30 submitted")
        terminal.send("\x03")
        terminal.wait_for("Cancel the 1 job of wl-")
        terminal.send("y\r")
        terminal.wait_for("cancelled 1 job")
        assert terminal.wait_for_exit() == 130
    assert client.run("cancel", other).stdout == f"cancelled {other}\n"
