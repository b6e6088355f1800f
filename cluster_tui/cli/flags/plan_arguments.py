"""The flags of `cluster-tui plan`, which include all of funk's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from cluster_tui.cli.flags.command_line import AddArgument, CommandLine

_TAKE_OPTIONS = ("-o", "--submission_opts")


def add_plan(line: CommandLine) -> None:
    line.add("script", nargs="?", metavar="SCRIPT", help="find the slot of this job script")
    add = line.group("what (default: whole nodes)")
    add("-N", "--nodes", metavar="N", help="this many, for one job")
    add("-w", "--walltime", metavar="TIME", help="2:00:00, 90m, 1d12h or 1-12:00:00 (default 1h)")
    add("--tasks", metavar="N", help="MPI processes on each node")
    add("--cores", metavar="N", help="on each node; with --tasks, for each task")
    add("--mem", dest="memory", metavar="SIZE", help="on each node, such as 64G")
    add("--gpus", metavar="[TYPE:]N", help="on each node")
    add("-m", "--mode", help="date: all that is free first; free: the counts; max: the most")
    add("-R", "--ratio", help="take only this share of the nodes")
    add("-k", "--kavlan", action="store_true", help="with a VLAN (OAR)")
    add("-n", "--subnet", metavar="[SITE:]slash_22=N", help="with subnets (OAR)")

    add = line.group("where")
    elements = "all, or clusters, partitions and host lists"
    add("-r", "--resources", action="append", default=[], metavar="NAME[:N],...", help=elements)
    for flags, words in (
        (("-b", "--blacklist"), "not on these elements"),
        (("--partition",), "only through these"),
        (("--feature",), "nodes with all of these; a|b for either"),
    ):
        add(*flags, action="append", default=[], metavar="NAME,...", help=words)
    add("--filter", default="", metavar="EXPR", help="only nodes that match, as with /")
    add("--qos", metavar="NAME", help="under this QOS, with its limits and its priority")
    add("-A", "--account", metavar="NAME", help="under this account")
    add("--reservation", metavar="NAME", help="inside this reservation")
    add("-q", "--queue", help="OAR's queue; elsewhere the partition")
    add("--virtual", action="store_true", help="nodes with hardware virtualisation")
    add("--infiniband", action="store_true", help="nodes with InfiniBand")
    add("--green", action="store_true", help="nodes whose power is measured")

    add = line.group("when")
    dates = "'2027-01-04 19:00', 19:00, 'tomorrow 9:00', +2h, ISO or epoch (default now)"
    add("-s", "--startdate", dest="start", metavar="DATE", help=dates)
    add("-e", "--enddate", dest="end", metavar="DATE", help="ended by then (default 3 weeks on)")
    add("-c", "--charter", action="store_true", help="only outside the site's working hours")
    add("--gap", metavar="SECONDS", help="kept free around each job (default: the scheduler's)")

    add = line.group("booking (a terminal asks first)")
    add("-y", "--yes", action="store_true", help="book without asking, unless JSON is written")
    add("--book", action="store_true", help="book without asking, also with JSON")
    add("-j", "--job_name", "--job-name", dest="name", metavar="NAME")
    add("--program", metavar="COMMAND", help="run it in the slot")
    either = "the partition of that name, or else the program"
    add("-p", dest="either", action="append", default=[], metavar="PARTITION|COMMAND", help=either)
    add(*_TAKE_OPTIONS, dest="options", metavar="OPTIONS", help="more for the booking command")
    add("--list", action="store_true", help="list my reservations")
    add("--cancel", action="append", default=[], metavar="[CLUSTER:]ID", help="give one up")


def add_output(add: AddArgument) -> None:
    add("--json-file", type=Path, metavar="FILE", help="write it there")
    add("--plots", action="store_true", help="write funk_slots.png and funk_gantt.png")
    add("--quiet", action="store_true", help="only the slot, and what was booked")
    add("-v", "--verbose", action="store_true", help="also more slots, and the charts")


def with_options_attached(
    words: Sequence[str], flags: Sequence[str] = _TAKE_OPTIONS
) -> Iterator[str]:
    """Joins each such flag to its value, which starts with a dash and would pass for a flag."""
    rest = iter(words)
    for word in rest:
        yield f"{flags[-1]}={next(rest, '')}" if word in flags else word
