"""A request as qsub takes it, in the dialects of OpenPBS or PBS Pro, and of Torque."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from typing import ClassVar

from cluster_tui.batch.effective import Component
from cluster_tui.batch.paths import LogPaths, filled, from_native, letters_of
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.command import Command
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers import qsub
from cluster_tui.schedulers.pbs.options import component, with_chunks_kept
from cluster_tui.schedulers.pbs.phrases import QSUB
from cluster_tui.schedulers.submitter import (
    ALL_FIELDS,
    Option,
    Overridden,
    Problem,
    Submitter,
    forbidden,
    given,
    mail_letters,
    stepped,
    words_of,
)

_LONGEST_NAME = 236
_NUMBER = "${PBS_JOBID%%[.[]*}"
_NOT_BESIDE_PBS_FILE = re.compile(r"^/dev/null$|\.o%\d*[jA]")
"""No output is wanted, or the log may have the name of PBS's file, which would replace it."""
_FLAGS = {"-N": "name", "-o": "output", "-e": "error", "-j": "join"}


class _PbsSubmitter(Submitter):
    prefix = "#PBS"
    phrases = QSUB
    labels: ClassVar = {"partition": "Queue"}
    starts_at_home = True
    placeholders: ClassVar[Mapping[str, str]]
    """Maps our placeholder letters to the words that the server replaces in a path."""
    task_suffix: ClassVar[str]

    def __init__(self, zone: tzinfo | None = None) -> None:
        self._zone = zone

    @abstractmethod
    def size(self, job: JobRequest) -> list[Option]: ...

    def redirects(self, job: JobRequest) -> bool:
        """Says yes for our scripts, since PBS's own log files serve badly.

        PBS keeps a job's output on its node until the end, and can hardly put ids in a path.
        """
        return not job.script

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        why = "PBS takes only letters, digits and _ . + - in a name, not {}"
        yield from forbidden(job, "name", r"[^A-Za-z0-9_.+-]", why)
        if len(job.name) > _LONGEST_NAME or job.name.startswith("-"):
            yield "name", f"PBS takes up to {_LONGEST_NAME} characters, and no - at the start"
        yield from forbidden(job, "constraint", r"[^\w.=:-]", "a constraint cannot hold {}")
        yield from forbidden(job, "extra", r"\\", "PBS would not keep the {}")
        if job.spec.gpu_type:
            yield "gpus", "PBS knows no types of GPU; name the site's resource as a constraint"
        if job.script:
            why = "PBS takes no {} in the path of a log"
            yield from forbidden(job, "output error", r"[^ -~]|[:$^\\]", why)
            for field in ("output", "error"):
                if rest := letters_of(getattr(job, field)) - {"x", "u", *self.placeholders}:
                    yield field, f"PBS cannot fill in %{min(rest)} for a script of your own"

    def overridden(self, job: JobRequest, script: str, variables: Mapping[str, str]) -> Overridden:
        if job.script:
            job = with_chunks_kept(job, list(self.script_options(script)))
        return Overridden(job, script)

    def component(self, options: Sequence[Option]) -> Component:
        return component(options)

    def alteration(
        self, ids: Sequence[str], before: JobRequest, after: JobRequest
    ) -> list[Command] | None:
        """qalter only adds to a dependency, and cannot take a resource away."""
        options = self.command_line_options(after)
        old, new = qsub.last_values(before.extra_options), qsub.last_values(options)
        changed = {
            flag for flag in (old.keys() | new.keys()) - {"-l"} if old.get(flag) != new.get(flag)
        }
        had, has = qsub.resources(before.extra_options), qsub.resources(options)
        if after.dependency or after.array != before.array or had.keys() - has.keys():
            return None
        if not changed <= {"-N", "-A", "-q"} or (before.array and "[]" not in ids[0]):
            return None
        altered = [(flag, new[flag]) for flag in sorted(changed - {"-q"})]
        altered += (("-l", f"{name}={has[name]}") for name in has if has[name] != had.get(name))
        commands = [Command(("qalter", *words_of(altered), *ids))] if altered else []
        return [*commands, Command(("qmove", new["-q"], *ids))] if "-q" in changed else commands

    def options(self, job: JobRequest) -> list[Option]:
        if job.script:
            output = filled(job.output, self.placeholders)
            error = filled(job.error, self.placeholders)
        else:  # our script opens its log files itself, and PBS's file gets only PBS's messages
            has_no_room = any(map(_NOT_BESIDE_PBS_FILE.search, (job.output, job.error)))
            output, error = "/dev/null" if has_no_room else "", ""
        queue = job.reservation.partition(".")[0] or job.partition
        options = given(N=job.name, q=queue, A=job.account)
        if job.spec.is_sized or job.constraint or not job.script:
            options += self.size(job)
        if job.walltime:
            options.append(("-l", f"walltime={clock_duration(job.spec.walltime)}"))
        options += given(M=job.mail, m=mail_letters(job), o=output, e=error)
        if error:
            options.append(("-j", "n"))
        elif output or not job.script:
            options.append(("-j", "oe"))
        return options

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        begin, env = qsub.start_time(job.spec.start, self._zone)
        once = given(a=begin, W=self.dependency(job))
        argv = ("qsub", *words_of([*options, *once]))
        return Command(argv, env=env, stdin=script, cwd=job.directory)

    def dependency(self, job: JobRequest) -> str:
        if not job.after.refs:
            return ""
        return f"depend={':'.join([*job.after.conditions, *_dependency_ids(job)])}"

    def log_paths(self, job: JobRequest, declared: Mapping[str, str]) -> LogPaths:
        def path(field: str) -> str:
            named = native_path(declared.get(field, ""))
            suffix = self.task_suffix if job.array else ""
            if named and not named.endswith("/"):
                return named + suffix if self.dialect == "torque" else named
            return f"{named}%x.{field[0]}%A{suffix}"

        joined = {"oe": "output", "eo": "error"}.get(declared.get("join", ""))
        return LogPaths(path(joined)) if joined else LogPaths(path("output"), path("error"))


