"""The flags of the commands that are about a job's life."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Container

from cluster_tui.cli.flags.command_line import CommandLine
from cluster_tui.model.errors import InputError
from cluster_tui.planning.typed_values import parse_count, parse_duration

COMMANDS = {
    "submit": "submit a job, without asking",
    "wait": "wait for jobs; exit 1 unless all completed",
    "change": "change waiting jobs",
    "cancel": "cancel jobs, arrays or tasks",
    "hold": "keep waiting jobs from starting",
    "release": "let held jobs start",
    "resubmit": "submit a job again; of an array, its failed tasks",
    "log": "print the end of a job's output, or follow it",
    "show": "print a job's page: what it uses, how it went, and what to ask for next time",
}
OPERANDS = dict.fromkeys(COMMANDS, "ID ...") | {
    "submit": "[SCRIPT [--] [ARG ...]]",
    "resubmit": "ID",
    "log": "ID",
    "show": "ID",
}
WITH_FIELDS = ("submit", "resubmit", "change")
"""These commands take the fields of a request, and sbatch's options."""
_FIELDS = {
    "what": (
        ("--wrap", "command", "COMMAND", "run this, in a script that is written for you"),
        ("-J --name", "name", "NAME", ""),
        ("--array", "array", "1-100%10", "tasks, each with its $TASK_ID; % limits those at once"),
        ("--modules", "modules", "NAMES", "to load first"),
        ("--input", "input", "FILE", "becomes $INPUT"),
        ("--result", "result", "FILE", "becomes $RESULT; %s is the input's stem"),
        ("--scratch", "scratch", "", "run on the node's own disk, and copy the results back"),
        ("--stage", "stage", "FILES", "to copy there, besides the input"),
    ),
    "size": (
        ("-t -w --walltime", "walltime", "TIME", "90m, 1d12h or 2:00:00"),
        ("-N --nodes", "nodes", "N", ""),
        ("--tasks", "tasks", "N", "MPI processes on each node"),
        ("-c --cores", "cores", "N", "on each node; with --tasks, for each task"),
        ("--mem", "memory", "SIZE", "on each node, such as 64G"),
        ("--gpus", "gpus", "[TYPE:]N", "on each node"),
        ("--exclusive", "exclusive", "", "whole nodes"),
    ),
    "where and when": (
        ("-p -q --partition --queue", "partition", "NAME", "default: one that can run it"),
        ("-A --account", "account", "NAME", "or project"),
        ("--qos", "qos", "NAME", "on OAR, the queue"),
        ("-C --constraint", "constraint", "TEXT", "in the scheduler's terms"),
        ("--hosts", "hosts", "LIST", "on just these nodes"),
        ("--reservation", "reservation", "NAME", ""),
        ("--start", "start", "DATE", "not before: 19:00, 'tomorrow 9:00' or +2h"),
        ("-d --dependency", "dependency", "[afterok:]ID", "after those jobs have ended; none"),
    ),
    "files and mail": (
        ("-D --chdir", "directory", "DIR", "default: this one; over SSH, your home"),
        ("-o --output", "output", "FILE", "with %j for the id, %a for the task, %x for the name"),
        ("-e --error", "error", "FILE", "default: with the output"),
        ("--mail", "mail", "ADDRESS", ""),
        ("--mail-events", "mail_events", "LIST", "begin, end, fail or all (default end,fail)"),
        ("--extra", "extra", "OPTIONS", "more directives, in the scheduler's terms"),
    ),
}
FLAGS = {
    field: next(flag for flag in flags.split() if flag.startswith("--"))
    for rows in _FIELDS.values()
    for flags, field, _, _ in rows
}
"""The long flag of each field of a request."""


def add_job_command(line: CommandLine, command: str) -> None:
    if command == "submit":
        line.add("script", nargs="?", metavar="SCRIPT", help="a job script of your own")
        line.add("arguments", nargs="*", metavar="ARG", help="for the script")
    else:
        many = "+" if OPERANDS[command].endswith("...") else 1
        line.add("ids", nargs=many, metavar="ID", help="812; a task: 812_3 or 812.3")
    if command in WITH_FIELDS:
        add_fields(line, is_new=command == "submit")
    add = line.group("how")
    if command == "submit":
        add("--preset", default="", metavar="NAME", help="start from its fields")
    if command == "change":
        words = "if it cannot be changed in place, submit it anew and cancel it"
        add("--replace", action="store_true", help=words)
        add("--dry-run", action="store_true", help="only print what would be done")
    if command in WITH_FIELDS:
        add("--force", action="store_true", help="even if it seems that it could never run")
    if command == "resubmit":
        add("--all", action="store_true", help="also the tasks that completed")
        add("--copy", action="store_true", help="as a job of its own, even while it still runs")
    elif command not in ("submit", "show"):
        add("--exact", action="store_true", help="this very job, and not its reruns")
    if command in ("submit", "resubmit"):
        add("--dry-run", action="store_true", help="only print the script and the command")
        add("--wait", action="store_true", help="until it has ended; exit 1 unless it completed")
    if command in ("submit", "resubmit", "wait"):
        count, delay = argument_type(lambda text: parse_count(text, 0)), argument_type(seconds)
        add("--retries", type=count, default=0, metavar="N", help="wait, and rerun what fails")
        add("--retry-delay", type=delay, default=0, metavar="TIME", help="before each rerun")
        add(
            "--grow", action="store_true", help="a rerun gets twice the memory or time that ran out"
        )
    if command == "show":
        add("-f", "--follow", action="store_true", help="keep it current until the job has ended")
    if command == "log":
        add("-f", "--follow", action="store_true", help="until the job has ended")
        add("-e", "--stderr", action="store_true", help="the error file")
        add(
            "-n",
            "--lines",
            type=argument_type(parse_count),
            metavar="N",
            help="only the last lines",
        )
        add("--path", action="store_true", help="only print where it is")


def add_fields(line: CommandLine, *, is_new: bool = True, only: Container[str] = FLAGS) -> None:
    """Unless the job `is_new`, its tasks are named in its id, and its script by a flag."""
    for title, rows in _FIELDS.items():
        add = line.group(title)
        for flags, field, value, words in rows:
            if field not in only:
                continue
            words = words.replace("%", "%%")
            if field == "array" and not is_new:
                add("--script", metavar="FILE", help="in the place of the job's own")
                count = argument_type(lambda text: parse_count(text, 0))
                add("--throttle", type=count, metavar="N", help="tasks at once; 0 for all")
            elif value:
                add(*flags.split(), dest=field, metavar=value, help=words)
            else:
                add(*flags.split(), dest=field, action="store_true", default=None, help=words)


def seconds(text: str) -> int:
    return int(text) if text.isdecimal() else parse_duration(text)


def argument_type(parse: Callable[[str], int]) -> Callable[[str], int]:
    def checked(text: str) -> int:
        try:
            return parse(text)
        except InputError as error:
            raise ArgumentTypeError(str(error)) from None

    return checked
