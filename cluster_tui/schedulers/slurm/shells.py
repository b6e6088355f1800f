"""Interactive jobs and steps, with srun."""

from collections.abc import Sequence

from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import cluster_of
from cluster_tui.model.shells import Attachment
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.slurm.clients import OF_AN_OUTER_JOB
from cluster_tui.schedulers.slurm.use import PROBE_NAME

_FIRST_WITH_OVERLAP = (20, 11)  # before that, steps overlapped unless they were told not to
FOR_BATCH_JOBS = (
    *("requeue", "no-requeue", "parsable", "output", "error", "input", "open-mode", "array"),
    *("batch", "export-file", "get-user-env", "ignore-pbs", "kill-on-invalid-dep", "wait"),
    *("wait-all-nodes", "wrap"),
)


class SlurmShells(Shells):
    def __init__(self, release: tuple[int, ...]) -> None:
        self._overlap = ["--overlap"] if not release or release >= _FIRST_WITH_OVERLAP else []

    def start(self, options: Sequence[str], how: Attachment) -> Command:
        """The shell's step overlaps too, or an srun in it would wait for its cores."""
        for option in options:
            if (flag := option.partition("=")[0]).removeprefix("--") in FOR_BATCH_JOBS:
                raise InputError(f"{flag} is for batch jobs, and not for a shell")
        return self._srun(options, how)

    def enter(self, job: Job, node: str, how: Attachment) -> Command:
        if cluster := cluster_of(job.id):
            raise InputError(f"srun cannot enter a job on another cluster; log in to {cluster}")
        options = (
            *(f"--jobid={job.raw_id or job.id}", "--nodes=1", "--ntasks=1", f"--nodelist={node}"),
            *("--mem=0", "--cpu-bind=none", "--mpi=none"),
            f"--job-name={PROBE_NAME if how.is_helper else 'shell'}",
        )
        return self._srun(options, how)

    def _srun(self, options: Sequence[str], how: Attachment) -> Command:
        is_exclusive = any(option.startswith("--exclusive") for option in options)
        overlap = [] if is_exclusive else self._overlap  # srun refuses the two together
        argv = ["srun", "--quiet", *overlap, *options]
        if how.x11:
            argv.append("--x11")
        if how.has_terminal:
            argv.append("--pty")
        return Command((*argv, "--", *how.program), unset=OF_AN_OUTER_JOB)
