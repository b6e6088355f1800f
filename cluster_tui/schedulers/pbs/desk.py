"""Booking on PBS: a reservation, or on Torque, which has none, a job with a start time."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Grant,
    Holding,
    Order,
    Terms,
    Want,
    as_jobs,
    node_names,
)
from cluster_tui.model.command import Command
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.desk import IN_UTC, Desk, in_utc, plain_name, script

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_JOB_ID = r"^(\d+(?:\.\S+)?)$"
_PATIENCE = "-30"  # seconds; with the minus, what is not confirmed by then is deleted
_NO_PROMISE = "Torque has no reservations; this is a job with a start time, and may start later"


class ProDesk(Desk):
    terms = Terms(lead=60)
    granted = re.compile(rf"^(R\d+\S*) CONFIRMED|{_JOB_ID}", re.MULTILINE)

    def orders(self, want: Want, user: Identity) -> list[Order]:
        name, time = plain_name(want), clock_duration(want.walltime)
        whole = want.grants[0].need.whole
        select = f"select={'+'.join(map(_chunk, want.grants))}"
        size = ("-l", select, "-l", "place=scatter" + ":exclhost" * whole)
        when = ("-R", in_utc(want.start, posix.STAMP), "-D", time)
        argv = ("pbs_rsub", "-I", _PATIENCE, "-N", name, *when, *size, *want.details.options)
        inside = Command(("qsub", "-q", NEW_ID, "-N", name, *size), stdin=f"{script(want)}\n")
        order = Order(
            Command(argv, env=IN_UTC),
            name,
            node_names(want.grants),
            as_job=False,
            follow_up=inside if want.details.program else None,
            usage=f"qsub -q {NEW_ID} SCRIPT",
        )
        return [order]

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("pbs_rdel", holding.id))]

    def submitter(self, snapshot: Snapshot) -> "Submitter":
        from cluster_tui.schedulers.pbs.submitter import ProSubmitter

        return ProSubmitter()

    def handle(self, new_id: str) -> str:
        return new_id.partition(".")[0]


def _chunk(grant: Grant) -> str:
    node, _, need, _ = grant
    amounts = {
        "host": node.name,
        "ncpus": grant.cores,
        "mem": need.memory and f"{need.memory // MIB}mb",
        "ngpus": grant.gpus,
    }
    if need.whole and node.memory_total:  # a job inside can have only what was asked for
        amounts["mem"] = f"{node.memory_total // MIB}mb"
    return ":".join(["1", *(f"{key}={value}" for key, value in amounts.items() if value)])


class TorqueDesk(Desk):
    granted = re.compile(_JOB_ID, re.MULTILINE)

    def orders(self, want: Want, user: Identity) -> list[Order]:
        return [self._job(want, grants) for grants in as_jobs(want.grants)]

    def submitter(self, snapshot: Snapshot) -> "Submitter":
        from cluster_tui.schedulers.pbs.submitter import TorqueSubmitter

        return TorqueSubmitter()

    def _job(self, want: Want, grants: Sequence[Grant]) -> Order:
        _, queue, need, _ = grants[0]
        gpus = f":gpus={need.gpus}" if need.gpus else ""
        nodes = "+".join(
            f"{g.node.name}:ppn={need.cores or g.node.cores_total}{gpus}" for g in grants
        )
        limits = [f"nodes={nodes}", f"walltime={clock_duration(want.walltime)}"]
        if need.memory:  # of the whole job
            limits.append(f"mem={len(grants) * need.memory // MIB}mb")
        argv = ["qsub", "-N", plain_name(want), "-a", in_utc(want.start, posix.STAMP)]
        argv += ["-q", queue.name] if queue.name else []
        argv += ["-l", ",".join(limits), *want.details.options]
        command = Command(tuple(argv), env=IN_UTC, stdin=f"{script(want)}\n")
        return Order(command, plain_name(want), node_names(grants), as_job=True, caveat=_NO_PROMISE)

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("qdel", holding.id))]
