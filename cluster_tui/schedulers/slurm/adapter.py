"""Which commands to run, and which parser reads each."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from typing import TYPE_CHECKING, TypeVar

from cluster_tui.model.access import Identity
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import MissingError, NotInstalledError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import About, Snapshot
from cluster_tui.schedulers.base import Options, Parsed, Scheduler, ask
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.slurm import nodes, show_job, site, squeue, values
from cluster_tui.schedulers.slurm.identity import ask_identity
from cluster_tui.schedulers.slurm.reserver import SlurmReserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

T = TypeVar("T")

# The user's variables can drop or add rows, and reword times.
_UNSET = ("SQUEUE_", "SCONTROL_")
_FIRST_WITH_DELIMITERS = (20, 11)  # in `squeue --Format`
_API_CALL = re.compile(
    r"slurm_load_\w+(?: error)?: "
)  # it would push the cause off a narrow screen
_NO_CLUSTER = re.compile("configuration source|process configuration file")


class Slurm(Scheduler):
    name = "slurm"
    title = "Slurm"

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._release: tuple[int, ...] = ()
        self._parse_queue = squeue.QueueParser()

    async def probe(self, run: Runner) -> None:
        try:
            await run(_command("scontrol-version.txt", "scontrol", "--version"))
        except SchedulerError as error:
            if _NO_CLUSTER.search(str(error)):
                raise NotInstalledError("scontrol belongs to no cluster") from error
            raise

    async def about(self, run: Runner) -> About:
        about = await _show(run, "config", site.parse_config)
        self._release = values.release(about.version)
        return about

    async def identity(self, run: Runner, snapshot: Snapshot, user: Identity) -> Identity:
        return await ask_identity(run, snapshot.about, user)

    async def submitter(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter

        return SlurmSubmitter()

    async def reserver(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return SlurmReserver()

    async def tracker(self, run: Runner, snapshot: Snapshot) -> Tracker:
        from cluster_tui.schedulers.slurm.tracker import SlurmTracker

        return SlurmTracker(snapshot.about.name)

    async def partitions(self, run: Runner) -> Parsed[Partition]:
        return await _show(run, "partition", site.parse_partitions, "-a", "-o")

    async def nodes(self, run: Runner) -> Parsed[Node]:
        return await _show(run, "node", nodes.parse_nodes, "-a", "-d", "-o")

    async def reservations(self, run: Runner) -> Parsed[Reservation]:
        return await _show(run, "reservation", site.parse_reservations, "-o")

    async def jobs(self, run: Runner) -> Parsed[Job]:
        if self._release >= _FIRST_WITH_DELIMITERS:
            options = ("-a", "-h", "-t", "all", "-O", squeue.output_format())
            with suppress(MissingError):  # a folder saved by hand holds scontrol's list instead
                return await _ask(
                    run, _command("squeue-records.txt", "squeue", *options), self._parse_queue
                )
        command = _command("scontrol-job.txt", "scontrol", "-a", "-d", "-o", "show", "job")
        censored = replace(command, censor=show_job.without_commands)
        return await _ask(run, censored, show_job.parse_jobs)


async def _show(run: Runner, what: str, parse: Callable[[Reply], T], *options: str) -> T:
    command = _command(f"scontrol-{what}.txt", "scontrol", *options, "show", what)
    return await _ask(run, command, parse)


async def _ask(run: Runner, command: Command, parse: Callable[[Reply], T]) -> T:
    try:
        return await ask(run, command, parse)
    except SchedulerError as error:
        if "Access/permission denied" in str(error):
            raise MissingError("this site hides them from users (PrivateData)") from error
        raise type(error)(_API_CALL.sub("", str(error))) from error


def _command(saved_as: str, *argv: str) -> Command:
    return Command(argv, saved_as, values.ENV, _UNSET)
