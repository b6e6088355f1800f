"""A Slurm in our own process, for what a real one does not do on demand: lag, forget and hang."""

import re
import time
from dataclasses import dataclass

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.indexes import parse_indexes
from cluster_tui.transport.saved import SavedFolder
from tests.support.paths import SLURM


@dataclass
class Task:
    id: str
    name: str
    submit: int
    state: str = "PENDING"
    code: int = 0
    reason: str = "Priority"
    user: str = "maya"
    queued: bool = True
    accounted: bool = True

    def end(self, state, code=0, **more):
        self.__dict__ |= {"state": state, "code": code, **more}


class FakeSlurm:
    def __init__(self):
        self.tasks = {}
        self.commands = []
        self.scripts = []
        self.has_accounts = True
        self.answers = {}
        """By program: what to raise or print, after the command has been carried out."""
        self.ignored = set()
        self.on_poll = lambda: None
        self._saved = SavedFolder(SLURM / "22.05")
        self._number = 900

    def ran(self, program):
        return [command.argv for command in self.commands if command.argv[0] == program]

    def add(self, id, **fields):
        self.tasks[id] = Task(id, "other", int(time.time()), **fields)

    def finish_all(self, *failing):
        for task in self.tasks.values():
            if task.state == "PENDING":
                task.end(*(("FAILED", 3) if task.id in failing else ("COMPLETED",)))

    async def __call__(self, command):
        program = command.argv[0]
        self.commands.append(command)
        if command.saved_as == "scontrol-config.txt":
            return ["ClusterName = testbed\n", "MaxArraySize = 1001\n", "SLURM_VERSION = 22.05.8\n"]
        handler = getattr(self, f"_{program}", None)
        if command.saved_as or not handler:
            return await self._saved(command)
        text = "" if program in self.ignored else handler(command)
        if isinstance(answer := self.answers.get(program, text), Exception):
            raise answer
        return answer.splitlines(keepends=True)

    def _sbatch(self, command):
        self._number += 1
        self.scripts.append(command.stdin)
        words = command.stdin + " ".join(command.argv)
        name = re.findall(r"--job-name=(\S+)", words)[-1]
        array = re.findall(r"--array=([^%\s]+)", words)
        ids = [f"{self._number}_{n}" for n in parse_indexes(array[-1])] if array else [self._number]
        self.tasks |= {str(id): Task(str(id), name, int(time.time())) for id in ids}
        return f"{self._number}\n"

    def _squeue(self, command):
        self.on_poll()
        rows = (
            [
                t.id,
                t.id.partition("_")[0],
                t.state,
                t.code << 8,
                t.submit,
                t.submit,
                t.submit + 9,
                1,
            ]
            for t in self.tasks.values()
        )
        return "".join(
            "".join(f"{word:<24}" for word in row) + f"{task.reason:<100}{task.name}\n"
            for row, task in zip(rows, self.tasks.values(), strict=True)
            if task.queued and task.user == "maya"
        )

    def _sacct(self, command):
        if not self.has_accounts:
            raise SchedulerError("sacct failed: Slurm accounting storage is disabled")
        return "".join(
            f"{t.id}|{t.id}|{t.state}|{t.code}:0|{t.submit}|{t.submit}|{t.submit + 10}|1|00:05.000|"
            f"mem=1G|||cpu01|{t.user}|{t.name}\n"
            for t in self.tasks.values()
            if t.accounted
        )

    def _named(self, ids):
        return [t for t in self.tasks.values() if {t.id, t.id.partition("_")[0]} & set(ids)]

    def _scancel(self, command):
        for task in self._named(command.argv[1:]):
            if task.state in ("PENDING", "RUNNING"):
                task.end("CANCELLED")
        return ""

    def _scontrol(self, command):
        for task in self._named(command.argv[2].split(",")):
            task.reason = {"uhold": "JobHeldUser", "release": "Priority"}[command.argv[1]]
        return ""
