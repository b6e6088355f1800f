"""Asking scontrol and sacct about one job, on the cluster that has it."""

import re
from contextlib import suppress

from cluster_tui.model.cluster_queries import CONFIGURATION
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import cluster_of, without_cluster
from cluster_tui.schedulers.answering import Connection
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.records import pairs

UNSET = ("SQUEUE_", "SACCT_", "SSTAT_", "SCONTROL_", "SCANCEL_")
NO_SUCH_JOB = "Invalid job id"
# These values can hold anything, and reach to the end of their line.
_FREE_TEXT = re.compile(
    r"(?:^ *| (?=JobName))(JobName|Command|Comment|StdOut|StdErr|StdIn|SubmitLine|WorkDir)=(.*)$",
    re.MULTILINE,
)
OF_AN_OUTER_JOB = (
    *("SRUN_", "SLURM_JOB_", "SLURM_STEP_", "SLURM_GPUS_", "SLURM_MEM_", "SLURM_CPUS_"),
    *("SLURM_CPU_", "SLURM_NTASKS_", "SLURM_TRES_", "SLURM_GPUS", "SLURM_GRES", "SLURM_EXPORT_ENV"),
    *("SLURM_LABELIO", "SLURM_HINT", "SLURM_DISTRIBUTION", "SLURM_STDINMODE", "SLURM_STDOUTMODE"),
    *("SLURM_JOBID", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES", "SLURM_NODELIST"),
    *("SLURM_TASKS_PER_NODE", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
)
"""If we run inside a job ourselves, srun would take these variables for its options."""


def command_for(cluster: str, program: str, *arguments: str, file: bool = False) -> Command:
    """Builds a command for the given cluster, or for the default one if that is empty.

    Callers name the cluster to sacct whenever they know it: unlike the other clients, sacct does
    not read SLURM_CLUSTERS.
    """
    cluster_option = [f"--clusters={cluster}"] if cluster else []
    return Command((program, *cluster_option, *arguments), env=values.ENV, unset=UNSET, file=file)


def polled_cluster(connection: Connection) -> str:
    """Returns the name of the cluster that is polled, if its configuration has been read."""
    configuration = connection.last(CONFIGURATION)
    return str(configuration.records[0].name) if configuration else ""


async def show_job(run: Runner, job: Job) -> dict[str, str]:
    """Returns the fields of `scontrol show job`, or none if the controller has forgotten it."""
    argv = ("scontrol", "show", "job", without_cluster(job.id))
    try:
        reply = "".join(await run(command_for(cluster_of(job.id), *argv, file=True)))
    except SchedulerError as error:
        if NO_SUCH_JOB in str(error):
            return {}
        raise
    first, *_ = re.split(r"\n\s*\n(?=JobId=)", reply)
    return pairs(_FREE_TEXT.sub("", first)) | dict(_FREE_TEXT.findall(first))


async def batch_script(run: Runner, job: Job) -> str:
    """Returns the script while the controller has it, and else nothing."""
    argv = ("scontrol", "write", "batch_script", without_cluster(job.number), "-")
    with suppress(SchedulerError):
        return _from_first_line(
            "".join(await run(command_for(cluster_of(job.id), *argv, file=True)))
        )
    return ""


async def accounted_script(connection: Connection, job: Job) -> str:
    """Returns the script if the site has accounting store them, and else nothing."""
    cluster = cluster_of(job.id) or polled_cluster(connection)
    argv = ("sacct", "--batch-script", f"--jobs={without_cluster(job.id)}")
    with suppress(SchedulerError):
        reply = "".join(await connection.run(command_for(cluster, *argv, file=True)))
        return _from_first_line(re.split(r"(?m)^Batch Script for \S+\n-+\n", reply)[-1])
    return ""


async def sacct_fields(connection: Connection, job: Job, *names: str) -> list[str]:
    """Returns empty fields if sacct cannot be asked, or is too old to know one of them."""
    selection = f"--jobs={without_cluster(job.id)}"
    argv = ("sacct", "-nPX", "--delimiter=\x1f", selection, "-o", ",".join([*names, "JobIDRaw"]))
    with suppress(SchedulerError):
        cluster = cluster_of(job.id) or polled_cluster(connection)
        reply = "".join(await connection.run(command_for(cluster, *argv, file=True)))
        # A submit line can hold line breaks, so only the field after it shows where a row ends.
        *fields, rest = reply.split("\x1f", len(names))
        if len(fields) == len(names) and rest:
            return fields
    return [""] * len(names)


def _from_first_line(text: str) -> str:
    """Drops what a site's wrapper printed before the script."""
    start = re.search("^#!", text, re.MULTILINE)
    return text[start.start() :] if start else ""
