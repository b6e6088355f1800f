"""Where a job ran, what it was made from, who cancelled it, and its steps."""

from collections.abc import Sequence
from contextlib import suppress

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import BAD_RECORD, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import cluster_of, without_cluster
from cluster_tui.model.text import clean
from cluster_tui.model.use import Details, Step
from cluster_tui.schedulers.answering import Connection
from cluster_tui.schedulers.slurm import clients, values
from cluster_tui.schedulers.slurm.use import PROBE_NAME, Sampled, cpu_seconds
from cluster_tui.schedulers.tracker import exit_code

_FIELDS = "JobID,State,ExitCode,Elapsed,NodeList,TotalCPU,TRESUsageInTot,JobName"


async def ask_details(connection: Connection, job: Job) -> Details:
    shown = await clients.show_job(connection.run, job)
    directory, line = await clients.sacct_fields(connection, job, "WorkDir", "SubmitLine")
    directory = directory or shown.get("WorkDir", "")
    directory = directory or (await clients.sacct_fields(connection, job, "WorkDir"))[0]
    script = shown.get("Command", "").removeprefix("(null)").removeprefix("/dev/stdin")
    if job.user != connection.user:  # arguments can hold secrets
        script, line = script.partition(" ")[0], ""
    rows = await _rows(connection, job)
    states = (row[1] for row in rows if "." not in row[0])
    uid = next((state.rpartition(" ")[2] for state in states if " by " in state), "")
    canceller = await _name_of(connection.run, uid) if uid.isdecimal() else ""
    return Details(clean(directory), clean(script), clean(line), canceller, _steps(rows))


async def _rows(connection: Connection, job: Job) -> list[list[str]]:
    job_id = without_cluster(job.id)
    cluster = cluster_of(job.id) or clients.polled_cluster(connection)
    command = clients.command_for(cluster, "sacct", "-nP", f"--jobs={job_id}", "-o", _FIELDS)
    with suppress(SchedulerError):  # a site may keep no accounts
        rows = (line.rstrip("\n").split("|", 7) for line in await connection.run(command))
        return [row for row in rows if len(row) == 8 and row[0].partition(".")[0] == job_id]
    return []


def _steps(rows: Sequence[Sequence[str]]) -> tuple[Step, ...]:
    steps = []
    for full_id, native, code, elapsed, nodes, cpu, usage, name in rows:
        step_id, state = full_id.partition(".")[2], native.partition(" ")[0]
        if step_id not in ("", "extern") and name != PROBE_NAME:
            with suppress(*BAD_RECORD):
                has_exited, sampled = state in ("COMPLETED", "FAILED"), Sampled.of(usage)
                step = Step(
                    clean(step_id),
                    clean(name),
                    clean(state.lower().replace("_", " ")),
                    exit_code(*map(int, code.split(":"))) if has_exited else None,
                    None if state == "RUNNING" else values.duration(elapsed),
                    clean(nodes),
                    cpu_seconds(cpu) if has_exited else None,
                    sampled.memory,
                )
                steps.append(step)
    return tuple(steps)


async def _name_of(run: Runner, uid: str) -> str:
    with suppress(SchedulerError):
        return clean("".join(await run(Command(("id", "-nu", uid)))).strip())
    return f"uid {uid}"
