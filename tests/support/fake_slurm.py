"""Slurm's clients, after the replies of 22.05. The nodes and partitions are saved ones."""

import re
import time
from dataclasses import replace

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.indexes import parse_indexes
from cluster_tui.transport.saved import SavedFolder
from tests.support.fake_scheduler import FakeScheduler, option, options_of
from tests.support.paths import SLURM

CONFIGURATION = {"ClusterName": "testbed", "MaxArraySize": 1001, "SLURM_VERSION": "22.05.8"}
SHOWN_OPTIONS = {"--partition": "Partition", "--time": "TimeLimit", "--dependency": "Dependency"}
IDLE = {
    "node": "NodeName=n1 CPUAlloc=0 CPUTot=8 RealMemory=8000 AllocMem=0 State=IDLE Partitions=p\n",
    "partition": "PartitionName=p Default=YES MaxTime=UNLIMITED Nodes=n1 State=UP TotalNodes=1\n",
    "reservation": "No reservations in the system\n",
}


class FakeSlurm(FakeScheduler):
    def __init__(self, *, idle=False):
        """An `idle` one has one node, and only the jobs that it is given."""
        super().__init__()
        self.configuration = dict(CONFIGURATION)
        self.partitions = ""
        """Printed in the place of the saved partitions."""
        self.has_accounts = True
        self.earlier = []
        """Runs that only the accounts remember: before a requeue, or of an id that came round."""
        self.neighbours = {}
        """The other clusters, by name."""
        self._saved = None if idle else SavedFolder(SLURM / "22.05")

    async def __call__(self, command):
        if command.saved_as == "scontrol-config.txt":
            self.commands.append(command)
            return [f"{key} = {value}\n" for key, value in self.configuration.items()]
        if self.partitions and command.argv[-1] == "partition":
            return self.partitions.splitlines(keepends=True)
        if command.saved_as and self._saved:
            self.commands.append(command)
            return await self._saved(command)
        return await super().__call__(command)

    async def carry_out(self, command):
        cluster = option(options_of(command, "#SBATCH"), "--clusters", "-M")
        argv = tuple(word for word in command.argv if not word.startswith("--clusters="))
        there = self.neighbours.get(cluster, self)
        text = await FakeScheduler.carry_out(there, replace(command, argv=argv))
        return f"{text.strip()};{cluster}\n" if cluster and argv[0] == "sbatch" else text

    def _sbatch(self, command):
        words = options_of(command, "#SBATCH")
        array, _, throttle = option(words, "--array").partition("%")
        indexes = parse_indexes(array) if array else ()
        number = self.enter(command, option(words, "--job-name", "-J"), indexes)
        for task in self.named([str(number)]):
            task.shown = {key: option(words, flag) for flag, key in SHOWN_OPTIONS.items()}
            task.shown["ArrayTaskThrottle"] = throttle
            if "--hold" in words:
                task.reason = "JobHeldUser"
        return f"{number}\n"

    def _squeue(self, command):
        if option(command.argv, "-o") == "%F %E":
            waiting = (task for task in self.tasks.values() if task.state == "PENDING")
            return "".join(f"{t.number} {t.shown.get('Dependency') or '(null)'}\n" for t in waiting)
        if number := option(command.argv, "--jobs"):
            if not (tasks := [task for task in self.named([number]) if task.queued]):
                raise SchedulerError(
                    "squeue failed: slurm_load_jobs error: Invalid job id specified"
                )
        else:
            self.on_poll()
            user = option(command.argv, "--user")
            tasks = [task for task in self._in_sight(command) if user in ("", task.user)]
        columns = re.findall(r"([\w-]+):(\d+)([^,]*)", option(command.argv, "-O"))
        return "".join(
            "".join(
                f"{_fields(task).get(name, 'N/A'):<{width}}{end}" for name, width, end in columns
            )
            + "\n"
            for task in tasks
        )

    def _in_sight(self, command):
        clusters = [self, *(self.neighbours.values() if "--sibling" in command.argv else ())]
        return [task for each in clusters for task in each.tasks.values() if task.queued]

    def _sacct(self, command):
        if not self.has_accounts:
            raise SchedulerError("sacct failed: Slurm accounting storage is disabled")
        tasks = [*(self.earlier if "--duplicates" in command.argv else ()), *self.tasks.values()]
        ids = set(filter(None, option(command.argv, "--jobs").split(",")))
        names, between = option(command.argv, "-o").split(","), option(command.argv, "--delimiter")
        return "".join(
            (between or "|").join(str(_accounted(task).get(name, "")) for name in names) + "\n"
            for task in tasks
            if task.accounted and (not ids or {task.id, task.number} & ids)
            if _has_ended_in_the_period(task, command.argv)
        )

    def _sstat(self, command):
        """Each running job keeps one core busy, and holds 300M."""
        lines = []
        for task in self.named(option(command.argv, "--jobs").split(",")):
            cpu = time.strftime("%H:%M:%S", time.gmtime(time.time() - task.submit))
            used = f"cpu={cpu},energy=0,fs/disk=8012,mem=314572800,pages=0,vmem=324096000"
            lines += [f"{task.id}.batch|1|cpu01|{used}|{used}\n"] * (task.state == "RUNNING")
        return "".join(lines)

    def _scancel(self, command):
        return self.cancel(command.argv[1:])

    def _scontrol(self, command):
        words = [word for word in command.argv[1:] if word == "-" or not word.startswith("-")]
        if words[0] in ("uhold", "release"):
            for task in self.named(words[1].split(",")):
                task.reason = {"uhold": "JobHeldUser", "release": "Priority"}[words[0]]
            return ""
        if words[0] == "update":
            return self._update(dict(word.split("=", 1) for word in words[1:]))
        if words[1] in IDLE:
            return IDLE[words[1]]
        if not (task := next((each for each in self.named(words[2:3]) if each.queued), None)):
            raise SchedulerError("scontrol failed: slurm_load_jobs error: Invalid job id specified")
        if words[0] == "write":
            return task.script
        shown = {"JobState": task.state, "Command": task.file or "(null)", **task.shown}
        shown["WorkDir"] = task.directory
        lines = (f"   {key}={value}\n" for key, value in shown.items() if value)
        return f"JobId={task.id} JobName={task.name}\n{''.join(lines)}"

    def _update(self, fields):
        number, _, listed = fields.pop("JobId").partition("_")
        ids = [f"{number}_{index}" for index in parse_indexes(listed.strip("[]"))] if listed else []
        if memory := fields.get("MinMemoryNode"):
            fields["MinMemoryNode"] = f"{memory}M"
        for task in self.named(ids or [number]):
            task.name = fields.get("JobName", task.name)
            task.shown |= {key: value for key, value in fields.items() if key != "JobName"}
        return ""


