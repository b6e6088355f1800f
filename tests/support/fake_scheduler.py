"""What the schedulers in our own process share: jobs, and ways for an answer to go wrong.

They do on demand what a real one does not: lag, forget, and lose a reply.
"""

import re
import time
from dataclasses import dataclass, field
from itertools import pairwise

from cluster_tui.model.command import Printed
from cluster_tui.model.errors import MissingError


@dataclass
class Task:
    """A job, or one task of an array. Its state is in Slurm's words on every scheduler."""

    id: str
    name: str
    submit: int = field(default_factory=lambda: int(time.time()))
    state: str = "PENDING"
    code: int = 0
    reason: str = "Priority"
    user: str = "maya"
    queued: bool = True
    accounted: bool = True
    restarts: int = 0
    started: bool = True
    refused: bool = False
    """Slurm lists a request that no node can meet as a job that failed at once."""
    script: str = "#!/bin/sh\nanother\n"
    file: str = ""
    """The script's file, unless it came on stdin."""
    directory: str = "/elsewhere"
    arguments: tuple = ()
    shown: dict = field(default_factory=dict)
    """More fields of `scontrol show job`."""

    @property
    def number(self):
        return re.split("[_+]", self.id)[0]

    @property
    def active(self):
        return self.state in ("PENDING", "RUNNING")

    def end(self, state, code=0, **more):
        self.__dict__ |= {"state": state, "code": code, **more}


class FakeScheduler:
    """A runner. Each program is the method of its name, with an underscore before it."""

    def __init__(self):
        self.tasks = {}
        self.reservations = {}
        self.commands = []
        self.scripts = []
        self.answers = {}
        """By program, after it has been carried out: an error to raise, or what it prints instead.

        A function gets the true text, and returns either.
        """
        self.ignored = set()
        """The programs that are not carried out."""
        self.on_poll = lambda: None
        self.number = 900

    def ran(self, program):
        return [command.argv for command in self.commands if command.argv[0] == program]

    def add(self, id, name="other", **fields):
        self.tasks[id] = Task(id, name, **fields)
        return self.tasks[id]

    def active(self):
        """The numbers of the jobs that wait or run."""
        return sorted({task.number for task in self.tasks.values() if task.active})

    def finish_all(self, *failing):
        for task in self.tasks.values():
            if task.state == "PENDING":
                task.end(*(("FAILED", 3) if task.id in failing else ("COMPLETED",)))

    async def __call__(self, command):
        program = command.argv[0]
        self.commands.append(command)
        text = "" if program in self.ignored else await self.carry_out(command)
        answer = self.answers.get(program, text)
        if isinstance(answer := answer(text) if callable(answer) else answer, Exception):
            raise answer
        if isinstance(answer, Printed):
            return answer
        return Printed(answer) if command.changes else answer.splitlines(keepends=True)

    async def carry_out(self, command):
        if not (handler := getattr(self, f"_{command.argv[0]}", None)):
            raise MissingError(f"there is no {command.argv[0]} here")
        return handler(command)

    def enter(self, command, name, indexes=()):
        """Returns the new job's number."""
        self.number += 1
        self.scripts.append(command.stdin)
        told = {"script": command.stdin, "directory": command.cwd, "arguments": command.argv[1:]}
        submit = int(time.time())
        for id in [f"{self.number}_{index}" for index in indexes] or [str(self.number)]:
            self.add(id, name, submit=submit, **told)
        return self.number

    def _sh(self, command):
        """It is only asked whether two folders are the same."""
        return ""

    def named(self, ids):
        ids = set(ids)
        return [task for task in self.tasks.values() if {task.id, task.number} & ids]

    def cancel(self, ids):
        for task in self.named(ids):
            if task.active:
                task.end("CANCELLED")
        return ""


def option(words, *flags):
    """The last value of an option, as --flag=VALUE or -f VALUE."""
    found = ""
    for word, following in pairwise([*words, ""]):
        flag, equals, value = word.partition("=")
        if word in flags or (equals and flag.startswith("--") and flag in flags):
            found = following if word in flags else value
    return found


def options_of(command, prefix):
    """The words of a script's directives, and then those of the command line."""
    lines = (line for line in command.stdin.splitlines() if line.startswith(f"{prefix} "))
    return [word for line in lines for word in line.split()[1:]] + list(command.argv[1:])
