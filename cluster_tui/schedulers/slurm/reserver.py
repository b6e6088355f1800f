"""Reservations on Slurm, which only operators can make."""

import re
from collections.abc import Sequence

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import NEW_ID, Grant, Holding, Order, Want, as_jobs, node_names
from cluster_tui.model.command import Command
from cluster_tui.model.hosts import host_list
from cluster_tui.model.text import natural_key
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers.reserver import Reserver, plain_name
from cluster_tui.schedulers.slurm.phrases import CREATE_RESERVATION
from cluster_tui.schedulers.times import IN_UTC, in_utc

_FOR_WHOM = re.compile("(users?|groups?|accounts?)=", re.IGNORECASE)
_ISO = "%Y-%m-%dT%H:%M:%S"


class SlurmReserver(Reserver):
    phrases = CREATE_RESERVATION

    def obstacle(self, want: Want, user: Identity) -> str:
        if not user.is_operator:
            return "only operators can reserve"
        if any((g.need.memory or g.need.gpus) and not g.counted.whole for g in want.grants):
            return "only cores or whole nodes can be reserved"
        return ""

    def orders(self, want: Want, user: Identity) -> list[Order]:
        parts = as_jobs(want.grants)
        return [_order(want, grants, user, several=len(parts) > 1) for grants in parts]

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        delete = Command(("scontrol", "delete", f"ReservationName={holding.id}"))
        if not user.is_operator:  # Slurm will most likely refuse, and the jobs must then be left
            return [delete]
        own_jobs = ("scancel", f"--user={user.user}", f"--reservation={holding.id}")
        return [Command(own_jobs, unset=("SCANCEL_",)), delete]  # it cannot go while in use


def _order(want: Want, grants: Sequence[Grant], user: Identity, *, several: bool) -> Order:
    # Names must be unique, and the cores are counted in Slurm's order of the nodes.
    grants = sorted(grants, key=lambda grant: natural_key(grant.node.name))
    names, partition = node_names(grants), grants[0].partition.name
    name = plain_name(want, f"slot-{in_utc(want.start, '%m%d-%H%M')}")
    name += f"-{names[0]}" if several or not want.details.name else ""
    times = ["StartTime=now", f"Duration={clock_duration(want.walltime)}"]
    if not want.at_once:
        times = [f"StartTime={in_utc(want.start, _ISO)}", f"EndTime={in_utc(want.end, _ISO)}"]
    argv = ["scontrol", "create", "reservation", f"ReservationName={name}", *times]
    argv.append(f"Nodes={host_list(names)}")
    if not any(map(_FOR_WHOM.match, want.details.options)):
        argv.append(f"Users={user.user}")
    if cores := grants[0].counted.cores:
        each = (str(-(-cores // grant.node.threads)) for grant in grants)
        argv += [f"PartitionName={partition}", f"CoreCnt={','.join(each)}"]
    command = Command((*argv, *want.details.options), env=IN_UTC)
    usage = f"sbatch --reservation={NEW_ID} --partition={partition} SCRIPT"
    return Order(command, name, grants, job_fields={}, usage=usage)
