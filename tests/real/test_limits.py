"""The planner against real limits. `make accuracy` tries many more sites."""

import json
import subprocess

import pytest

from tests.support.limit_sites import Site
from tests.support.testbeds import wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
SEED = 14


def told(testbed, user, *argv):
    command = testbed.command(user, testbed.program, *argv, "--json")
    return json.loads(subprocess.run(command, capture_output=True, text=True).stdout)


def test_a_job_starts_when_the_one_that_fills_its_limit_has_run_out_its_time(slurm):
    """It comes first, as it needs the testbed's own limit of one job in the QOS onejob."""
    slurm.control("clear")
    sbatch = "sbatch", "--parsable", "-o/dev/null", "--qos=onejob", "-t1", "--wrap=sleep 999"

    def start_of(job):
        fields = slurm.run("maya", "SLURM_TIME_FORMAT=%s", "squeue", "-hj", job, "-o%t %S").split()
        return int(fields[1]) if fields[0] == "R" else None

    first = slurm.run("maya", *sbatch).strip()
    wait_until(lambda: start_of(first))
    planned = told(slurm, "maya", "plan", "--qos=onejob", "--cores=1", "-w1m")
    assert (planned["verdict"], planned["waits_for"]) == ("later", [first])
    second = slurm.run("maya", *sbatch).strip()
    why = told(slurm, "tomas", "why", second)
    assert (why["limit"]["name"], why["waits_for"]) == ("onejob", [first])
    wait_until(lambda: start_of(second))
    assert abs(start_of(second) - planned["behind_queue"]["start"]) <= 60


def test_the_verdicts_on_a_seeded_site(slurm):
    trials = Site(slurm, SEED).run()
    assert [str(each) for each in trials if not each.is_right or (each.error or 0) > 60] == []
    assert {"now", "later"} <= {each.truth for each in trials}
