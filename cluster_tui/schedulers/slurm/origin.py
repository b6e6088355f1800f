"""How a job was submitted, as far as Slurm has kept that."""

import posixpath
import re
import shlex
from collections.abc import Mapping
from itertools import islice

from cluster_tui.batch.dependency import NONE
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.job import Job
from cluster_tui.model.user_queries import KeptRequest
from cluster_tui.schedulers.answering import Connection
from cluster_tui.schedulers.slurm import clients
from cluster_tui.schedulers.slurm.sbatch.options import FOR_ONE_SUBMISSION
from cluster_tui.schedulers.slurm.sbatch.submit_line import WRAP_HEADER, SubmitLine, readings
from cluster_tui.schedulers.slurm.settings import settings_of

_MOST_READINGS = 30


async def ask_origin(connection: Connection, job: Job) -> KeptRequest | None:
    shown = await clients.show_job(connection.run, job)
    directory, line = await clients.sacct_fields(connection, job, "WorkDir", "SubmitLine")
    if job.array_id and not line:  # tasks that never started share the record of their array
        array = job._replace(id=job.number)
        directory, line = await clients.sacct_fields(connection, array, "WorkDir", "SubmitLine")
    line = line or shown.get("SubmitLine", "")
    directory = directory or shown.get("WorkDir", "")
    directory = directory or (await clients.sacct_fields(connection, job, "WorkDir"))[0]
    program = posixpath.basename(line.partition(" ")[0])
    if shown.get("BatchFlag") == "0" or program in ("srun", "salloc"):
        return KeptRequest({}, directory, is_interactive=True)
    if not directory:
        return None
    script = await clients.batch_script(connection.run, job) if shown else ""
    script = script or await clients.accounted_script(connection, job)
    command = shown.get("Command", "").removeprefix("(null)")
    if not line:
        return _without_a_line(shown, directory, script, command)
    return await _from_line(connection.run, job, line, KeptRequest({}, directory, script), command)


def _without_a_line(
    shown: Mapping[str, str], directory: str, script: str, command: str
) -> KeptRequest:
    if not shown:
        doubt = "Slurm has kept neither its submit line nor its options"
        return KeptRequest({}, directory, script, doubt=doubt)
    file, *arguments = command.split(" ")
    number, task = shown.get("ArrayJobId") or shown.get("JobId", ""), shown.get("ArrayTaskId", "")

    def pattern(path: str) -> str:
        path = path.replace(f"{number}_{task}", "%A_%a") if task else path
        return re.sub(rf"(?<!\d){shown.get('JobId')}(?=\D[^/]*$|$)", "%j", path)

    output, error = (pattern(shown.get(key, "")) for key in ("StdOut", "StdErr"))
    paths = [f"--output={output}"] if output else []
    paths += [f"--error={error}"] if error not in ("", output) else []
    fields = settings_of(shown)
    fields |= {
        "start": "",
        "script": "" if file == "/dev/stdin" else file,
        "arguments": shlex.join(arguments),
        "extra": f"{fields['extra']} {shlex.join([*paths, f'--chdir={directory}'])}",
    }
    remark = (
        "Slurm has not kept its submit line, so the options are those that it shows. "
        "Arguments and --export may be missing."
    )
    return KeptRequest(fields, directory, script, (remark,), may_grow=True)


async def _from_line(
    run: Runner, job: Job, line: str, kept: KeptRequest, command: str
) -> KeptRequest:
    """`command` is the script's path while the controller has it. Up to 22.05 arguments follow."""
    file_name = posixpath.basename(command) if await _has_spaces_in_its_name(run, command) else ""
    found = list(islice(readings(line, job, kept.script, file_name), _MOST_READINGS))
    with_files = [each for each in found if each.file]
    paths = [posixpath.join(_submit_folder(each, kept.directory), each.file) for each in with_files]
    existing = await _existing(run, paths) if len(found) > 1 else set()
    likeliest = (
        *(each for each in with_files if f"/{posixpath.basename(each.file)} " in f"/{command} "),
        *(each for each, path in zip(with_files, paths, strict=True) if path in existing),
        *(each for each in found if each.command),
        found[0],
    )
    reading = likeliest[0]
    if reading.command and with_files and not kept.script and job.name != "wrap":
        reading = reading._replace(unclear="--wrap, which may be an argument of a script,")
    return _request(reading, line, kept)


def _request(reading: SubmitLine, line: str, kept: KeptRequest) -> KeptRequest:
    settings = [each for each in reading.settings if each.name not in FOR_ONE_SUBMISSION]
    dependencies = [each for each in settings if each.name == "dependency"]
    settings = [each for each in settings if each not in dependencies]
    folder = _submit_folder(reading, kept.directory)
    is_file = reading.file not in ("", "/dev/stdin")
    fields = {
        "script": posixpath.normpath(posixpath.join(folder, reading.file)) if is_file else "",
        "arguments": shlex.join(reading.arguments),
        "dependency": (dependencies[-1].value or NONE) if dependencies else "",
        "extra": shlex.join(word for setting in settings for word in setting.option),
    }
    remarks, doubt, script = [], "", kept.script
    if len(reading.arguments) > 1:
        arguments = fields["arguments"]
        remarks.append(f"Slurm keeps no quotes, so the arguments are split at spaces: {arguments}")
    if reading.command and not script:
        script = f"{WRAP_HEADER}{reading.command}\n"
    if reading.unclear or ":" in (reading.file, *reading.arguments):
        unclear = reading.unclear or "what follows the :"
        doubt = f"its submit line was kept without quotes, and {unclear} is unclear in: {line}"
    return KeptRequest(fields, folder, script, tuple(remarks), doubt)


def _submit_folder(reading: SubmitLine, directory: str) -> str:
    """Slurm keeps only the folder in which the job ran. A relative --chdir leads back from it."""
    moves = [setting.value or "" for setting in reading.settings if setting.name == "chdir"]
    if not moves or moves[-1].startswith("/"):
        return directory
    for ending in (moves[-1], posixpath.normpath(moves[-1])):
        if directory.endswith(f"/{ending}"):
            return directory.removesuffix(f"/{ending}") or "/"
    return directory


async def _has_spaces_in_its_name(run: Runner, command: str) -> bool:
    return " " in command and bool(await _existing(run, [command]))


async def _existing(run: Runner, paths: list[str]) -> set[str]:
    script = 'for f; do if [ -f "$f" ]; then printf "%s\\n" "$f"; fi; done'
    return set("".join(await run(Command(("sh", "-c", script, "sh", *paths)))).splitlines())
