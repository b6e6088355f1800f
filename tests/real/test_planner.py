"""Slots and bookings on the real schedulers. Each test leaves its cluster as it found it."""

import json
import re
import subprocess
import time
from contextlib import contextmanager

import pytest

from tests.support.testbeds import wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]


class Client:
    def __init__(self, testbed, user, *source, env=()):
        self._start = testbed.command(user, "TZ=Asia/Tokyo", *env, testbed.program, "plan", *source)

    def run(self, line, *more, exit_codes=(0,)):
        argv = [*self._start, *line.split(), *map(str, more), "--json"]
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.returncode in exit_codes, done.stderr
        return json.loads(done.stdout) | {"stderr": done.stderr}

    def mine(self):
        return {
            f"{each['cluster']}:{each['id']}": each for each in self.run("--list")["reservations"]
        }

    def book(self, line, *more):
        """The slot, once the scheduler's list has been seen to agree with it."""
        found = self.run(f"--book {line}", *more)
        listed = [each for each in self.mine().values() if each["id"] in found["booked"]]
        slot = found["slot"]
        assert sorted(name for each in listed for name in each["nodes"]) == sorted(slot["nodes"])
        assert {(each["start"], each["end"]) for each in listed} == {(slot["start"], slot["end"])}
        return slot | {"id": found["booked"][0], "guaranteed": found["guaranteed"]}

    @contextmanager
    def tidily(self):
        before = self.mine()
        try:
            yield self
        finally:
            if made := self.mine().keys() - before.keys():
                assert self.run("-y --cancel", ",".join(made))["cancelled"]
            assert self.mine().keys() == before.keys()


def login(user):
    return f"CLUSTER_TUI_USERNAME={user}", f"CLUSTER_TUI_PASSWORD={user}-pw"


@pytest.fixture
def carol(oar):
    with Client(
        oar, "nobody", "--url", oar.variables["OAR_API_URL"], env=login("carol")
    ).tidily() as client:
        yield client


def test_oar_accepts_slots_right_up_against_other_jobs(oar, carol):
    where = "-r alder-[1-2]:2 -k -n slash_22=2 --server-tz Europe/Paris"
    start = int(time.time()) + 3 * 86_400
    first = carol.book(f"{where} -w 1h -s {start}")
    last = carol.book(f"{where} -w 1h -s {first['end'] + 61 + 1_800 + 60}")
    too_long = carol.run(f"{where} -w 30m1s -s {start}")["slot"]
    between = carol.book(f"{where} -w 30m -s {start}")
    assert (first["start"], between["start"], between["end"]) == (
        start,
        first["end"] + 61,
        last["start"] - 60,
    )
    assert too_long["start"] == last["end"] + 61

    own = (
        f"SELECT moldable_id FROM moldable_job_descriptions WHERE moldable_job_id = {between['id']}"
    )
    held = f"SELECT resource_id FROM gantt_jobs_resources WHERE moldable_job_id IN ({own})"
    kinds = oar.sql(
        f"SELECT type, count(*) FROM resources WHERE resource_id IN ({held}) GROUP BY 1 ORDER BY 1"
    )
    assert kinds.split() == ["default|16", "kavlan|1", "subnet|2"]
    assert oar.sql(f"SELECT start_time FROM jobs WHERE job_id = {between['id']}") == str(
        between["start"]
    )


def test_oar_accepts_slots_after_running_jobs_and_parts_of_nodes(carol):
    slots = [
        carol.book(line)
        for line in ("-N 4 -r alder", "-r birch-1:1 --gpus 2", "-r alder-2:1 --cores 5")
    ]
    assert min(slot["start"] for slot in slots) > time.time() + 1_800


def test_oars_subnets_run_out(carol):
    start = int(time.time()) + 5 * 86_400
    first = carol.book(f"-N 1 -n slash_22=7 -s {start}")
    assert carol.book(f"-N 1 -n slash_22=2 -s {start}")["start"] == first["end"] + 61


def test_oar_gets_a_program_unchanged_and_hides_it_from_others(oar, carol):
    slot = carol.book("-N 1 -s +6d -p", program := r'echo "$HOME" `id` \n')
    command = oar.sql(f"SELECT command FROM jobs WHERE job_id = {slot['id']}")
    script = re.fullmatch(r"exec bash -c 'exec bash ~(/\S+)'", command)[1]
    assert oar.control("_as", "carol", "cat", f"/home/carol{script}") == f"{program}\n"
    with pytest.raises(AssertionError, match="Permission denied"):
        oar.control("_as", "bob", "cat", f"/home/carol{script}")


