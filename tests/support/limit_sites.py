"""Seeded sites with limits, on a real Slurm: each request is planned, and then given to sbatch.

Slurm is the only judge. No job is left to run out its time: the one that would end first is
cancelled, and the clock of the trial moves to its end. A job that has not started once all the
others are gone never starts.
"""

import json
import random
import re
import subprocess
import time
from dataclasses import dataclass

from tests.support.testbeds import wait_until

USERS = {"maya": ("astro", "biolab"), "tomas": ("biolab",), "ingrid": ("astro",)}
ALL_QOS = ("normal", "high", "low", "forpart")
REQUESTS_A_SITE = 8
_LOOKS = 3.5  # seconds in which both of Slurm's schedulers have had their turn
_OF_A_QOS = {
    "MaxTRESPerUser": (
        "cpu=24",
        "cpu=48,gres/gpu=2",
        "gres/gpu:a100=1",
        "mem=60G",
        "node=2",
        "billing=30",
    ),
    "MaxTRESPerAccount": ("cpu=40", "gres/gpu=3"),
    "MaxTRESPerJob": ("cpu=20", "node=1", "gres/gpu=1", "mem=40G"),
    "MaxTRESPerNode": ("cpu=12",),
    "MaxTRESMinsPerJob": ("cpu=3000",),
    "GrpTRES": ("cpu=64", "cpu=32", "gres/gpu=3"),
    "GrpJobs": (3,),
    "MaxJobsPerUser": (1, 2),
    "MaxJobsPerAccount": (2,),
    "MaxWall": (120, 240),
}
_OF_AN_ACCOUNT = {
    "GrpTRES": ("cpu=32", "cpu=56", "gres/gpu=2", "mem=80G", "billing=40"),
    "GrpJobs": (2, 4),
    "MaxWall": (180,),
    "MaxJobs": (2,),
    "MaxTRESPerJob": ("cpu=24",),
}
_OF_A_USER = _OF_AN_ACCOUNT | {"GrpTRES": ("cpu=20", "gres/gpu=1"), "MaxWall": (60, 300)}
_MEMORY_RULES = (
    "DefMemPerCPU=1000",
    "DefMemPerCPU=2000\nMaxMemPerCPU=4000",
    "DefMemPerNode=20000",
    "DefMemPerCPU=1000\nDefCpuPerGPU=4\nDefMemPerGPU=9000",
    "",
)
_MULTIFACTOR = "PriorityType=priority/multifactor\nPriorityWeightQOS=10000\nPriorityWeightAge=10"
_OF_A_PARTITION = " QOS=forpart TRESBillingWeights=CPU=0.5,Mem=0.25G,GRES/gpu=8"
_REPLACED = re.compile(r"(?m)^(DefMem|MaxMem|DefCpu|Priority|SchedulerParameters).*\n")
_NO_TRES = "cpu=-1,mem=-1,node=-1,gres/gpu=-1,gres/gpu:a100=-1,billing=-1"


@dataclass
class Trial:
    user: str
    flags: list
    planned: dict
    job: str = ""
    truth: str = "never"
    start: int | None = None
    """This is on the trial's clock. It is None if a job that came later has gone first."""

    @property
    def is_right(self):
        return self.planned["verdict"] == self.truth

    @property
    def error(self):
        """The seconds by which a start that waits for a limit was missed, if it can be told."""
        slot = self.planned["behind_queue"]
        is_comparable = self.truth == "later" and self.planned["limit"] and self.start
        return abs((slot["start"] if slot else 0) - self.start) if is_comparable else None

    def __str__(self):
        said = f"{self.planned['verdict']} ({self.planned['explanation']})"
        return f"{self.user} {' '.join(self.flags)}: {said}, is {self.truth}; off by {self.error}"


