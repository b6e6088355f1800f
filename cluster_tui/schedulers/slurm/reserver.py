"""Reservations on Slurm, which only operators can make."""

import math
import re
from collections.abc import Sequence

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Booking,
    NodeShare,
    ReservationCommand,
    ReservationRequest,
    as_jobs,
    node_names,
)
from cluster_tui.model.command import Command
from cluster_tui.model.hosts import host_list
from cluster_tui.model.text import natural_key
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers.numbers import IN_UTC, in_utc
from cluster_tui.schedulers.reserver import Reserver, plain_name
from cluster_tui.schedulers.slurm.phrases import CREATE_RESERVATION

_FOR_WHOM = re.compile("(users?|groups?|accounts?)=", re.IGNORECASE)
_FIRST_WITH_ONE_CORE_COUNT = (23, 11)  # it would spread a total over the nodes in its own way
_ISO = "%Y-%m-%dT%H:%M:%S"


class SlurmReserver(Reserver):
    phrases = CREATE_RESERVATION

    def __init__(self, release: tuple[int, ...] = ()) -> None:
        self._release = release

    def is_open_to(self, user: Identity) -> bool:
        return user.is_operator

    def obstacle(self, request: ReservationRequest, user: Identity) -> str:
        if not self.is_open_to(user):
            return "only operators can reserve"
        partial = (share for share in request.node_shares if not share.counted.whole)
        if any(share.need.memory or share.need.gpus for share in partial):
            return "only cores or whole nodes can be reserved"
        return ""

    def commands_to_reserve(
        self, request: ReservationRequest, user: Identity
    ) -> list[ReservationCommand]:
        parts: list[Sequence[NodeShare]] = []
        for shares in as_jobs(request.node_shares):
            if shares[0].counted.cores and self._release >= _FIRST_WITH_ONE_CORE_COUNT:
                parts += ([share] for share in shares)
            else:
                parts.append(shares)
        return [_create_command(request, shares, user, several=len(parts) > 1) for shares in parts]

    def commands_to_release(self, booking: Booking, user: Identity) -> Sequence[Command]:
        delete = Command(("scontrol", "delete", f"ReservationName={booking.id}"))
        if not user.is_operator:  # Slurm will most likely refuse, and the jobs must then be left
            return [delete]
        own_jobs = ("scancel", f"--user={user.user}", f"--reservation={booking.id}")
        return [Command(own_jobs, unset=("SCANCEL_",)), delete]  # Slurm keeps one that is in use


def _create_command(
    request: ReservationRequest, shares: Sequence[NodeShare], user: Identity, *, several: bool
) -> ReservationCommand:
    # Names must be unique, and the cores are counted in Slurm's order of the nodes.
    shares = sorted(shares, key=lambda share: natural_key(share.node.name))
    names, partition = node_names(shares), shares[0].partition.name
    name = plain_name(request, f"slot-{in_utc(request.start, '%m%d-%H%M')}")
    if several or not request.details.name:
        name += f"-{names[0]}"
    if request.at_once:
        times = ["StartTime=now", f"Duration={clock_duration(request.walltime)}"]
    else:
        times = [f"StartTime={in_utc(request.start, _ISO)}", f"EndTime={in_utc(request.end, _ISO)}"]
    argv = ["scontrol", "create", "reservation", f"ReservationName={name}", *times]
    argv.append(f"Nodes={host_list(names)}")
    if not any(map(_FOR_WHOM.match, request.details.options)):
        argv.append(f"Users={user.user}")
    if cores := shares[0].counted.cores:
        core_counts = (str(math.ceil(cores / share.node.threads)) for share in shares)
        argv += [f"PartitionName={partition}", f"CoreCnt={','.join(core_counts)}"]
    command = Command((*argv, *request.details.options), env=IN_UTC)
    usage = f"sbatch --reservation={NEW_ID} --partition={partition} SCRIPT"
    return ReservationCommand(command, name, shares, job_fields={}, usage=usage)
