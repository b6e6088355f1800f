"""The flags of `cluster-tui workload`."""

import math
from argparse import ArgumentTypeError
from pathlib import Path

from cluster_tui.cli.flags.command_line import AddArgument, CommandLine
from cluster_tui.cli.flags.job_arguments import argument_type, seconds
from cluster_tui.planning.typed_values import parse_count, parse_memory

COMMANDS = {
    "workload prepare": "make a job.ctl from DUCC's properties and job files",
    "workload simulate": "run a job.ctl or an SWF trace through the simulator",
    "workload run": "submit one to a real scheduler, as sleeping jobs",
    "workload forecast": "score forecasts of waits, on a trace or this cluster",
}
OPERANDS = dict.fromkeys(COMMANDS, "FILE") | {
    "workload prepare": "PROPERTIES",
    "workload forecast": "[TRACE]",
}
_FASTEST = 10_000


def add_workload_command(line: CommandLine, command: str) -> None:
    add = line.add
    if command == "workload prepare":
        add("file", metavar="PROPERTIES", help="its folders are relative to it")
        add("--out", type=Path, metavar="DIR", help="write dest.dir and job.ctl there")
    elif command == "workload forecast":
        add("file", nargs="?", metavar="TRACE", help=".swf or .swf.gz; default: this cluster")
        add("--out", type=Path, metavar="FILE", help="write job,p10,p50,p90 there, in seconds")
    else:
        add("file", metavar="FILE", help="a job.ctl, or a trace in .swf or .swf.gz")
        add("--first", type=argument_type(parse_count), metavar="N", help="only this many jobs")
        _add_skip(add, "leave out the jobs of this first stretch, such as 30d")
    if command == "workload simulate":
        policies = ("easy", "fcfs")
        add("--policy", choices=policies, default="easy", type=str.lower, help="default: easy")
        add = line.group("the machine (default: the workload's own)")
        add("-N", "--nodes", type=argument_type(parse_count), metavar="N")
        add("--cores", type=argument_type(parse_count), metavar="N", help="of each node")
        add("--mem", dest="memory", type=argument_type(parse_memory), metavar="SIZE")
    elif command == "workload run":
        _add_run(add)


def _add_run(add: AddArgument) -> None:
    routes = {"action": "append", "default": [], "metavar": "[CLASS=]NAME"}
    add("-p", "--partition", **routes, help="for that class, or for all others (repeatable)")
    add("--qos", **routes, help="the same; on OAR, the queue")
    add("-A", "--account", default="", metavar="NAME")
    add("--speed", type=_factor, metavar="N", help="divide all times by this")
    words = "multiply the jobs' cores (default: shrink to a smaller cluster)"
    add("--scale", type=_scale, metavar="FACTOR|fill", help=words)
    add("--dry-run", action="store_true", help="only tell what would be submitted")
    add("--force", action="store_true", help="even if it seems that a job could never run")
    add("-y", "--yes", action="store_true", help="do not ask first")


def add_playback(add: AddArgument) -> None:
    """Adds the flags that make the demo play a workload."""
    add("--workload", metavar="FILE", help="the demo plays this job.ctl or SWF trace")
    add("--speed", type=_factor, metavar="N", help="the demo's clock runs this many times as fast")
    _add_skip(add, "start this far into the workload, such as 30d")


def _add_skip(add: AddArgument, words: str) -> None:
    add("--skip", type=argument_type(seconds), default=0, metavar="TIME", help=words)


def _factor(text: str) -> float:
    try:
        if 1 / _FASTEST <= (factor := float(text.lower().removesuffix("x"))) <= _FASTEST:
            return factor
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a number from {1 / _FASTEST} to {_FASTEST:,}")


def _scale(text: str) -> float:
    return math.inf if text.lower() == "fill" else _factor(text)
