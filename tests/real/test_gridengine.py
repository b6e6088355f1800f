import re
import subprocess

import pytest

from tests.support.testbeds import Terminal, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]


def test_the_totals_equal_grid_engines_own(gridengine):
    hosts = [
        line.split()
        for line in gridengine.run("alice", "qhost").splitlines()[2:]
        if "global" not in line
    ]
    queues = re.findall(r"@\S+ +\w+ +\d+/(\d+)/\d+", gridengine.run("alice", "qstat", "-f"))
    tasks = [
        line.split()[4]
        for line in gridengine.run("alice", "qstat", "-u", "*", "-g", "d").splitlines()[2:]
    ]
    gpus = re.search(r"gpu=(\d+)", gridengine.run("alice", "qconf", "-se", "gpu01"))
    found = gridengine.totals("carol")
    assert found["nodes"] == len(hosts) == 5
    assert found["cores_total"] == sum(int(host[2].replace("-", "8")) for host in hosts)
    assert found["cores_allocated"] == sum(map(int, queues)) == 25
    assert (found["gpus_total"], found["gpus_allocated"]) == (int(gpus[1]), 3)
    assert found["jobs_running"] == tasks.count("r")
    assert found["jobs_pending"] == len(tasks) - tasks.count("r") == 9


def test_a_job_from_outside_appears_in_another_zone(gridengine):
    with Terminal(
        gridengine.command("carol", "TZ=Asia/Tokyo", gridengine.program, "--interval", "1")
    ) as terminal:
        terminal.wait_for("4 running")
        number = gridengine.submit("alice", "-N", "outside", "-pe", "smp", "4", "-q", "gpu.q")
        try:
            terminal.wait_for(lambda text: re.search(r"gpu01 +\d+G  \.{9}[^.]", text))
            terminal.send("2")
            terminal.wait_for(
                lambda text: re.search(r"outside .* running .* \d+s/50m .* gpu01", text)
            )
            assert re.search(r"broken .* error .* never: in error", terminal.text)
        finally:
            gridengine.run("alice", "qdel", number)
        terminal.wait_for(lambda text: "outside" not in text)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("-o", "/no/such/out", "-q", "gpu.q"), "can't open output file"),
        (("-pe", "smp", "16", "-q", "gpu.q"), 'cannot run in PE "smp"'),
        (("-a", "203501020300"), "Not before"),
    ],
)
def test_the_details_tell_why_another_users_job_waits(gridengine, options, words):
    number = gridengine.submit("alice", "-N", "stuck", *options)
    command = gridengine.command("carol", gridengine.program, "--interval", "1")
    try:
        with Terminal([*command, "--filter", "stuck"]) as terminal:
            terminal.wait_for(" pending")
            terminal.send("2\r")
            terminal.wait_for(words)
    finally:
        gridengine.run("alice", "qdel", number)


def test_a_resource_quota_holds_a_job_until_the_one_named_has_ended(gridengine, scratch):
    rules = "{\nname small\nenabled TRUE\nlimit users carol to slots=3\n}\n"
    (path := scratch / "quota").write_text(rules)
    gridengine.run("root", "qconf", "-Arqs", path)
    first, second = (gridengine.submit("carol", "-pe", "smp", "2", "-q", "gpu.q") for _ in "12")

    def state(number):
        return gridengine.json("carol", "why", number)["state"]

    def verdict(cores):
        return gridengine.json("carol", "plan", "--cores", cores, "-q", "gpu.q")["verdict"]

    try:
        wait_until(lambda: state(first) == "running")
        (limit,) = gridengine.json("carol", "limits")["limits"]
        assert (limit["name"], limit["limit"], limit["used"]) == ("small/1", 3, 2)
        assert gridengine.json("alice", "why", second)["waits_for"] == [first]
        assert [verdict(cores) for cores in "124"] == ["now", "later", "never"]
        gridengine.run("carol", "qdel", first)
        wait_until(lambda: state(second) == "running")
    finally:
        subprocess.run(gridengine.command("carol", "qdel", first, second), capture_output=True)
        gridengine.run("root", "qconf", "-drqs", "small")