def _dependency_ids(job: JobRequest) -> Iterator[str]:
    for number, tasks, array, server, _ in job.after.refs:
        indexes = [f"[{task}]" for task in tasks]
        if not indexes:
            indexes = ["[]" if array else ""]
        for index in indexes:
            yield f"{number}{index}.{server}".rstrip(".")


def native_path(text: str) -> str:
    """Turns a path as PBS spells it into a pattern of ours, without the host in front."""
    letters = {"^array_index^": "%a", "$PBS_JOBID": "%I", "${PBS_JOBID}": "%I"}
    return from_native(re.sub(r"^[\w.-]+:", "", text), letters | {"$PBS_JOBNAME": "%x"})


class ProSubmitter(_PbsSubmitter):
    dialect = "pbs"
    variables: ClassVar = {"j": _NUMBER, "A": _NUMBER, "a": "$PBS_ARRAY_INDEX"}
    flags: ClassVar = _FLAGS | {"-J": "array"}
    fields = ALL_FIELDS - {"qos"}
    constraint_hint = "Resources of each node, as in model=rome:ib=true"
    by_features = False
    placeholders: ClassVar = {"a": "^array_index^"}
    task_suffix = ".%a"

    def __init__(self, zone: tzinfo | None = None, *, can_throttle: bool = True) -> None:
        super().__init__(zone)
        self._can_throttle = can_throttle

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        yield from super().problems(job)
        if job.throttle and not self._can_throttle:
            yield "array", "this release of PBS cannot limit how many tasks run at once"
        if job.reservation and job.partition:
            yield "reservation", "on PBS a reservation is a queue, and another one is named"
        if job.constraint and "=" not in job.constraint:
            yield "constraint", "write RESOURCE=VALUE"

    def size(self, job: JobRequest) -> list[Option]:
        """Puts the memory into the chunk, since a job-wide amount is refused beside `select`."""
        if any(word.startswith("select=") for word in words_of(job.extra_options)):
            return []
        amounts = {
            "ncpus": job.spec.cores_per_node,
            "mpiprocs": job.tasks,
            "ompthreads": (job.cores or 1) if job.tasks else None,
            "mem": f"{job.spec.memory // MIB}mb" if job.memory else None,
            "ngpus": job.spec.gpus,
        }
        parts = [f"{key}={value}" for key, value in amounts.items() if value]
        chunk = ":".join(filter(None, [*parts, job.constraint]))
        named = "+".join(f"1:{chunk}:host={host}" for host in job.spec.hosts)
        select = named or f"{job.spec.node_count}:{chunk}"
        options: list[Option] = [("-l", f"select={select}")]
        placement = []
        if job.spec.node_count > 1:
            placement.append("scatter")
        if job.exclusive:
            placement.append("exclhost")
        if placement:
            options.append(("-l", f"place={':'.join(placement)}"))
        return options

    def batches(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        return stepped(tasks)

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        """Writes one task as a range whose step leads past its end, since N-N is refused."""
        if len(tasks) == 1:
            first, last, step = tasks[0], tasks[0] + 1, 2
        else:
            first, last, step = tasks[0], tasks[-1], tasks[1] - tasks[0]
        indexes = f"{first}-{last}"
        if step > 1:
            indexes += f":{step}"
        if throttle:
            indexes += f"%{throttle}"
        return [("-J", indexes)]


class TorqueSubmitter(_PbsSubmitter):
    dialect = "torque"
    variables: ClassVar = {"j": _NUMBER, "A": _NUMBER, "a": "$PBS_ARRAYID"}
    flags: ClassVar = _FLAGS | {"-t": "array", "-d": "directory"}
    fields = ALL_FIELDS - {"qos", "reservation"}
    constraint_hint = "Properties of the nodes, as in a:b"
    placeholders: ClassVar = {}
    task_suffix = "-%a"
    waits_for_ended_jobs = True

    @property
    def whole_nodes(self) -> bool:
        """Says no, since Maui heeds only `ppn`."""
        return False

    def directory_option(self, path: str) -> Option:
        return "-d", path

    def settle(self, job: JobRequest) -> JobRequest:
        return job.but(constraint=re.sub("[,&]", ":", job.constraint))

    def size(self, job: JobRequest) -> list[Option]:
        """Asks for the memory of the whole job, which is how Torque counts it."""
        spec = job.spec
        per_node = f"ppn={spec.cores_per_node}"
        if spec.gpus:
            per_node += f":gpus={spec.gpus}"
        if job.constraint:
            per_node += f":{job.constraint}"
        nodes = "+".join(f"{host}:{per_node}" for host in spec.hosts or [str(spec.node_count)])
        options: list[Option] = [("-l", f"nodes={nodes}")]
        if job.memory:
            options.append(("-l", f"mem={spec.node_count * spec.memory // MIB}mb"))
        if job.exclusive:
            options.append(("-n",))
        return options

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        """Lists the tasks without steps, which Torque does not know.

        One task is written as a range, since older releases take a lone number for a count.
        """
        if ":" in (listed := spell_indexes(tasks)):
            listed = ",".join(map(str, tasks))
        if len(tasks) == 1:
            listed = f"{listed}-{listed}"
        if throttle:
            listed += f"%{throttle}"
        return given(t=listed)

    def dependency(self, job: JobRequest) -> str:
        if not job.after.refs:
            return ""
        condition, parts = job.after.conditions[0], []
        for job_id in _dependency_ids(job):
            keyword = f"{condition}array" if "[]" in job_id else condition
            parts.append(f"{keyword}:{job_id}")
        return f"depend={','.join(parts)}"
