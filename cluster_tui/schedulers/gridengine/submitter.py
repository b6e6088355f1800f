"""A request as Grid Engine's qsub takes it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from cluster_tui.batch.paths import LogPaths, filled, from_native
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.answers import Answer
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.phrases import QSUB
from cluster_tui.schedulers.numbers import IN_UTC, in_utc
from cluster_tui.schedulers.submitter import (
    ALL_FIELDS,
    Option,
    Problem,
    SubmitCommand,
    Submitter,
    forbidden,
    given,
    interpreter,
    mail_letters,
    stepped,
    words_of,
)

MARK_KEY = "cluster_tui"
_PLACEHOLDERS = {"j": "$JOB_ID", "A": "$JOB_ID", "a": "$TASK_ID"}
_LETTERS = {"$JOB_ID": "%A", "$TASK_ID": "%a", "$JOB_NAME": "%x", "$USER": "%u", "$HOSTNAME": "%N"}
_NOT_IN_A_PATH = r"""['"#,:$\\]"""
"""A directive drops the quotes and ends at #, and the others are qsub's own syntax."""
_KEYWORDS = ("none", "all", "template")
_SPREADING = ("$round_robin", "$fill_up")


class GridEngineSubmitter(Submitter):
    dialect = "gridengine"
    prefix = "#$"
    phrases = QSUB
    variables: ClassVar = {"j": "$JOB_ID", "A": "$JOB_ID", "a": "$SGE_TASK_ID"}
    flags: ClassVar = {
        "-N": "name",
        "-o": "output",
        "-e": "error",
        "-j": "join",
        "-wd": "directory",
        "-t": "array",
        "-tc": "throttle",
        "-S": "shell",
    }
    labels: ClassVar = {"partition": "Queue", "account": "Project"}
    constraint_hint = "Resources of the site, as in arch=lx-amd64,ib=true"
    by_features = attaches_values = False

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.fields = ALL_FIELDS - {"qos"} - ({"exclusive"} - cell.complexes)

    def redirects(self, job: JobRequest) -> bool:
        return not job.script and bool(re.search(_NOT_IN_A_PATH, job.output + job.error))

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        why = "Grid Engine takes only letters, digits and _ . + - in a name, not {}"
        yield from forbidden(job, "name", r"[^A-Za-z0-9_.+-]", why)
        if re.match(r"[\d.-]", job.name) or job.name.lower() in _KEYWORDS:
            yield "name", "Grid Engine wants a letter first, and not none, all or template"
        yield from forbidden(job, "constraint", r"""['"#\\ ]""", "a constraint cannot hold {}")
        yield from forbidden(job, "directory", r"[$:,]", "Grid Engine would misread the {}")
        if job.script:
            yield from forbidden(job, "output error", r"[,:$]", "Grid Engine would misread the {}")
        elif any(re.search("""['"#]""", word) for word in words_of(job.extra_options)):
            yield "extra", "Grid Engine drops quotes from a directive, and ends it at #"
        if job.spec.gpu_type:
            yield "gpus", "Grid Engine knows no types of GPU; name the resource as a constraint"
        if job.after[0] not in ("", "afterany"):
            yield "dependency", "Grid Engine starts a job however the other ends; give only the id"
        if any(ref.tasks for ref in job.after[1]):
            yield "dependency", "Grid Engine waits for whole arrays, not for tasks"
        if job.indexes[:1] == (0,):
            yield "array", "Grid Engine counts tasks from 1"
        if job.memory and not self._cell.memory:
            yield "memory", "no resource stands for memory here; name it in memory_resource"
        if self._environment(job) is None:
            spread = f" on each of {job.spec.node_count} nodes" * (job.spec.node_count > 1)
            words = f"no parallel environment gives {job.spec.cores_per_node} slots{spread}"
            yield "nodes" if spread else "cores" if job.cores else "tasks", words

    def options(self, job: JobRequest) -> list[Option]:
        environment = self._environment(job)
        slots = str(job.spec.node_count * job.spec.cores_per_node)
        resources = [
            *([f"h_rt={clock_duration(job.spec.walltime)}"] * bool(job.walltime)),
            *self._cell.resources(job.spec.cores_per_node, job.spec.gpus, job.spec.memory),
            *(["exclusive=true"] * job.exclusive),
            *([f"hostname={'|'.join(job.spec.hosts)}"] * bool(job.hosts)),
            *filter(None, [job.constraint]),
        ]
        paths = ("/dev/null", "") if self.redirects(job) else (job.output, job.error)
        output, error = (filled(path, _PLACEHOLDERS) for path in paths)
        return [
            *given(N=job.name, q=job.partition, P=job.account, ar=job.reservation),
            *([("-pe", environment, slots)] if environment else []),
            *(("-l", resource) for resource in resources),
            *given(M=job.mail, m=mail_letters(job), o=output, e=error),
            *given(j="n" if error else "y" if output else ""),
            *([] if job.script else [("-S", "/bin/bash"), ("-cwd",)]),
            *([("-notify",)] * job.scratch),  # a warning signal comes before the kill
        ]

    def _environment(self, job: JobRequest) -> str | None:
        """Empty if it needs none. Unless tasks have threads, the cell may spread them its way."""
        slots, one_host = job.spec.cores_per_node, job.spec.node_count == 1
        if (slots == 1 and one_host) or "-pe" in words_of(job.extra_options):
            return ""
        rules = ["$pe_slots"] * one_host + [str(slots)]
        rules += _SPREADING if (job.cores or 1) == 1 else ()
        return self._cell.environment(rules, job.partition.split(",") if job.partition else ())

    def directory_option(self, path: str) -> Option:
        return "-wd", path

    def batches(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        return stepped(tasks)

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        step = tasks[1] - tasks[0] if len(tasks) > 1 else 1
        return given(t=f"{tasks[0]}-{tasks[-1]}" + f":{step}" * (step > 1), tc=throttle)

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        begin, more = job.spec.start, []
        if job.script:
            said = self.declared(script, options)
            # The queue's shell, often csh, would stand over the #! line.
            more = given(S="shell" not in said and interpreter(script)[0])
            more += [] if "directory" in said else [("-cwd",)]
        after = ",".join(ref.number for ref in job.after[1])
        more += given(a=begin and in_utc(begin, posix.STAMP), hold_jid=after)
        argv = ("qsub", "-terse", *words_of([*options, *more]), "-ac", f"{MARK_KEY}=MARK")
        env = IN_UTC if begin else {}
        return Command(argv, env=env, stdin=script, cwd=job.directory)

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Answer:
        """The mark goes into the job's context, which only adds to what the user puts there."""
        marked = replace(
            submit_command.command, argv=(*submit_command.command.argv[:-1], f"{MARK_KEY}={mark}")
        )
        return await super().send(run, submit_command._replace(command=marked), mark)

    def log_paths(self, job: JobRequest, said: Mapping[str, str]) -> LogPaths:
        return log_paths(said.get("output", ""), said.get("error", ""), said.get("join", ""))

    def header(self, script: str) -> Iterable[str]:
        return script.split("\n")


def log_paths(output: str, error: str, join: str) -> LogPaths:
    """One that is not given is the job's folder, in which the file has its usual name."""
    both = [from_native(re.sub(r"^.*:", "", path), _LETTERS) or "." for path in (output, error)]
    both = [re.sub(r"^\$HOME", "~", path) for path in both]
    return LogPaths(both[0], "" if join.lower().startswith("y") else both[1])
