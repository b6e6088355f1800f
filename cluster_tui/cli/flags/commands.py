"""The commands and their flags."""

from argparse import (
    SUPPRESS,
    ArgumentParser,
    ArgumentTypeError,
    RawDescriptionHelpFormatter,
)
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path

from cluster_tui import __version__
from cluster_tui.cli.flags import examples, job_arguments, plan_arguments, workload_arguments
from cluster_tui.cli.flags.command_line import AddArgument, CommandLine
from cluster_tui.cli.flags.shell_arguments import add_shell
from cluster_tui.model.units import LATEST_TIME
from cluster_tui.model.usage import Grouping
from cluster_tui.render.grid.sheet import Zoom
from cluster_tui.render.jobs.rows import SortKey
from cluster_tui.schedulers.registry import SCHEDULERS
from cluster_tui.services.preferences import THEMES

DASHBOARD = "dashboard"
CAPTURE = "capture"
PLAN = "plan"
LIMITS, WHY, HISTORY, SHELL = "limits", "why", "history", "shell"
DOCTOR = "doctor"
COMPLETION = "completion"
PRINTOUTS = {
    "status": "print the totals, and each partition's",
    "nodes": "print the node grid; takes gnodes's arguments",
    "jobs": "print the queue",
    "usage": "print who holds how much",
}
COMMANDS = {
    **PRINTOUTS,
    PLAN: "find a slot, and book it; takes funk's arguments",
    LIMITS: "print what you may have, how much of it is in use, and your fair share",
    WHY: "explain why a job waits; without an id, each of yours",
    **job_arguments.COMMANDS,
    SHELL: "start an interactive job, or open a shell inside a running one",
    HISTORY: "print past jobs, with their core-hours and GPU-hours",
    **workload_arguments.COMMANDS,
    CAPTURE: "save one poll in a folder, for --replay or a bug report",
    DOCTOR: "explain the set-up, what a poll costs, and how to mend faults",
    COMPLETION: "print a completion script for bash, zsh or fish",
}
FIRST_WORDS = dict.fromkeys(name.split()[0] for name in COMMANDS)
_OPERANDS = {
    CAPTURE: "DIR",
    PLAN: "[SCRIPT]",
    LIMITS: "",
    WHY: "[ID]",
    SHELL: "[ID] [-- COMMAND]",
    DOCTOR: "",
    COMPLETION: "SHELL",
    **job_arguments.OPERANDS,
    **workload_arguments.OPERANDS,
}
_OFFLINE = ("workload prepare", "workload simulate", COMPLETION)


def listing(commands: Mapping[str, str]) -> str:
    return "\n".join(f"  {name:<19}{summary}" for name, summary in commands.items())


def command_line_of(command: str, *, operands: bool = True) -> CommandLine:
    """Builds a command's parser. Without `operands`, the dashboard's takes no SEARCH."""
    is_dashboard = command == DASHBOARD
    line = CommandLine(_empty_parser(command))
    line.add("--version", action="version", version=f"cluster-tui {__version__}")
    if command == CAPTURE:
        line.add("folder", type=Path, metavar="DIR", help="new or empty")
    elif command == DOCTOR:
        words = "only print the dashboard's keys, as a table for the settings"
        line.add("--keys", dest="list_keys", action="store_true", help=words)
    elif command == COMPLETION:
        shells = ("bash", "zsh", "fish")
        line.add("shell", choices=shells, type=str.lower, metavar="SHELL")
    elif command == PLAN:
        plan_arguments.add_plan(line)
    elif command == SHELL:
        add_shell(line)
    elif command == WHY:
        line.add("id", nargs="?", metavar="ID", help="anyone's job; a task: 812_3")
    elif command in job_arguments.COMMANDS:
        job_arguments.add_job_command(line, command)
    elif command in workload_arguments.COMMANDS:
        workload_arguments.add_workload_command(line, command)
    elif command != LIMITS:
        _add_selection(line.group("what to show"), search=operands)
    themes = ", ".join(THEMES) if is_dashboard else SUPPRESS  # an alias may give it to all
    line.add("--theme", metavar="NAME", help=themes)
    if command not in (DASHBOARD, CAPTURE, COMPLETION, SHELL):
        _add_output(line.group("output"), command)
    # An offline command asks no cluster, but a shell alias may name one for every command.
    title = "source (default: your clusters, else the scheduler here)"
    add = line.group(title, hidden=command in _OFFLINE)
    _add_source(add)
    if command not in workload_arguments.COMMANDS:
        workload_arguments.add_playback(add)
    return line


