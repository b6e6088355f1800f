"""A request as Grid Engine's qsub takes it."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import ClassVar

from cluster_tui.batch.effective import Component
from cluster_tui.batch.paths import LogPaths, filled, from_native
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers import qsub
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.options import component, with_slots_kept
from cluster_tui.schedulers.gridengine.phrases import QSUB
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.submitter import (
    ALL_FIELDS,
    Option,
    Overridden,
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
"""A directive drops quotes and ends at #. The other characters are qsub's own syntax."""
_TASKS_DIRECTIVE = re.compile(r"^(#\$[^#\n]*?)(?<![^\s$])-t[ \t]+\d\S*", re.MULTILINE)
_KEYWORDS = ("none", "all", "template")
_ALTERABLE = {"-N", "-q", "-P", "-pe", "-hold_jid"}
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
        "-hold_jid": "dependency",
    }
    labels: ClassVar = {"partition": "Queue", "account": "Project"}
    constraint_hint = "Resources of the site, as in arch=lx-amd64,ib=true"
    by_features = attaches_values = False
    takes_arguments = alters_dependencies = True

    def __init__(self, cell: Cell, zone: tzinfo | None = None, version: str = "") -> None:
        self._cell, self._zone = cell, zone
        self._takes_one_range = version.startswith("9.")
        """Open Cluster Scheduler refuses -t on the command line if the script has one too."""
        self.fields = ALL_FIELDS - {"qos"}
        if "exclusive" not in cell.complexes:
            self.fields -= {"exclusive"}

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
        if job.after.conditions not in ([], ["afterany"]):
            yield "dependency", "Grid Engine starts a job however the other ends; give only the id"
        if any(ref.tasks for ref in job.after.refs):
            yield "dependency", "Grid Engine waits for whole arrays, not for tasks"
        if job.indexes[:1] == (0,):
            yield "array", "Grid Engine counts tasks from 1"
        if job.memory and not self._cell.memory:
            yield "memory", "no resource stands for memory here; name it in memory_resource"
        if self._environment(job) is None:
            message = f"no parallel environment gives {job.spec.cores_per_node} slots"
            if job.spec.node_count > 1:
                yield "nodes", f"{message} on each of {job.spec.node_count} nodes"
            else:
                yield "cores" if job.cores else "tasks", message

    def overridden(self, job: JobRequest, script: str, variables: Mapping[str, str]) -> Overridden:
        if job.script:
            job = with_slots_kept(self._cell, job, list(self.script_options(script)))
        return Overridden(job, script)

    def component(self, options: Sequence[Option]) -> Component:
        return component(self._cell, options)

    def alteration(
        self, ids: Sequence[str], before: JobRequest, after: JobRequest
    ) -> list[Command] | None:
        """qalter replaces the whole list of resources, so it gets those that stay as well."""
        options = self.command_line_options(after)
        if after.dependency:  # qalter ignores NONE, but takes job 0 for one that has ended
            options.append(("-hold_jid", ",".join(ref.number for ref in after.after.refs) or "0"))
        old, new = qsub.last_values(before.extra_options), qsub.last_values(options)
        changed = {
            flag for flag in (old.keys() | new.keys()) - {"-l"} if old.get(flag) != new.get(flag)
        }
        if not changed <= _ALTERABLE & new.keys():
            return None
        altered = [option for option in qsub.one_by_one(options) if option[0] in changed]
        if (resources := qsub.resources(options)) != qsub.resources(before.extra_options):
            altered.append(qsub.resource_option(resources.items()))
        if after.throttle != before.throttle:
            altered.append(("-tc", str(after.throttle)))
        number = Ref.of(ids[0]).number
        return [Command(("qalter", *words_of(altered), number))] if altered else []

    def options(self, job: JobRequest) -> list[Option]:
        options = given(N=job.name, q=job.partition, P=job.account, ar=job.reservation)
        if environment := self._environment(job):
            options.append(("-pe", environment, str(job.spec.node_count * job.spec.cores_per_node)))
        options += [("-l", resource) for resource in self._resources(job)]
        paths = ("/dev/null", "") if self.redirects(job) else (job.output, job.error)
        output, error = (filled(path, _PLACEHOLDERS) for path in paths)
        options += given(M=job.mail, m=mail_letters(job), o=output, e=error)
        if error:
            options.append(("-j", "n"))
        elif output:
            options.append(("-j", "y"))
        if not job.script:
            options += [("-S", "/bin/bash"), ("-cwd",)]
        if job.scratch:  # a warning signal then comes before the kill
            options.append(("-notify",))
        return options

    def _resources(self, job: JobRequest) -> Iterator[str]:
        if job.walltime:
            yield f"h_rt={clock_duration(job.spec.walltime)}"
        yield from self._cell.resources(job.spec.cores_per_node, job.spec.gpus, job.spec.memory)
        if job.exclusive:
            yield "exclusive=true"
        if job.hosts:
            yield f"hostname={'|'.join(job.spec.hosts)}"
        if job.constraint:
            yield job.constraint

    def _environment(self, job: JobRequest) -> str | None:
        """Returns the job's parallel environment: empty if it needs none, and None if none fits.

        Unless the tasks have threads, the cell may spread them in its own way.
        """
        slots, one_host = job.spec.cores_per_node, job.spec.node_count == 1
        if (slots == 1 and one_host) or "-pe" in words_of(job.extra_options):
            return ""
        rules = ["$pe_slots", str(slots)] if one_host else [str(slots)]
        if (job.cores or 1) == 1:
            rules += _SPREADING
        return self._cell.environment(rules, job.partition.split(",") if job.partition else ())

    def directory_option(self, path: str) -> Option:
        return "-wd", path

    def batches(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        return stepped(tasks)

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        step = tasks[1] - tasks[0] if len(tasks) > 1 else 1
        indexes = f"{tasks[0]}-{tasks[-1]}"
        if step > 1:
            indexes += f":{step}"
        return given(t=indexes, tc=throttle)

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        begin, env = qsub.start_time(job.spec.start, self._zone)
        more = []
        if job.script:
            declared = self.declared(script, options)
            if "shell" not in declared:  # the queue's shell, often csh, would override the #! line
                more += given(S=interpreter(script)[0])
            if "directory" not in declared:
                more.append(("-cwd",))
        if self._takes_one_range and "-t" in words_of(options):
            script = _TASKS_DIRECTIVE.sub(r"\1", script)
        after = ",".join(ref.number for ref in job.after.refs)
        more += given(a=begin, hold_jid=after)
        argv = ("qsub", "-terse", *words_of([*options, *more]), "-ac", f"{MARK_KEY}=MARK")
        if job.arguments:
            argv += ("--", *job.script_arguments)
        return Command(argv, env=env, stdin=script, cwd=job.directory)

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Response:
        """Puts the mark into the job's context, which only adds to what the user puts there."""
        command = submit_command.command
        argv = list(command.argv)
        argv[argv.index(f"{MARK_KEY}=MARK")] = f"{MARK_KEY}={mark}"
        marked = replace(command, argv=tuple(argv))
        return await super().send(run, submit_command._replace(command=marked), mark)

    def log_paths(self, job: JobRequest, declared: Mapping[str, str]) -> LogPaths:
        return log_paths(
            declared.get("output", ""), declared.get("error", ""), declared.get("join", "")
        )

    def header(self, script: str) -> Iterable[str]:
        return script.split("\n")


def log_paths(output: str, error: str, join: str) -> LogPaths:
    """Converts qsub's paths. An empty one means the job's folder, and the log's usual name."""
    both = [from_native(re.sub(r"^.*:", "", path), _LETTERS) or "." for path in (output, error)]
    both = [re.sub(r"^(\$HOME|~)(/|$)", "~/", path) for path in both]
    return LogPaths(both[0], "" if join.lower().startswith("y") else both[1])
