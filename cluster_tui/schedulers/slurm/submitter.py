"""A request as sbatch takes it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar

from cluster_tui.batch.paths import LogPaths
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.booking import NEW_ID
from cluster_tui.model.command import Command
from cluster_tui.model.errors import MissingError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.units import MIB, clock_duration, format_duration
from cluster_tui.schedulers.answering import Asker
from cluster_tui.schedulers.slurm.jobs import SLOT_COMMENT
from cluster_tui.schedulers.slurm.phrases import SBATCH
from cluster_tui.schedulers.slurm.qos import QosTimeLimits
from cluster_tui.schedulers.submitter import (
    Option,
    Problem,
    Submitter,
    forbidden,
    words_of,
)

_OVERRIDING_VARIABLES = {
    "--job-name": "SBATCH_JOB_NAME",
    "--partition": "SBATCH_PARTITION",
    "--account": "SBATCH_ACCOUNT",
    "--qos": "SBATCH_QOS",
    "--mem": "SBATCH_MEM_PER_",
    "--gres": "SBATCH_GRES",
    "--constraint": "SBATCH_CONSTRAINT",
    "--time": "SBATCH_TIMELIMIT",
    "--reservation": "SBATCH_RESERVATION",
    "--output": "SBATCH_OUTPUT",
}
"""Each of these environment variables would override the directive beside it."""
_NEVER_PASSED = ("SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR")


class SlurmSubmitter(Submitter):
    dialect = "slurm"
    prefix = "#SBATCH"
    phrases = SBATCH
    slot_options = (f"--comment={SLOT_COMMENT}",)
    slot_usage = f"srun --jobid={NEW_ID} --overlap --pty bash"
    variables: ClassVar = {
        "j": "$SLURM_JOB_ID",
        "A": "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}",
        "a": "$SLURM_ARRAY_TASK_ID",
    }
    flags: ClassVar = {
        **dict.fromkeys(("-J", "--job-name"), "name"),
        **dict.fromkeys(("-o", "--output", "--out"), "output"),
        **dict.fromkeys(("-e", "--error", "--err"), "error"),
        **dict.fromkeys(("-D", "--chdir", "--workdir"), "directory"),
        **dict.fromkeys(("-a", "--array"), "array"),
        **dict.fromkeys(("-M", "--clusters", "--cluster"), "clusters"),
    }

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        yield from forbidden(job, "output error", r"\\", "Slurm would drop the {} and all patterns")
        why = "Slurm would read the {} as part of the output's pattern"
        yield from forbidden(job, "directory", r"[\\%]", why)

    async def doubts(self, asker: Asker, job: JobRequest) -> list[Problem]:
        limit = None
        if job.qos:
            with suppress(MissingError):
                limit = (await asker.need(QosTimeLimits())).get(job.qos.lower())
        if limit and job.spec.walltime > limit:
            message = f"Over the limit: the QOS {job.qos} allows {format_duration(limit)}."
            return [("walltime", message)]
        return []

    def options(self, job: JobRequest) -> list[Option]:
        spec = job.spec
        gres = f"gpu:{spec.gpu_type}" if spec.gpu_type else "gpu"
        sets_nodes = job.nodes or job.hosts or not job.script
        options = {
            "job-name": job.name,
            "partition": job.partition,
            "account": job.account,
            "qos": job.qos,
            "nodes": spec.node_count if sets_nodes else None,
            "nodelist": job.hosts,
            "ntasks-per-node": job.tasks,
            "cpus-per-task": job.cores,
            "mem": f"{spec.memory // MIB}M" if job.memory else None,
            "gres": f"{gres}:{spec.gpus}" if spec.gpus else None,
            "constraint": job.constraint,
            "time": clock_duration(spec.walltime) if job.walltime else None,
            "reservation": job.reservation,
            "mail-user": job.mail,
            "mail-type": ",".join(job.events).upper(),
            "chdir": None if job.script else job.directory,
            "output": job.output,
            "error": job.error,
        }
        named: list[Option] = [(f"--{key}={value}",) for key, value in options.items() if value]
        if job.exclusive:
            named.append(("--exclusive",))
        return named

    def directory_option(self, path: str) -> Option:
        return (f"--chdir={path}",)

    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]:
        limit = f"%{throttle}" if throttle else ""
        return [(f"--array={spell_indexes(tasks)}{limit}",)]

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        argv = ["sbatch", "--parsable", *words_of(options)]
        if begin := job.spec.start:  # as an epoch: a TZ of ours would be handed on to the job
            argv.append(f"--begin=uts{begin}")
        if job.dependency:
            condition, refs = job.after
            ids = []
            for ref in refs:
                ids += [f"{ref.number}_{task}" for task in ref.tasks] or [ref.number]
            argv.append(f"--dependency={':'.join([condition, *ids])}")
        flags = {option[0].partition("=")[0] for option in self.options(job)}
        overriding = (name for flag, name in _OVERRIDING_VARIABLES.items() if flag in flags)
        unset = (*_NEVER_PASSED, *overriding)
        return Command(tuple(argv), unset=unset, stdin=script, cwd=job.directory)

    def log_paths(self, job: JobRequest, declared: Mapping[str, str]) -> LogPaths:
        usual = "slurm-%A_%a.out" if job.array else "slurm-%j.out"
        return LogPaths(declared.get("output") or usual, declared.get("error", ""))

    def quote(self, word: str) -> str:
        """Quotes by sbatch's own rules: double quotes, with a backslash before each inner one."""
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        if re.search(r"""[\s"'#\\]""", value):
            value = '"' + re.sub(r'["\\]', r"\\\g<0>", value) + '"'
        return flag + equals + value