def _empty_parser(command: str) -> ArgumentParser:
    operands = _OPERANDS.get(command, "[SEARCH ...]")
    if command == DASHBOARD:
        program, usage = "cluster-tui", f"%(prog)s [COMMAND] [OPTIONS] {operands}"
        description = (
            "A terminal dashboard for HPC clusters. Without a command, it opens.\n\n"
            f"commands:\n{listing(COMMANDS)}"
        )
    else:
        program, usage = f"cluster-tui {command}", f"%(prog)s [OPTIONS] {operands}"
        description = COMMANDS[command]
    return ArgumentParser(
        prog=program,
        usage=usage,
        description=description,
        epilog=examples.epilog(command),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or a new flag could break a script
    )


def _add_selection(add: AddArgument, *, search: bool) -> None:
    if search:
        words = (
            "regular expressions; any one that matches a whole node name, or a job's id, user, "
            "account or Unix group, marks the node and lists the job"
        )
        add("search", nargs="*", metavar="SEARCH", help=words)
    many = {"action": "append", "default": [], "metavar": "NAME"}
    add("-p", "--partition", **many, help="only this partition (repeatable)")
    add("-g", "--group", **many, help="like SEARCH, for a Unix group (repeatable)")
    add("-a", "--account", **many, help="like SEARCH, for an account (repeatable)")
    add(
        "--filter", default="", metavar="EXPR", help="only what matches, as with / in the dashboard"
    )


def _add_output(add: AddArgument, command: str) -> None:
    add("--json", action="store_true", help="print one JSON object")
    colors = ("auto", "always", "never")
    add("--color", choices=colors, default="auto", help="default: on a terminal, unless NO_COLOR")
    if command == PLAN:
        plan_arguments.add_output(add)
    elif command == "nodes":
        add(
            "--zoom",
            choices=_words(Zoom),
            default="cores",
            help="a symbol a core, a bar, or one cell",
        )
        add("--owners", action="store_true", help="letter the cores by owner")
    elif command == "jobs":
        add("--me", action="store_true", help="only your jobs, which is quicker")
        keys = _words(SortKey)
        add("--sort", choices=keys, default="state", metavar="KEY", help=", ".join(keys))
        add("--unfold", action="store_true", help="list the tasks of arrays")
    elif command == "usage":
        add("--by", choices=_words(Grouping), default="user", help="default: user")
        keys = ["cores", "gpus", "memory", "running", "pending", "idle", "idle-gpus"]
        words = f"{', '.join(keys)}; the last two with --since"
        add("--sort", choices=keys, default="cores", metavar="KEY", help=words)
        _add_period(add, "held and used by the jobs that have ended since then: 30d, or a date")
    elif command == HISTORY:
        _add_period(add, "2d, yesterday or 2027-01-04 (default 7d)")
        add("-u", "--user", action="append", default=[], metavar="NAME", help="in place of you")
        add("--all-users", action="store_true", help="everyone's jobs, where the site shows them")
        add("--unfold", action="store_true", help="list the tasks of arrays")


def _add_period(add: AddArgument, since: str) -> None:
    add("--since", default="", metavar="WHEN", help=since)
    add("--until", default="", metavar="WHEN", help="default: now; a bare date is its midnight")


def _add_source(add: AddArgument) -> None:
    add("--scheduler", choices=SCHEDULERS, type=str.lower, help="use this one, without detection")
    add("--ssh", metavar="HOST", help="run the scheduler's commands there")
    add("--url", help="OAR's web interface; the login is in CLUSTER_TUI_* or ~/.netrc")
    add(
        "--cluster",
        action="append",
        default=[],
        metavar="NAME",
        help="from the settings, or grid5000 (repeatable)",
    )
    add("--replay", type=Path, metavar="DIR", help="read saved output")
    add("--demo", action="store_true", help="a simulated cluster")
    add("--now", type=_epoch, metavar="EPOCH", help="the time of the saved output or the demo")
    add("--anonymize", action="store_true", help="replace all names and free text")
    add("--read-only", action="store_true", default=None, help="change nothing on the cluster")
    add("--config", type=Path, metavar="FILE", help="settings, in place of your config.toml")
    add("--interval", metavar="SECONDS", help="between polls (default 30)")
    add("--timeout", metavar="SECONDS", help="for one scheduler command (default 60)")
    add("--ca-file", metavar="FILE", help="trust this certificate authority for --url")
    add("--server-tz", metavar="ZONE", help="the cluster's, where times name none")


def _words(choices: type[StrEnum]) -> list[str]:
    return [choice.value for choice in choices]


def _epoch(text: str) -> float:
    try:
        if 0 <= (seconds := float(text)) < LATEST_TIME:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a time in seconds since 1970")
