"""Finds the fields of a job request that are each valid, but do not go together."""

import re
from collections.abc import Iterator, Sequence

from cluster_tui.batch.dependency import CONDITIONS
from cluster_tui.batch.paths import letters_of
from cluster_tui.batch.request import FOR_A_COMMAND, JobRequest

_COMPOUND = re.compile(r"[;\n]|&&|\|\||^\s*(\w+=|[({])")


def conflicts(job: JobRequest, prefix: str, conditions: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each conflict as a field and a message.

    `prefix` starts the scheduler's directives, and `conditions` are those of its dependencies.
    """
    after = job.after
    if lacking := [condition for condition in after.conditions if condition not in conditions]:
        yield "dependency", f"only Slurm has {lacking[0]}"
    has_delay = any(requirement.delay for requirement in after.requirements)
    if conditions != CONDITIONS and (has_delay or after.any_of or len(after.conditions) > 1):
        yield "dependency", "this scheduler takes one condition, with no delay"
    if job.script:
        for key in job.texts().keys() & set(FOR_A_COMMAND):
            yield key, "it does not go with a script of your own"
        return
    if job.arguments:
        yield "arguments", "they are for a script of your own; write those of a command after it"
    if not job.command:
        yield "command", "give a command, or a script"
    if re.search(rf"^\s*{re.escape(prefix)}", job.command, re.MULTILINE):
        yield "command", f"a line that starts with {prefix} would be a directive"
    if job.wants_launcher and _COMPOUND.search(job.command):
        yield "command", "put $MPIRUN before the program that is to run once for each task"
    for key in ("input", "result"):
        variable = key.upper()
        used = re.search(rf"\$\{{?{variable}\b", job.command) and f"{variable}=" not in job.command
        if used and not getattr(job, key):
            yield key, f"the command uses ${variable}"
    for key in ("output", "error", "input", "result"):
        if "a" in letters_of(getattr(job, key)) and not job.array:
            yield key, "%a is the index of a task, and this is no array"
    if job.hosts and job.spec.node_count != len(job.spec.hosts):
        yield "hosts", f"it names {len(job.spec.hosts)}, but {job.spec.node_count} are asked for"
    if job.stage and not job.scratch:
        yield "stage", "files are only copied for a job that runs in scratch"
    if job.scratch and job.spec.node_count > 1:
        yield "scratch", "a scratch folder is on one node only"
    paths = [*job.staged, job.result] if job.scratch else []
    has_absolute_path = any(path.startswith("/") for path in job.staged)
    if any(".." in path.split("/") for path in paths) or has_absolute_path:
        yield "scratch", "what goes through scratch must lie below the job's directory"
