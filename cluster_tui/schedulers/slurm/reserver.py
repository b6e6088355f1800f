"""Reservations on Slurm, which only operators can make."""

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
_ISO = "%Y-%m-%dT%H:%M:%S"


class SlurmReserver(Reserver):
    phrases = CREATE_RESERVATION

    def obstacle(self, request: ReservationRequest, user: Identity) -> str:
        if not user.is_operator:
            return "only operators can reserve"
        if any((g.need.memory or g.need.gpus) and not g.counted.whole for g in request.node_shares):
            return "only cores or whole nodes can be reserved"
        return ""

    def orders(self, request: ReservationRequest, user: Identity) -> list[ReservationCommand]:
        parts = as_jobs(request.node_shares)
        return [_order(request, node_shares, user, several=len(parts) > 1) for node_shares in parts]

    def releases(self, booking: Booking, user: Identity) -> Sequence[Command]:
        delete = Command(("scontrol", "delete", f"ReservationName={booking.id}"))
        if not user.is_operator:  # Slurm will most likely refuse, and the jobs must then be left
            return [delete]
        own_jobs = ("scancel", f"--user={user.user}", f"--reservation={booking.id}")
        return [Command(own_jobs, unset=("SCANCEL_",)), delete]  # it cannot go while in use


def _order(
    request: ReservationRequest, node_shares: Sequence[NodeShare], user: Identity, *, several: bool
) -> ReservationCommand:
    # Names must be unique, and the cores are counted in Slurm's order of the nodes.
    node_shares = sorted(node_shares, key=lambda node_share: natural_key(node_share.node.name))
    names, partition = node_names(node_shares), node_shares[0].partition.name
    name = plain_name(request, f"slot-{in_utc(request.start, '%m%d-%H%M')}")
    name += f"-{names[0]}" if several or not request.details.name else ""
    times = ["StartTime=now", f"Duration={clock_duration(request.walltime)}"]
    if not request.at_once:
        times = [f"StartTime={in_utc(request.start, _ISO)}", f"EndTime={in_utc(request.end, _ISO)}"]
    argv = ["scontrol", "create", "reservation", f"ReservationName={name}", *times]
    argv.append(f"Nodes={host_list(names)}")
    if not any(map(_FOR_WHOM.match, request.details.options)):
        argv.append(f"Users={user.user}")
    if cores := node_shares[0].counted.cores:
        each = (str(-(-cores // node_share.node.threads)) for node_share in node_shares)
        argv += [f"PartitionName={partition}", f"CoreCnt={','.join(each)}"]
    command = Command((*argv, *request.details.options), env=IN_UTC)
    usage = f"sbatch --reservation={NEW_ID} --partition={partition} SCRIPT"
    return ReservationCommand(command, name, node_shares, job_fields={}, usage=usage)
