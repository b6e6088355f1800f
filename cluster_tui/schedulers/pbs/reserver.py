"""Reservations on OpenPBS and PBS Pro. Torque has none."""

import shlex
from collections.abc import Sequence

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Booking,
    NodeShare,
    ReservationCommand,
    ReservationRequest,
)
from cluster_tui.model.command import Command
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers.common import POSIX_TIME
from cluster_tui.schedulers.numbers import IN_UTC, in_utc
from cluster_tui.schedulers.pbs.phrases import RSUB
from cluster_tui.schedulers.reserver import Reserver, plain_name

_CONFIRM_WITHIN = "-30"  # seconds; with the minus, what is not confirmed by then is deleted


class ProReserver(Reserver):
    phrases = RSUB

    def commands_to_reserve(
        self, request: ReservationRequest, user: Identity
    ) -> list[ReservationCommand]:
        name, duration = plain_name(request), clock_duration(request.walltime)
        place = "place=scatter:exclhost" if request.node_shares[0].need.whole else "place=scatter"
        size = ("-l", f"select={'+'.join(map(_chunk, request.node_shares))}", "-l", place)
        when = ("-R", in_utc(request.start, POSIX_TIME), "-D", duration)
        argv = (
            "pbs_rsub",
            "-I",
            _CONFIRM_WITHIN,
            "-N",
            name,
            *when,
            *size,
            *request.details.options,
        )
        # The reservation is the job's queue, and limits its time.
        fields = {"extra": shlex.join(size), "partition": "", "walltime": ""}
        usage = f"qsub -q {NEW_ID} SCRIPT"
        return [
            ReservationCommand(Command(argv, env=IN_UTC), name, request.node_shares, fields, usage)
        ]

    def commands_to_release(self, booking: Booking, user: Identity) -> Sequence[Command]:
        return [Command(("pbs_rdel", booking.id))]

    def handle(self, reservation_id: str) -> str:
        return reservation_id.partition(".")[0]


def _chunk(share: NodeShare) -> str:
    node, _, need, _ = share
    amounts = {
        "host": node.name,
        "ncpus": share.cores,
        "mem": f"{need.memory // MIB}mb" if need.memory else None,
        "ngpus": share.gpus,
    }
    if need.whole and node.memory_total:  # a job inside can have only what was asked for
        amounts["mem"] = f"{node.memory_total // MIB}mb"
    return ":".join(["1", *(f"{key}={value}" for key, value in amounts.items() if value)])
