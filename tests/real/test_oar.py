import re
import subprocess

import pytest

from tests.support.testbeds import Terminal

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
USER = "nobody"  # OAR's users exist only inside its testbed
LOGIN = ("CLUSTER_TUI_USERNAME=alice", "CLUSTER_TUI_PASSWORD=alice-pw")


def test_the_totals_equal_those_in_oars_database(oar):
    cores = "FROM resources r WHERE r.type = 'default'"
    running = "SELECT assigned_moldable_job FROM jobs WHERE state = 'Running'"
    assigned = f"SELECT resource_id FROM assigned_resources WHERE moldable_job_id IN ({running})"
    held = f"{cores} AND r.resource_id IN ({assigned})"
    queries = {
        "nodes": f"count(DISTINCT network_address) {cores}",
        "cores_total": f"count(*) {cores}",
        "cores_allocated": f"count(*) {held}",
        "gpus_total": f"count(DISTINCT gpu) {cores}",
        "gpus_allocated": f"count(DISTINCT gpu) {held}",
        "jobs_running": "count(*) FROM jobs WHERE state = 'Running'",
        "jobs_pending": "count(*) FROM jobs WHERE state IN ('Waiting', 'Hold')",
    }
    expected = {key: int(oar.sql(f"SELECT {query}")) for key, query in queries.items()}
    anonymous = oar.totals(USER, "--url", oar.variables["OAR_API_ANON_URL"])
    assert {key: anonymous[key] for key in expected} == expected
    assert oar.totals(USER, "--url", oar.variables["OAR_API_URL"], env=LOGIN) == anonymous
    assert expected["cores_allocated"] == 35


def test_a_wrong_password_is_one_message(oar):
    argv = (
        LOGIN[0],
        "CLUSTER_TUI_PASSWORD=guess",
        oar.program,
        "status",
        "--url",
        oar.variables["OAR_API_URL"],
    )
    done = subprocess.run(oar.command(USER, *argv), capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1)
    assert "the login was refused" in done.stderr


def test_a_job_from_outside_appears(oar):
    argv = (*LOGIN, oar.program, "--url", oar.variables["OAR_API_URL"], "--interval", "1")
    with Terminal(oar.command(USER, *argv)) as terminal:
        terminal.wait_for(lambda text: re.search(r"alder-2 +\?  \.{3}\?{5}", text))
        submit = (
            "oarsub",
            "-n",
            "outside",
            "-l",
            "core=2,walltime=0:10",
            "-p",
            "host='alder-2.site.test'",
        )
        number = re.search(r"OAR_JOB_ID=(\d+)", oar.control("_as", "bob", *submit, "sleep 500"))[1]
        try:
            terminal.wait_for(lambda text: re.search(r"alder-2 +\?  \.\?{7}", text))
            terminal.send("2")
            terminal.wait_for(lambda text: re.search(r"outside .* running .* alder-2", text))
            assert all(word in terminal.text for word in ("besteffort", "reserved", "predicted"))
        finally:
            oar.control("_as", "bob", "oardel", number)
        terminal.wait_for(lambda text: "outside" not in text)


def test_shell_prints_the_line_for_the_front_end(oar):
    argv = *LOGIN, oar.program, "shell", "--cores", "2", "--url", oar.variables["OAR_API_URL"]
    done = subprocess.run(oar.command(USER, *argv), capture_output=True, text=True)
    assert (done.returncode, "front end" in done.stderr) == (1, True), done.stderr
    assert re.fullmatch(r"oarsub -I -n shell-\w+ -l /nodes=1/core=2,walltime=\S+\n", done.stdout)
