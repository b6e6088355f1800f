"""Which running jobs are inside an advance reservation. Only `qstat -j` reports that."""

import re
from contextlib import suppress

from cluster_tui.model.command import Command, Reply
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.schedulers.answering import Connection
from cluster_tui.schedulers.common import POSIX_ENV
from cluster_tui.schedulers.gridengine.assembly import QstatAnswer

_MOST_AT_ONCE = 500
_LINE = re.compile(r"^\s*<(JB_job_number|JB_ar)>([1-9]\d*)</\1>$", re.MULTILINE)


async def in_reservations(connection: Connection, listed: QstatAnswer) -> tuple[Job, ...]:
    """Gives jobs the number of their reservation. Each on a reserved host is asked about once."""
    reserved = {
        name
        for name, host in listed.hosts_by_name.items()
        if any(queue.reserved for queue in host.queues.values())
    }
    numbers = {job.number for job in listed.records if not reserved.isdisjoint(job.nodes)}
    earlier = connection.cache.get("reservations of jobs", {})
    known = {number: earlier[number] for number in numbers & earlier.keys()}
    if new := sorted(numbers - known.keys())[:_MOST_AT_ONCE]:
        argv = "qstat", "-xml", "-j", ",".join(new)
        command = Command(argv, "qstat-j-reserved.xml", POSIX_ENV, lenient=True, censor=_only_ids)
        with suppress(SchedulerError):
            number = ""
            for key, value in _LINE.findall("".join(await connection.run(command))):
                number = value if key == "JB_job_number" else number
                known[number] = value if key == "JB_ar" else ""
    connection.cache["reservations of jobs"] = known
    if not any(known.values()):
        return listed.records
    return tuple(
        job._replace(reservation=known[job.number]) if known.get(job.number) else job
        for job in listed.records
    )


def _only_ids(reply: Reply) -> Reply:
    """The rest has other users' environments."""
    return ["<!-- Only the ids are kept. -->\n", *filter(_LINE.match, reply)]