def test_a_partly_refused_booking_leaves_nothing_behind(oar, tmp_path_factory):
    """One server under two names: bob has one reservation, and may have two."""
    url = oar.variables["OAR_API_URL"]
    config = oar.program.parent / "two-sites.toml"
    config.write_text(f'[clusters.a]\nurl = "{url}"\n[clusters.b]\nurl = "{url}"\n')
    config.chmod(0o644)
    bob = Client(oar, "nobody", "--config", config, env=login("bob"))
    waiting = (
        "SELECT count(*) FROM jobs WHERE job_user = 'bob' AND reservation = 'Scheduled' AND state"
    )
    found = bob.run("-r a:1,b:2 -s +9d --book", exit_codes=(1,))
    assert re.search(r"b: .*more than 2 waiting.*; released \d+ on a, so nothing", found["stderr"])
    assert (oar.sql(f"{waiting} = 'Waiting'"), oar.sql(f"{waiting} = 'Error'")) == ("1", "1")


def test_grid_engine_bookings_read_back_right(gridengine):
    with Client(gridengine, "alice", "--scheduler", "gridengine").tidily() as alice:
        first, second = (alice.book("-N 2 -w 2h --partition all.q") for _ in range(2))
        gpus = alice.book("--gpus 2 --cores 4 --mem 8G")
        assert first["start"] > time.time() + 1_000  # after the running job
        assert second["start"] == first["end"] + 60
        told = gridengine.run("alice", "TZ=UTC", "qrstat", "-ar", f"{first['id']},{gpus['id']}")
        assert time.strftime("%m/%d/%Y %T", time.gmtime(first["start"])) in told
        assert "all.q@node01=8,all.q@node02=16" in told
        assert re.search(r"gpu=0.5, ?h_vmem=2048M", told)


def test_slurm_reserves_for_operators(slurm):
    with Client(slurm, "root").tidily() as root:
        whole = root.book("-r cpu04:1 -w 30m -p true")
        cores = root.book("-r smt01:1 --cores 3 -s +30h")
        ends = slurm.run(
            "root", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-n", "all-memory", "-o", "%e"
        )
        assert (whole["start"], whole["guaranteed"]) == (int(ends), True)
        assert slurm.run("root", "squeue", "-h", "-R", whole["id"], "-o", "%j") == "slot\n"
        told = slurm.run(
            "root", "SLURM_TIME_FORMAT=%s", "scontrol", "-o", "show", "res", cores["id"]
        )
        assert re.search(rf"StartTime={cores['start']} .*TRES=cpu=4 ", told)


def test_slurm_reserves_cores_on_several_nodes(slurm):
    with Client(slurm, "root").tidily() as root:
        root.book("-r cpu03:1,cpu04:1 --cores 2 -s +50h")
        told = slurm.run("root", "scontrol", "-o", "show", "res")  # from 23.11, one for each node
        assert re.findall(r"NodeName=(\w+) CoreIDs=\d+[-,]\d+ ", told) == ["cpu03", "cpu04"]


def test_slurm_leaves_a_users_jobs_if_it_will_not_delete_their_reservation(slurm):
    with Client(slurm, "root").tidily() as root:
        slot = root.book("-r cpu03:1 -s +40h -j course -o", "Users=maya,root")
        sleep = ("--parsable", "-o/dev/null", "-t5", "--reservation=course", "--wrap=true")
        number = slurm.run("maya", "sbatch", *sleep).strip()
        argv = slurm.command("maya", slurm.program, "plan", "--cancel", slot["id"], "-y")
        assert subprocess.run(argv, capture_output=True).returncode == 1
        assert slurm.run("maya", "squeue", "-hj", number, "-o", "%T") == "PENDING\n"
        slurm.run("maya", "scancel", number)


def test_slurm_gives_others_a_job_with_a_start_time(slurm):
    with Client(slurm, "maya").tidily() as maya:
        slot = maya.book("--gpus v100:1 --cores 2 -s +30h")
        assert slot["guaranteed"] is False
        told = slurm.run(
            "maya", "SLURM_TIME_FORMAT=%s", "squeue", "-hj", slot["id"], "-o", "%S %n %r"
        )
        assert told == f"{slot['start']} gpu02 BeginTime\n"


def test_a_partition_for_other_accounts_is_not_offered(slurm):
    tomas = Client(slurm, "tomas")
    barred = tomas.run("-N 1 --partition long", exit_codes=(1,))
    assert barred["cause"] == "No access: long is for accounts astro."


