"""Opening a workload of either kind, and the examples that come with the program."""

from itertools import chain
from pathlib import Path

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.workload.ducc import read_control
from cluster_tui.workload.entries import Workload
from cluster_tui.workload.lines import numbered_lines
from cluster_tui.workload.swf import is_heading, read_trace, refuse_too_many

EXAMPLES = Path(__file__).with_name("examples")
EXAMPLE = "example:"
_CONTROL = "job.ctl"


def located(name: str) -> Path:
    """Returns the path that a name stands for, which may be that of a bundled example."""
    if not name.startswith(EXAMPLE):
        return Path(name)
    known = {f"{EXAMPLE}{path.name}": path for path in sorted(EXAMPLES.glob("*.*"))}
    if name not in known:
        raise InputError(f"there is no {name}; {suggestion(name, known)}")
    return known[name]


def read_workload(name: str) -> Workload:
    """Reads a trace or a job.ctl. Only a trace starts with ";", a number or column names."""
    path = located(name)
    if path.is_dir():
        path /= _CONTROL
    lines = ((number, line) for number, line in numbered_lines(path) if not line.startswith("#"))
    if not (first := next(lines, None)):
        raise InputError(f"{path} holds no job")
    _, first_line = first
    if first_line[0] not in ";0123456789" and not is_heading(first_line):
        return read_control(path, chain([first], lines))
    if path.is_file():  # a pipe can be read only once
        refuse_too_many(path, numbered_lines(path))
    return read_trace(path, chain([first], lines))