class Site:
    def __init__(self, slurm, seed):
        self._slurm, self._random = slurm, random.Random(seed)
        self.settings = []
        self.trials = []

    def run(self):
        self._set_up()
        for _ in range(REQUESTS_A_SITE):
            self.trials.append(self._try(*self._request()))
        self._play_out()
        return self.trials

    def _some(self, choices, most):
        """Sets a few of the limits, and clears the others."""
        chosen = self._random.sample(sorted(choices), self._random.randint(0, most))
        given = [f"{key}={self._random.choice(choices[key])}" for key in chosen]
        cleared = (f"{key}={_NO_TRES if 'TRES' in key else -1}" for key in choices)
        return " ".join(cleared), " ".join(given)

    def _set_up(self):
        slurm, chance = self._slurm, self._random
        slurm.control("clear")
        lines = ["add account science", "modify account astro,biolab set parent=science"]
        lines += ["add qos high,low,forpart", "modify qos high set priority=100"]
        lines += [f"modify user {user} set qos=normal,high,low" for user in USERS]
        levels = [(f"qos {name}", _OF_A_QOS, 2) for name in ALL_QOS]
        levels += [
            (f"account {name}", _OF_AN_ACCOUNT, 1) for name in ("science", "astro", "biolab")
        ]
        levels += [(f"user {name}", _OF_A_USER, 1) for name in USERS]
        for level, choices, most in levels:
            cleared, given = self._some(choices, most)
            lines.append(f"modify {level} set {cleared}")
            self.settings += [f"modify {level} set {given}"] if given else []
        flags = chance.choice(["-1", "OverPartQOS", "DenyOnLimit"])
        self.settings.append(f"modify qos high set flags={flags}")
        for line in (*lines, *self.settings):  # it fails where there is nothing to change
            subprocess.run(
                slurm.command("root", "sacctmgr", "-i", *line.split()), capture_output=True
            )
        conf = slurm.folder / "etc/slurm.conf"
        rules = [
            chance.choice(_MEMORY_RULES),
            chance.choice([_MULTIFACTOR, "PriorityType=priority/basic"]),
        ]
        text = _REPLACED.sub("", conf.read_text()).replace(_OF_A_PARTITION, "")
        partition = f"PartitionName={chance.choice(['batch', 'gpu', 'long'])}"
        text = text.replace(f"{partition} ", f"{partition}{_OF_A_PARTITION} ")
        quick = "SchedulerParameters=bf_interval=1,sched_interval=1,batch_sched_delay=0"
        self.settings += [*rules, partition + _OF_A_PARTITION]
        slurm.control("controller", "stop")
        conf.write_text("\n".join([text.rstrip(), *filter(None, rules), quick, ""]))
        slurm.control("controller", "start")
        ping = slurm.command(
            "root", "sh", "-c", "sinfo -hN -n cpu01,fat01,gpu02,mig01 -o %t | sort -u"
        )
        wait_until(lambda: subprocess.run(ping, capture_output=True, text=True).stdout == "idle\n")

    def _request(self):
        """Returns a user, the flags of `plan`, and those of sbatch that mean the same."""
        chance = self._random
        user = chance.choice(["maya", "maya", *USERS])
        gpus = chance.choice(["", "", "", "a100:1", "a100:2", "v100:1", "a100:4"])
        nodes = 1 if gpus else chance.choice([1, 1, 1, 2, 3])
        flags = {
            "--partition": "gpu" if gpus else chance.choice(["batch", "batch", "batch", "long"]),
            "--nodes": nodes,
            "--cores": chance.choice([2, 4, 8, 8, 12, 16]),
            "--mem": chance.choice(["", "", "4G", "16G", "48G"]),
            "--gpus": gpus,
            "--walltime": f"{chance.choice([20, 50, 90, 150, 280]) + 3 * len(self.trials)}m",
            "--qos": chance.choice(["", "", "high", "low"]),
            "--account": chance.choice(["", *USERS[user]]),
        }
        if flags["--partition"] == "batch" and chance.random() < 0.4:
            del flags["--partition"]
        ours = [f"{flag}={value}" for flag, value in flags.items() if value]
        theirs = [
            re.sub("^--walltime=(.*)m", r"--time=\1", flag)
            .replace("--cores", "--cpus-per-task")
            .replace("--gpus=", "--gres=gpu:")
            for flag in ours
        ]
        return user, ours, theirs

    def _try(self, user, ours, theirs):
        slurm = self._slurm
        argv = slurm.command(user, slurm.program, "plan", "--scheduler", "slurm", "--json", *ours)
        done = subprocess.run(argv, capture_output=True, text=True)
        assert done.stdout, done.stderr
        trial = Trial(user, ours, json.loads(done.stdout))
        if slot := trial.planned["behind_queue"]:
            # Without a partition, `plan` answers for the one that `submit` would choose.
            theirs = [f"--partition={slot['clusters'][0]['partitions'][0]}", *theirs]
        argv = slurm.command(
            user, "sbatch", "--parsable", "-o/dev/null", *theirs, "--wrap=sleep 9999"
        )
        trial.job = subprocess.run(argv, capture_output=True, text=True).stdout.strip()
        if trial.job and trial.job in self._settled(trial.job):
            trial.truth = "now"
        return trial

    def _settled(self, awaited=""):
        """Returns the running jobs, once the awaited one runs or nothing has changed lately."""
        seen, since = None, 0
        while True:
            listed = self._slurm.run(
                "root", "SLURM_TIME_FORMAT=%s", "squeue", "-aho", "%i %t %S %e"
            )
            rows = [line.split() for line in listed.splitlines()]
            running = {row[0]: (int(row[2]), int(row[3])) for row in rows if row[1] == "R"}
            states = {row[1] for row in rows}
            if running != seen or "CG" in states:
                seen, since = running, time.monotonic()
            if awaited in running or states <= {"R"} or time.monotonic() - since > _LOOKS:
                return running
            time.sleep(0.3)

    def _play_out(self):
        ends = {job: end for job, (_, end) in self._settled().items()}
        waiting = {trial.job: trial for trial in self.trials if trial.job and trial.job not in ends}
        latest = max(map(int, ends), default=0)  # the latest job that has started
        while waiting and ends:
            clock = ends.pop(first := min(ends, key=ends.get))
            self._slurm.run("root", "scancel", first)
            running = self._settled()
            for job in sorted(waiting.keys() & running.keys(), key=int):
                trial, (start, end) = waiting.pop(job), running[job]
                trial.truth, trial.start = "later", clock if int(job) > latest else None
                ends[job], latest = clock + end - start, max(latest, int(job))
        self._slurm.control("clear")