# Partition, nodes, walltime, and of each node: cores (0 for all), gigabytes, GPUs.
REQUESTS = [
    ("batch", 1, "0:10:00", 1, 0, ""),
    ("batch", 1, "1:00:00", 0, 0, ""),
    ("batch", 1, "3:00:00", 22, 0, ""),
    ("batch", 2, "1:00:00", 20, 0, ""),
    ("batch", 3, "4:00:00", 2, 0, ""),
    ("batch", 3, "8:00:00", 2, 0, ""),
    ("batch", 4, "1:00:00", 1, 0, ""),
    ("batch", 1, "47:00:00", 64, 500, ""),
    ("batch", 1, "1:00:00", 120, 0, ""),
    ("batch", 1, "1:00:00", 1, 1_010, ""),
    ("gpu", 1, "2:00:00", 4, 0, "a100:1"),
    ("gpu", 1, "2:00:00", 4, 0, "a100:2"),
    ("gpu", 1, "23:00:00", 2, 0, "3g.40gb:1"),
    ("gpu", 1, "1:00:00", 2, 0, "1g.10gb:3"),
    ("gpu", 2, "1:00:00", 2, 0, "1"),
    ("gpu", 3, "23:00:00", 2, 0, ""),
    ("debug", 2, "0:20:00", 3, 0, ""),
    ("debug", 2, "0:20:00", 4, 0, ""),
    ("long", 1, "60:00:00", 8, 0, ""),
    ("long", 1, "96:00:00", 8, 0, ""),
]


# The backfill scheduler of 24.11 counts other partitions' cores against MaxCPUsPerNode.
MISSED = {"24.11": [("debug", 2, "0:20:00", 3, 0, "")]}


def really_starts(slurm, options):
    """Within three passes of the backfill scheduler."""

    def passes():
        return int(re.findall(r"Total cycles: +(\d+)", slurm.run("root", "sdiag"))[1])

    def state():
        return slurm.run("maya", "squeue", "-h", "-t", "all", "-j", number, "-o", "%T").strip()

    number = slurm.run("maya", "sbatch", "--parsable", *options).strip()
    try:
        enough = passes() + 3
        wait_until(lambda: state() == "RUNNING" or passes() >= enough)
        return state() == "RUNNING"
    finally:
        slurm.run("maya", "scancel", number)
        wait_until(lambda: state() == "CANCELLED")
        enough = passes() + 1  # which plans the other jobs again
        wait_until(lambda: passes() >= enough)


def test_what_is_said_to_start_now_on_slurm_does_and_the_rest_does_not(slurm):
    maya, rows = Client(slurm, "maya"), []
    for request in REQUESTS:
        partition, nodes, walltime, cores, gigabytes, gpus = request
        ours = {"--cores": cores, "--mem": gigabytes and f"{gigabytes}G", "--gpus": gpus}
        sizes = [word for flag, value in ours.items() if value for word in (flag, value)]
        found = maya.run(
            f"--partition {partition} -N {nodes} -w {walltime}", *sizes, exit_codes=(0, 1)
        )
        says_now = bool(found["slot"]) and found["slot"]["start"] <= time.time()

        options = [
            f"-p{partition}",
            f"-N{nodes}",
            f"-t{walltime}",
            "-o/dev/null",
            "--wrap=sleep 999",
        ]
        options += [f"--ntasks-per-node={cores}" if cores else "--exclusive"]
        options += [f"--mem={gigabytes}G"] * bool(gigabytes) + [f"--gres=gpu:{gpus}"] * bool(gpus)
        argv = slurm.command("maya", "SLURM_TIME_FORMAT=%s", "sbatch", "--test-only", *options)
        told = re.search(
            r"start at (\d+)", subprocess.run(argv, capture_output=True, text=True).stderr
        )
        slurm_says_now = bool(told) and int(told[1]) <= time.time() + 60
        starts = really_starts(slurm, options)
        assert told or not starts  # or its score would be that of our reading it
        rows.append((request, starts, says_now, slurm_says_now))

    started = sum(row[1] for row in rows)
    ours, theirs = (sum(row[1] == row[column] for row in rows) for column in (2, 3))
    score = f"{started} of {len(rows)} started; right: the planner {ours}, --test-only {theirs}"
    print(f"Slurm {slurm.release}: {score}")
    missed = [request for request, did, said, _ in rows if did != said]
    assert missed in ([], MISSED.get(slurm.release))
    assert 5 <= started <= 15
