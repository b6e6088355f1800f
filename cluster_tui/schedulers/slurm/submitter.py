"""A request as sbatch takes it."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import ClassVar

from cluster_tui.batch.dependency import CONDITIONS, Requirement
from cluster_tui.batch.effective import EffectiveRequest
from cluster_tui.batch.request import NO_FILE, JobRequest
from cluster_tui.model.booking import NEW_ID
from cluster_tui.model.command import Command
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.model.indexes import spell_array
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers.slurm import altering
from cluster_tui.schedulers.slurm.jobs import SLOT_COMMENT
from cluster_tui.schedulers.slurm.phrases import SBATCH
from cluster_tui.schedulers.slurm.sbatch import layers, overriding, values
from cluster_tui.schedulers.slurm.sbatch.options import FOR_ONE_SUBMISSION, Setting, flag_settings
from cluster_tui.schedulers.slurm.sbatch.reading import effective_request
from cluster_tui.schedulers.slurm.sbatch.script import ignored_lines
from cluster_tui.schedulers.slurm.shells import FOR_BATCH_JOBS
from cluster_tui.schedulers.submitter import (
    Option,
    Overridden,
    Problem,
    Submitter,
    forbidden,
    words_of,
)

_FIRST_TO_MAKE_FOLDERS = (23, 2)
_FIELDS = {
    "job-name": "name",
    "partition": "partition",
    "account": "account",
    "qos": "qos",
    "nodes": "nodes",
    "nodelist": "hosts",
    "ntasks-per-node": "tasks",
    "cpus-per-task": "cores",
    "mem": "memory",
    "gres": "gpus",
    "constraint": "constraint",
    "time": "walltime",
    "reservation": "reservation",
    "mail-user": "mail",
    "mail-type": "mail_events",
    "chdir": "directory",
    "output": "output",
    "error": "error",
    "exclusive": "exclusive",
}
"""Maps each option that we write to the field that it comes from."""
_NATIVE_VALUES: dict[str, tuple[str, Callable[[str], object]]] = {
    "walltime": ("time", values.walltime),
    "memory": ("mem", values.memory),
    "nodes": ("nodes", values.node_range),
    "output": ("output", str),
    "error": ("error", str),
}
_TAKE_AN_OPTION = ("cores", "tasks", "gpus", "memory")
_LEAVE_THE_NODES_OPEN = {"nodes", "nodelist", "nodefile", "ntasks", "gpus"}


class SlurmSubmitter(Submitter):
    dialect = "slurm"
    prefix = "#SBATCH"
    phrases = SBATCH
    conditions = CONDITIONS
    takes_arguments = takes_sbatch_options = alters_dependencies = True
    hold_option = ("--hold",)
    slot_options = (f"--comment={SLOT_COMMENT}",)
    slot_usage = f"srun --jobid={NEW_ID} --overlap --pty bash"
    variables: ClassVar = {
        "j": "$SLURM_JOB_ID",
        "A": "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
        "a": "$SLURM_ARRAY_TASK_ID",
    }

    def __init__(self, release: tuple[int, ...] = (), zone: tzinfo | None = None) -> None:
        """The release is empty if it is not known. Nothing is then held against a job for it."""
        self._release, self._zone = release, zone
        self.makes_log_folders = not release or release >= _FIRST_TO_MAKE_FOLDERS

    def native_option(self, field: str, text: str) -> Option:
        if field == "memory" and (each := re.fullmatch(r"(\d+[KMGT]) a core", text, re.IGNORECASE)):
            return (f"--mem-per-cpu={each[1]}",)  # as the form shows it
        if field in _TAKE_AN_OPTION and text.startswith("-") and text.isprintable():
            settings = flag_settings([text.split()])  # where these are unclear, we ask for that
            if len(settings) == 1 and settings[0].name and settings[0].value:
                return settings[0].option
        if field in _NATIVE_VALUES and text.isprintable():
            name, parse = _NATIVE_VALUES[field]
            with suppress(ValueError):
                if parse(text) != (0, 0):
                    return (f"--{name}={text}",)
        return ()

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        yield from forbidden(job, "output error", r"\\", "Slurm would drop the {} and all patterns")
        why = "Slurm would read the {} as part of the output's pattern"
        yield from forbidden(job, "directory", r"[\\%]", why)

    def options(self, job: JobRequest) -> list[Option]:
        spec = job.spec
        gres = f"gpu:{spec.gpu_type}" if spec.gpu_type else "gpu"
        extra = {setting.name for setting in flag_settings(job.extra_options)}
        sets_nodes = job.nodes or job.hosts or not (job.script or extra & _LEAVE_THE_NODES_OPEN)
        special = {
            "nodes": spec.node_count if sets_nodes else None,
            "mem": f"{spec.memory // MIB}M" if job.memory else None,
            "gres": f"{gres}:{spec.gpus}" if spec.gpus else None,
            "time": clock_duration(spec.walltime) if job.walltime else None,
            "mail-type": None if "mail-type" in extra else ",".join(job.events).upper(),
            "chdir": None if job.script else job.directory,
        }
        options = {name: getattr(job, field) for name, field in _FIELDS.items()} | special
        return [
            (f"--{name}" if value is True else f"--{name}={value}",)
            for name, value in options.items()
            if value
        ]

    def _flags(self, job: JobRequest) -> list[Setting]:
        """Returns the settings of the request itself, without our defaults for a command."""
        return flag_settings(self.command_line_options(job.but(script=NO_FILE)))

    def overlaid(self, earlier: JobRequest, later: JobRequest) -> JobRequest:
        flags, extra = self._flags(later), flag_settings(earlier.extra_options)
        if not later.mail_events:  # an address alone leaves the events as they are
            flags = [flag for flag in flags if flag.name != "mail-type"]
        from_fields = self._flags(earlier.but(extra=""))
        names = {flag.name for flag in flags} - {""}
        asking = later.but(tasks=later.tasks or earlier.tasks)
        conflicting = overriding.in_conflict(asking, flags, [*from_fields, *extra])
        gone = {
            each for each in (*from_fields, *extra) if each in conflicting or each.name in names
        }
        cleared = {_FIELDS[setting.name] for setting in from_fields if setting in gone}
        if later.nodes and len(earlier.spec.hosts) != later.nodes:
            cleared.add("hosts")
        if later.dependency:
            gone.update(setting for setting in extra if setting.name == "dependency")
        elif "dependency" in names:
            cleared.add("dependency")
        merged = earlier.but(**JobRequest().model_dump(include=cleared))
        merged = merged.but(**later.model_dump(exclude_defaults=True))
        kept = [setting.option for setting in extra if setting not in gone]
        return merged.with_options([*kept, *_with_other_gres(later, extra), *later.extra_options])

    def for_a_rerun(self, job: JobRequest) -> JobRequest:
        settings = flag_settings(job.extra_options)
        kept = [setting for setting in settings if setting.name not in FOR_ONE_SUBMISSION]
        return job if kept == settings else job.with_options([setting.option for setting in kept])

    def overridden(self, job: JobRequest, script: str, variables: Mapping[str, str]) -> Overridden:
        flags = self._flags(job)
        try:
            overriding.check_flags(flags)
        except InputError as error:
            raise FieldError("", str(error)) from None
        components = layers.below_flags(script, variables, flags)
        if len(components) > 1:
            overriding.check_heterogeneous(flags, len(components))
        earlier = list(dict.fromkeys(setting for each in components for setting in each))
        conflicting = overriding.in_conflict(job, flags, components[0] if job.script else [])
        script, options = layers.without(script, conflicting, earlier, flags)
        options += _with_other_gres(job, earlier)
        remarks = [f"Your flags replace {setting}." for setting in conflicting]
        if lines := ignored_lines(script):
            why = "a directive must start its line, and come before the first command"
            remarks.append(f"sbatch ignores line {', '.join(map(str, lines[:5]))}: {why}.")
        job = job.with_options([*options, *job.extra_options]) if options else job
        return Overridden(job, script, tuple(dict.fromkeys(remarks)))

    def effective(
        self, job: JobRequest, script: str, variables: Mapping[str, str]
    ) -> EffectiveRequest:
        flags = [*flag_settings(self.command_line_options(job)), *self._for_one_submission(job)]
        below = layers.below_flags(script, variables, self._flags(job))
        request = effective_request([[*each, *flags] for each in below], self._zone)
        if not job.script:  # a line of the script that we wrote would mean nothing to the user
            request = replace(request, notes=effective_request([self._flags(job)]).notes)
        if job.spec.start is None:
            return request
        components = (replace(each, start=job.spec.start) for each in request.components)
        return replace(request, components=tuple(components))

    def alteration(
        self, ids: Sequence[str], before: JobRequest, after: JobRequest
    ) -> list[Command] | None:
        old, new = ([*self._flags(job), *self._for_one_submission(job)] for job in (before, after))
        return altering.commands(ids, old, new, self._release)

    def options_in(self, variables: Mapping[str, str], job: JobRequest) -> list[Option]:
        flags = self._flags(job)
        left_out = {*FOR_BATCH_JOBS, *(flag.name for flag in flags)}
        settings = layers.below_flags("", variables, flags)[0]
        return [setting.option for setting in settings if setting.name not in left_out]

    def directory_option(self, path: str) -> Option:
        return (f"--chdir={path}",)

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        return [(f"--array={spell_array(tasks, throttle)}",)]

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        argv = ["sbatch", "--parsable", *words_of(options)]
        if begin := job.spec.start:  # as an epoch: a TZ of ours would be handed on to the job
            argv.append(f"--begin=uts{begin}")
        if job.dependency:
            argv.append(f"--dependency={self._dependency(job)}")
        if job.arguments:
            argv += ["/dev/stdin", *job.script_arguments]
        unset = ("SBATCH_WAIT", "SBATCH_ARRAY_INX", *layers.overridden_variables(self._flags(job)))
        return Command(tuple(argv), unset=unset, stdin=script, cwd=job.directory)

    def _for_one_submission(self, job: JobRequest) -> list[Setting]:
        array = [Setting("array", job.array)] if job.array else []
        return [*array, Setting("dependency", self._dependency(job))] if job.dependency else array

    def _dependency(self, job: JobRequest) -> str:
        def ids(requirement: Requirement) -> list[str]:
            ref = requirement.ref
            return [f"{ref.number}_{task}" for task in ref.tasks] or [ref.number]

        return job.after.spelled(ids)

    def quote(self, word: str) -> str:
        """Quotes by sbatch's own rules: double quotes, with a backslash before each inner one."""
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if re.search(r"""[\s"'#\\]""", value):
            value = '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        return flag + equals + value


def _with_other_gres(job: JobRequest, earlier: Sequence[Setting]) -> list[Option]:
    """Returns a --gres with the job's GPUs and whatever else an earlier one has, if it has any."""
    if not (job.gpus and (others := overriding.other_gres(earlier))):
        return []
    spec = job.spec
    gpus = [":".join(filter(None, ["gpu", spec.gpu_type, str(spec.gpus)]))] if spec.gpus else []
    return [(f"--gres={','.join([*others, *gpus])}",)]
