import os
import re
import signal

import pytest

from tests.support.testbeds import Terminal, wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]  # the first installs Slurm


def totals(slurm, user="maya", env=()):
    return slurm.totals(user, env=env)


def dashboard(slurm, *argv, user="maya", size=(200, 60)):
    return Terminal(slurm.command(user, slurm.program, "--interval", "1", *argv), size)


def test_the_totals_equal_slurms_own(slurm):
    def tasks(state):
        return len(slurm.run("root", "squeue", "-a", "-h", "-r", "-t", state, "-o", "%i").split())

    lines = slurm.run(
        "root", "sinfo", "-a", "-N", "-h", "-O", "NodeList:0|,CPUsState:0|,Gres:0|,GresUsed:0"
    )
    nodes = {line.split("|")[0]: line for line in lines.splitlines()}
    tres = slurm.run("root", "scontrol", "-a", "-o", "show", "node")
    found = totals(slurm, "ingrid")
    assert found["nodes"] == len(nodes) == 12
    assert found["cores_total"] == sum(map(int, re.findall(r"CfgTRES=cpu=(\d+)", tres)))
    assert found["cores_allocated"] == sum(
        int(re.search(r"\|(\d+)/", n)[1]) for n in nodes.values()
    )
    assert found["gpus_total"] == sum(map(int, re.findall(r"CfgTRES=\S*gres/gpu=(\d+)", tres)))
    assert found["gpus_allocated"] == sum(
        map(int, re.findall(r"AllocTRES=\S*gres/gpu=(\d+)", tres))
    )
    assert (found["jobs_running"], found["jobs_pending"]) == (tasks("R"), tasks("PD"))
    assert found["jobs_running"] > 20


def test_each_job_is_as_squeue_has_it(slurm):
    listed = slurm.run(
        "root", "SLURM_BITSTR_LEN=0", "squeue", "-a", "-h", "-o", "%i %T %u %a %P %C"
    )
    jobs = slurm.json("ingrid", "jobs", "--filter", "state:running|pending|suspended")
    keys = ("id", "native_state", "user", "account", "partition", "cores")
    assert {" ".join(str(job[key]) for key in keys) for job in jobs["jobs"]} == set(
        listed.splitlines()
    )
    assert jobs["notices"] == []
    never = {job["name"] for job in jobs["jobs"] if job["never_starts"]}
    assert never <= {"never-satisfied", "over-partition-limit"}
    assert "over-partition-limit" in never


def test_the_users_variables_change_nothing(slurm):
    env = (
        *("SQUEUE_USERS=tomas", "SQUEUE_STATES=PD", "SQUEUE_PARTITION=gpu", "SQUEUE_ARRAY=1"),
        *(
            "SQUEUE_PRIORITY=1",
            "SQUEUE_FORMAT=%i",
            "SLURM_TIME_FORMAT=relative",
            "SLURM_BITSTR_LEN=5",
        ),
    )
    assert totals(slurm, env=env) == totals(slurm)


def test_a_search_finds_the_members_of_a_unix_group(slurm):
    jobs = slurm.json("ingrid", "jobs", "-g", "cryoem")["jobs"]
    assert {job["user"] for job in jobs} == {"maya", "tomas"}
    with dashboard(slurm, "-g", "cryoem") as terminal:
        terminal.wait_for(">cpu04")


def test_uneven_shares_are_deduced_from_squeue(slurm):
    text = slurm.run("maya", slurm.program, "nodes", "--owners", "-p", "batch")
    assert re.search(r"cpu01 +\d+G  m{10}i{6}", text)
    assert re.search(r"cpu02 +\d+G  \.{3}m{13}", text)


def test_a_job_from_outside_appears_and_its_cores_fill(slurm):
    def free(count):
        return lambda text: re.search(rf"smt01 +\d+G  \.{{{count}}}[^.]", text)

    with dashboard(slurm) as terminal:
        terminal.wait_for(free(26))
        submit = ("sbatch", "--parsable", "-o", "/dev/null", "-J", "from-outside", "-t", "5")
        job_id = slurm.run(
            "tomas", *submit, "-w", "smt01", "-c", "10", "--wrap", "sleep 300"
        ).strip()
        try:
            terminal.wait_for(free(16))
            terminal.send("2")
            terminal.wait_for(lambda text: re.search(r"from-outside .* running .* smt01", text))
        finally:
            slurm.run("tomas", "scancel", job_id)
        terminal.send("1")
        terminal.wait_for(free(26))


def test_awkward_names_are_harmless_text(slurm):
    names = [
        "[bold]loud[/bold] [/oops]",
        "\ufffd[31mred\ufffd[0m",
        "two\ufffdJobId=999",
        "latin1-\ufffd",
    ]
    printed = slurm.run("maya", slurm.program, "jobs")
    assert all(name in printed for name in names)
    with dashboard(slurm) as terminal:
        terminal.wait_for(" running")
        for keys, sign in (("/fat01\r\r", "Node fat01"), ("2", "WHERE OR WHY")):
            terminal.send(keys)
            terminal.wait_for(lambda text, sign=sign: all(name in text for name in [sign, *names]))
        terminal.send("3")
        terminal.wait_for("SHARE")
        assert b"\x1b[31mred" not in terminal.raw


def test_private_jobs_leave_the_nodes_busy(slurm):
    before = totals(slurm)
    with slurm.configured("PrivateData=jobs"):
        found = slurm.json("ingrid", "usage")
        assert totals(slurm, "ingrid")["cores_free"] == before["cores_free"]
    assert found["notices"] == ["this site hides other users' jobs"]
    assert [row["name"] for row in found["usage"]] == ["ingrid", None]
    assert sum(row["cores"] for row in found["usage"]) == before["cores_allocated"]


def test_private_nodes_are_unknown_and_the_jobs_still_show(slurm):
    with slurm.configured("PrivateData=nodes"):
        found = totals(slurm)
    assert found["nodes"] is None
    assert found["jobs_running"] > 20


def test_the_dashboard_outlives_a_stalled_controller(slurm):
    pid = int((slurm.folder / "run/slurmctld.pid").read_text())
    with dashboard(slurm, "--timeout", "5") as terminal:
        terminal.wait_for(" running")
        os.kill(pid, signal.SIGSTOP)
        try:
            terminal.wait_for(lambda text: "gave no answer in 5 s" in text)
            assert "cpu01" in terminal.text
        finally:
            os.kill(pid, signal.SIGCONT)
        terminal.wait_for(lambda text: "updated" in text and "no answer" not in text)


def test_the_dashboard_outlives_a_restart_of_the_controller(slurm):
    with dashboard(slurm, "--timeout", "5") as terminal:
        terminal.wait_for(" running")
        slurm.control("controller", "stop")
        try:
            terminal.wait_for(lambda text: "stale" in text and "scontrol" in text)
            terminal.send("2")
            terminal.wait_for("WHERE OR WHY")
        finally:
            slurm.control("controller", "start")
        terminal.wait_for(lambda text: "updated" in text and "scontrol" not in text)

    def silent():
        told = slurm.run("root", "scontrol", "-a", "-o", "show", "node")
        return re.findall(r"^NodeName=(\S+) .*? State=\S*NOT_RESPONDING", told, re.MULTILINE)

    # Later tests compare totals, which change until the controller has called every node.
    wait_until(silent)
    assert silent() == ["old-7"]