def _fields(task):
    words = [*task.script.split(), *task.arguments]
    refusal = {"exit_code": 1, "EndTime": task.submit, "Reason": "BadConstraints"}
    return {
        "JobArrayID": task.id,
        "JobID": task.number,
        "State": task.state,
        "exit_code": task.code << 8,
        "SubmitTime": task.submit,
        "StartTime": task.submit if task.started else "N/A",
        "EndTime": "N/A" if task.active else max(task.submit + 9, int(time.time())),
        "NumCPUs": 1,
        "NumNodes": 1,
        "PriorityLong": 1,
        "RestartCnt": task.restarts,
        "UserName": task.user,
        "Reason": task.reason,
        "Name": task.name,
        "Partition": task.shown.get("Partition", ""),
        "Comment": option(words, "--comment"),
        "ReqNodes": option(words, "--nodelist"),
    } | (refusal if task.refused else {})


def _has_ended_in_the_period(task, argv):
    """With --state, sacct lists the jobs that were in such a state between the two times."""
    if not option(argv, "--state"):
        return True
    since, until = (int(option(argv, f"--{key}time")[3:]) for key in ("start", "end"))
    return not task.active and since <= task.submit + 10 <= until


def _accounted(task):
    refusal = {"ExitCode": "1:0", "End": task.submit, "NodeList": "None assigned"}
    return {
        "JobID": task.id,
        "JobIDRaw": task.id,
        "State": task.state,
        "ExitCode": f"{task.code}:0",
        "Submit": task.submit,
        "Start": task.submit,
        "End": "Unknown" if task.active else task.submit + 10,
        "AllocCPUS": 1,
        "TotalCPU": "00:05.000",
        "AllocTRES": "mem=1G",
        "NodeList": "cpu01" if task.started else "None assigned",
        "User": task.user,
        "JobName": task.name,
        "Partition": task.shown.get("Partition", ""),
        "Timelimit": task.shown.get("TimeLimit", ""),
        "WorkDir": task.directory,
        "SubmitLine": " ".join(["sbatch", *task.arguments, task.file]).strip(),
    } | (refusal if task.refused else {})
