"""Booking on Slurm: a reservation for operators, and a job with a start time for the others."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import NEW_ID, Grant, Holding, Order, Want, as_jobs, node_names
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.hosts import host_list
from cluster_tui.model.snapshot import About, Snapshot
from cluster_tui.model.text import natural_key
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers.desk import IN_UTC, SECRETS, Desk, in_utc, plain_name, script
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.jobs import SLOT_COMMENT

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_FIRST_WITH_SUBACCOUNTS = (23, 2)  # AllowAccounts then admits the accounts below those named
_FOR_WHOM = re.compile("(users?|groups?|accounts?)=", re.IGNORECASE)
_ISO = "%Y-%m-%dT%H:%M:%S"
_NO_PROMISE = "this is a job with a start time, and Slurm may start it later"


class SlurmDesk(Desk):
    unset = ("SBATCH_WAIT", "SBATCH_ARRAY_INX", "SBATCH_ERROR", *SECRETS)
    granted = re.compile(r"^Reservation created: (.+)|^(\d+)(?:;\S+)?$", re.MULTILINE)

    def __init__(self, about: About) -> None:
        self._about = about
        self._operator = False

    async def open(self, run: Runner, user: Identity) -> Identity:
        self._operator = "root" in user.memberships.get("user", ())
        fields = "format=adminlevel,defaultaccount,cluster,account,qos"
        argv = ("sacctmgr", "-nP", "show", "user", f"names={user.user}", "withassoc", fields)
        rows = []
        with suppress(SchedulerError):  # a site may keep no accounts
            lines = await run(Command(argv, unset=("SACCTMGR_",)))
            rows = [row for line in lines if len(row := line.strip().split("|")) == 5]
        self._operator |= any(row[0] in ("Operator", "Administrator") for row in rows)
        here = [row for row in rows if self._about.name in ("", row[2])]
        if not here:
            return user
        here.sort(key=lambda row: row[3] != row[1])
        accounts = list(dict.fromkeys(row[3] for row in here))
        levels = sorted({name for row in here for name in values.words(row[4])})
        release = values.release(self._about.version)
        return replace(
            user,
            memberships={**user.memberships, "account": accounts}
            | ({"qos": levels} if levels else {}),
            incomplete=frozenset(["account"] if release >= _FIRST_WITH_SUBACCOUNTS else []),
        )

    def orders(self, want: Want, user: Identity) -> list[Order]:
        if not self._operator:
            caveat = f"only operators can reserve; {_NO_PROMISE}"
        elif any((g.need.memory or g.need.gpus) and not g.counted.whole for g in want.grants):
            caveat = f"only cores or whole nodes can be reserved; {_NO_PROMISE}"
        else:
            parts = as_jobs(want.grants)
            return [self._reservation(want, each, user, len(parts) > 1) for each in parts]
        return [self._job(want, grants, user, caveat) for grants in as_jobs(want.grants)]

    def _reservation(
        self, want: Want, grants: Sequence[Grant], user: Identity, several: bool
    ) -> Order:
        # Names must be unique, and the cores are counted in Slurm's order of the nodes.
        grants = sorted(grants, key=lambda grant: natural_key(grant.node.name))
        names = node_names(grants)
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
            argv += [f"PartitionName={grants[0].partition.name}", f"CoreCnt={','.join(each)}"]
        command = Command((*argv, *want.details.options), env=IN_UTC)
        inside = (*_sbatch(want, grants, user), f"--reservation={NEW_ID}", "--wrap", script(want))
        return Order(
            command,
            name,
            names,
            as_job=False,
            follow_up=Command(inside) if want.details.program else None,
            usage=f"sbatch --reservation={NEW_ID} --partition={grants[0].partition.name} SCRIPT",
        )

    def _job(self, want: Want, grants: Sequence[Grant], user: Identity, caveat: str) -> Order:
        argv = [*_sbatch(want, grants, user), f"--comment={SLOT_COMMENT}"]
        if not want.at_once:  # as an epoch: a TZ of ours would be handed on to the job
            argv.append(f"--begin=uts{want.start}")
        if not want.details.program:
            argv.append("--output=/dev/null")
        command = Command((*argv, *want.details.options, "--wrap", script(want)))
        usage = "" if want.details.program else f"srun --jobid={NEW_ID} --overlap --pty bash"
        return Order(
            command,
            want.details.name or "slot",
            node_names(grants),
            as_job=True,
            caveat=caveat,
            usage=usage,
        )

    def submitter(self, snapshot: Snapshot) -> "Submitter":
        from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter

        return SlurmSubmitter()

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        if holding.as_job:
            return [Command(("scancel", holding.id), unset=("SCANCEL_",))]
        delete = Command(("scontrol", "delete", f"ReservationName={holding.id}"))
        if not self._operator:  # Slurm will most likely refuse, and the jobs must then be left
            return [delete]
        own_jobs = ("scancel", f"--user={user.user}", f"--reservation={holding.id}")
        return [Command(own_jobs, unset=("SCANCEL_",)), delete]  # it cannot go while in use


def _sbatch(want: Want, grants: Sequence[Grant], user: Identity) -> list[str]:
    _, partition, need, counted = grants[0]
    kind = f"{need.gpu_type}:" if need.gpu_type else ""
    options = {
        "job-name": want.details.name or "slot",
        "partition": partition.name,
        "account": user.choice("account", partition),
        "qos": user.choice("qos", partition),
        "nodes": len(grants),
        "nodelist": host_list(node_names(grants)),
        "ntasks-per-node": need.cores,
        "mem": need.memory and f"{need.memory // MIB}M",
        "gres": need.gpus and f"gpu:{kind}{need.gpus}",
        "time": clock_duration(want.walltime),
    }
    chosen = [f"--{key}={value}" for key, value in options.items() if value]
    return ["sbatch", "--parsable", *chosen, *["--exclusive"] * counted.whole]
