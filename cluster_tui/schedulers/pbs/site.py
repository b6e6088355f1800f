"""What changes seldom: queues, the server, and reservations."""

import re
from collections.abc import Iterator, Mapping
from datetime import tzinfo
from typing import NamedTuple

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.limits import Limit
from cluster_tui.model.node import Partition, Reservation, Rule
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers.parsing import parse_each
from cluster_tui.schedulers.pbs import listing, ties, values
from cluster_tui.schedulers.pbs.limits import limits_of
from cluster_tui.schedulers.pbs.ties import Tags

_RESERVATION_QUEUE = re.compile(r"[RSM]\d+")
_STATE_COUNT = re.compile(r"(\w+):(\d+)")
_TABLE_ROW = re.compile(r"(\S+) +(\S+) +\S+ +(\S+) +(\S+) +(\d+) +(\d+) +(\S+) +([ED]) +([RS])\s*")
_RULE = re.compile(r"(FREQ|INTERVAL|BYDAY)=([\w,]+)")


class Queue(NamedTuple):
    partition: Partition
    of_reservation: bool
    tags: Tags | None = ties.NO_TAGS
    """This is None for a routing queue, which runs no jobs."""
    limits: tuple[Limit, ...] = ()
    destinations: tuple[str, ...] = ()
    from_route_only: bool = False


class Server(NamedTuple):
    about: About = About()
    default_queue: str = ""
    tags: Tags = ties.NO_TAGS
    limits: tuple[Limit, ...] = ()


def parse_queues(reply: Reply) -> Parsed[Queue]:
    first, lines = listing.peek(reply)
    if first.startswith("server:") or first.split()[:2] == ["Queue", "Memory"]:
        parsed = parse_each(_table_rows(lines), _table_queue, "queue")
    else:
        parsed = parse_each(
            listing.records(lines, listing.QUEUES), _queue, "queue", lambda r: r.name
        )
    if not parsed.records:
        raise UnreadableError("the list of queues is empty")
    kept = (queue for queue in parsed.records if not queue.of_reservation)
    return Parsed(tuple(kept), parsed.notices)


def _queue(record: listing.PbsObject) -> Queue:
    fields = record.attributes
    counts = {
        name: int(count) for name, count in _STATE_COUNT.findall(fields.get("state_count", ""))
    }
    most_running = re.search(
        r"^\d+|o:PBS_ALL=\d+", fields.get("max_running", fields.get("max_run", ""))
    )
    lists = [name for name in ("user", "group") if fields.get(f"acl_{name}_enable") == "True"]
    partition = Partition(
        name=word(record.name),
        state=_state(fields.get("enabled") == "True", fields.get("started") == "True"),
        time_limit=values.duration(fields.get("resources_max.walltime")),
        max_nodes=values.amount(fields.get("resources_max.nodect")) or None,
        max_memory=values.size(fields.get("resources_max.mem")),
        max_running=int(most_running[0].rpartition("=")[2]) if most_running else None,
        access=" and ".join(f"listed {name}s" for name in lists),
        restricted=bool(lists),
        rules=tuple(rule for kind in lists for rule in _rules(kind, fields)),
        max_cores=values.amount(fields.get("resources_max.ncpus")) or None,
        jobs_running=counts.get("Running"),
        jobs_pending=sum(counts.get(name, 0) for name in ("Queued", "Held", "Waiting", "Transit")),
    )
    executes = fields["queue_type"].lower().startswith("e")
    # A site may have a queue M40 for its GPUs; that of a reservation is also for listed users.
    booked = bool(_RESERVATION_QUEUE.fullmatch(record.name)) and "acl_users" in fields
    destinations = fields.get("route_destinations", "").split(",")
    return Queue(
        partition,
        booked,
        ties.of_a_queue(fields) if executes else None,
        tuple(limits_of(fields, partition.name)),
        tuple(word(name.strip()) for name in destinations if name.strip()),
        fields.get("from_route_only") == "True",
    )


def _rules(kind: str, fields: Mapping[str, str]) -> Iterator[Rule]:
    entries = fields.get(f"acl_{kind}s", "").split(",")
    names = [word(entry.strip().partition("@")[0].removeprefix("+")) for entry in entries]
    if "*" not in names:
        yield Rule(kind, tuple(name for name in names if not name.startswith("-")))
    yield Rule(kind, tuple(name[1:] for name in names if name.startswith("-")), deny=True)


