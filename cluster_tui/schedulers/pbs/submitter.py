"""A request as qsub takes it, in the dialects of OpenPBS or PBS Pro, and of Torque."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from cluster_tui.batch.paths import LogPaths, filled, from_native, letters_of
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.command import Command
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.numbers import IN_UTC, in_utc
from cluster_tui.schedulers.pbs.phrases import QSUB
from cluster_tui.schedulers.submitter import (
    ALL_FIELDS,
    Option,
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
_FLAGS = {"-N": "name", "-o": "output", "-e": "error", "-j": "join"}


class _PbsSubmitter(Submitter):
    prefix = "#PBS"
    phrases = QSUB
    labels: ClassVar = {"partition": "Queue"}
    starts_at_home = True
    placeholders: ClassVar[Mapping[str, str]]
    """What the server replaces in a path, by our letter."""
    task_suffix: ClassVar[str]

    @abstractmethod
    def size(self, job: JobRequest) -> list[Option]: ...

    def redirects(self, job: JobRequest) -> bool:
        """PBS keeps a job's output on its node until the end, and can hardly put ids in a path."""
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

    def options(self, job: JobRequest) -> list[Option]:
        output, error = (
            filled(path, self.placeholders) if job.script else ""
            for path in (job.output, job.error)
        )
        return [
            *given(N=job.name, q=job.reservation.partition(".")[0] or job.partition, A=job.account),
            *(self.size(job) if job.spec.is_sized or job.constraint or not job.script else ()),
            *given(l=job.walltime and f"walltime={clock_duration(job.spec.walltime)}"),
            *given(M=job.mail, m=mail_letters(job)),
            *given(o=output if job.script else "/dev/null", e=error),
            *given(j="n" if error else "oe" if output or not job.script else ""),
        ]

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        begin = job.spec.start
        once = given(a=begin and in_utc(begin, posix.STAMP), W=self.dependency(job))
        argv = ("qsub", *words_of([*options, *once]))
        env = IN_UTC if begin else {}
        return Command(argv, env=env, stdin=script, cwd=job.directory)

    def dependency(self, job: JobRequest) -> str:
        return job.dependency and f"depend={':'.join([job.after[0], *_ids(job)])}"

    def log_paths(self, job: JobRequest, said: Mapping[str, str]) -> LogPaths:
        def path(field: str) -> str:
            named = native_path(said.get(field, ""))
            if named and not named.endswith("/"):
                return named + self.task_suffix * bool(job.array and self.dialect == "torque")
            return f"{named}%x.{field[0]}%A{self.task_suffix * bool(job.array)}"

        joined = {"oe": "output", "eo": "error"}.get(said.get("join", ""))
        return LogPaths(path(joined)) if joined else LogPaths(path("output"), path("error"))


def _ids(job: JobRequest) -> Iterator[str]:
    for number, tasks, array, server, _ in job.after[1]:
        for index in [f"[{task}]" for task in tasks] or ["[]" * array]:
            yield f"{number}{index}.{server}".rstrip(".")


def native_path(text: str) -> str:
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

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        yield from super().problems(job)
        if job.reservation and job.partition:
            yield "reservation", "on PBS a reservation is a queue, and another one is named"
        if job.constraint and "=" not in job.constraint:
            yield "constraint", "write RESOURCE=VALUE"

    def size(self, job: JobRequest) -> list[Option]:
        """Memory must be in the chunk: beside `select`, a job-wide amount is refused."""
        if any(word.startswith("select=") for word in words_of(job.extra_options)):
            return []
        amounts = {
            "ncpus": job.spec.cores_per_node,
            "mpiprocs": job.tasks,
            "ompthreads": job.tasks and (job.cores or 1),
            "mem": job.memory and f"{job.spec.memory // MIB}mb",
            "ngpus": job.spec.gpus,
        }
        parts = [f"{key}={value}" for key, value in amounts.items() if value]
        chunk = ":".join(filter(None, [*parts, job.constraint]))
        named = "+".join(f"1:{chunk}:host={host}" for host in job.spec.hosts)
        place = ":".join(["scatter"] * (job.spec.node_count > 1) + ["exclhost"] * job.exclusive)
        select = named or f"{job.spec.node_count}:{chunk}"
        return [*given(l=f"select={select}"), *given(l=place and f"place={place}")]

    def batches(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        return stepped(tasks)

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        """A range of one task is refused, but not one whose step leads past its end."""
        first, last, step = (tasks[0], tasks[0] + 1, 2) if len(tasks) == 1 else _range(tasks)
        return given(
            J=f"{first}-{last}" + f":{step}" * (step > 1) + f"%{throttle}" * bool(throttle)
        )


def _range(tasks: Sequence[int]) -> tuple[int, int, int]:
    return tasks[0], tasks[-1], tasks[1] - tasks[0]


class TorqueSubmitter(_PbsSubmitter):
    dialect = "torque"
    variables: ClassVar = {"j": _NUMBER, "A": _NUMBER, "a": "$PBS_ARRAYID"}
    flags: ClassVar = _FLAGS | {"-t": "array", "-d": "directory"}
    fields = ALL_FIELDS - {"qos", "reservation"}
    constraint_hint = "Properties of the nodes, as in a:b"
    placeholders: ClassVar = {}
    task_suffix = "-%a"

    @property
    def whole_nodes(self) -> bool:
        """Maui heeds only `ppn`."""
        return False

    def directory_option(self, path: str) -> Option:
        return "-d", path

    def settle(self, job: JobRequest) -> JobRequest:
        return job.but(constraint=re.sub("[,&]", ":", job.constraint))

    def size(self, job: JobRequest) -> list[Option]:
        """Memory is that of the whole job."""
        gpus = job.spec.gpus and f"gpus={job.spec.gpus}"
        each = ":".join(
            filter(None, [f"ppn={job.spec.cores_per_node}", gpus or "", job.constraint])
        )
        nodes = "+".join(f"{host}:{each}" for host in job.spec.hosts or [str(job.spec.node_count)])
        memory = job.memory and f"mem={job.spec.node_count * job.spec.memory // MIB}mb"
        return [*given(l=f"nodes={nodes}"), *given(l=memory), *[("-n",)] * job.exclusive]

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        """It knows no steps, and older releases take a lone number for a count."""
        if ":" in (listed := spell_indexes(tasks)):
            listed = ",".join(map(str, tasks))
        listed = f"{listed}-{listed}" if len(tasks) == 1 else listed
        return given(t=listed + f"%{throttle}" * bool(throttle))

    def dependency(self, job: JobRequest) -> str:
        parts = (f"{job.after[0]}{'array' * ('[]' in each)}:{each}" for each in _ids(job))
        return job.dependency and f"depend={','.join(parts)}"