def _table_rows(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if line[0].isalnum() and not line.startswith(("server:", "Queue  ")):
            yield line


def _table_queue(row: str) -> Queue:
    if not (match := _TABLE_ROW.fullmatch(row)):
        raise ValueError("not a row of qstat -q")
    name, memory, walltime, nodes, running, queued, most, enabled, started = (
        "" if cell == "--" else cell for cell in match.groups()
    )
    partition = Partition(
        name=word(name),
        state=_state(enabled == "E", started == "R"),
        time_limit=values.duration(walltime),  # a last digit may be cut off; it is seconds
        max_nodes=values.amount(nodes) or None,
        max_memory=values.size(memory),
        max_running=values.amount(most) or None,
        jobs_running=int(running),
        jobs_pending=int(queued),
    )
    return Queue(partition, bool(_RESERVATION_QUEUE.fullmatch(name)) and not walltime)


def _state(enabled: bool, started: bool) -> str:
    return "disabled" if not enabled else "up" if started else "stopped"


def parse_server(reply: Reply) -> Server:
    record = next(iter(listing.records(reply, listing.SERVER)), None)
    if record is None or "server_state" not in record.attributes:
        raise UnreadableError("not the status of a PBS server")
    fields = record.attributes
    privacy = {"True": frozenset[str](), "False": frozenset({JOBS.name})}
    about = About(
        name=word(record.name.partition(".")[0]),
        version=word(fields.get("pbs_version", "")),
        hidden=privacy.get(fields.get("query_other_jobs", "")),
    )
    default_queue, tags = fields.get("default_queue", ""), ties.of_a_queue(fields)
    return Server(about, default_queue, tags, tuple(limits_of(fields)))


def parse_reservations(
    reply: Reply, hosts: Mapping[str, str], zone: tzinfo | None
) -> Parsed[Reservation]:
    def reservation(record: listing.PbsObject) -> Reservation:
        fields = record.attributes
        if (start := values.moment(fields["reserve_start"], zone)) is None:
            raise KeyError("reserve_start")
        shares = values.host_shares(fields.get("resv_nodes", ""), hosts)
        number, title = record.name.partition(".")[0], fields.get("Reserve_Name", "NULL")
        users = (user.partition("@")[0] for user in fields.get("Authorized_Users", "").split(","))
        names = ", ".join(dict.fromkeys(filter(None, users)))
        return Reservation(
            name=clean(number if title == "NULL" else f"{number} {title}"),
            start=start,
            end=values.moment(fields["reserve_end"], zone),
            id=clean(record.name),
            owners=(word(fields.get("Reserve_Owner", "").partition("@")[0]),),
            nodes=tuple(shares),
            shares=tuple(shares.values()),
            rule=_rest_of_rule(fields),
            zone=word(fields.get("reserve_timezone", "")),
            maintenance=number.startswith("M"),
            whole_nodes="excl" in fields.get("Resource_List.place", ""),
            repeats=_repeats(fields),
            access=clean(names and f"users {names}"),
        )

    records = listing.records(reply, listing.RESERVATIONS)
    return parse_each(records, reservation, "reservation", lambda record: record.name)


def _rest_of_rule(fields: Mapping[str, str]) -> str:
    """Returns the rule of repetition as it goes on from the occurrence that is listed."""
    done = max(0, values.amount(fields.get("reserve_index")) - 1)
    rule = clean(fields.get("reserve_rrule", "").strip())
    return re.sub(r"COUNT=(\d{1,9})", lambda count: f"COUNT={max(1, int(count[1]) - done)}", rule)


def _repeats(fields: Mapping[str, str]) -> str:
    """Only the next occurrence of a standing reservation is listed."""
    if not (rule := dict(_RULE.findall(fields.get("reserve_rrule", "")))):
        return ""
    words = rule["FREQ"].lower()
    if rule.get("INTERVAL", "1") != "1":
        words += f", one in {rule['INTERVAL']}"
    if "BYDAY" in rule:
        words += f" on {rule['BYDAY'].title()}"
    left = values.amount(fields.get("reserve_count")) - values.amount(fields.get("reserve_index"))
    return clean(f"{words}, {left} more" if left > 0 else words)
