"""From the settings of a job to what it asks for."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import tzinfo
from difflib import get_close_matches
from typing import Any, TypeVar

from cluster_tui.batch.effective import Component, EffectiveRequest
from cluster_tui.batch.paths import LogPaths, literal
from cluster_tui.batch.size import Size
from cluster_tui.model.errors import InputError
from cluster_tui.model.hosts import expand_hosts
from cluster_tui.planning.typed_values import parse_moment
from cluster_tui.schedulers.numbers import task_count
from cluster_tui.schedulers.slurm.gres import generic_resources
from cluster_tui.schedulers.slurm.jobs import parse_licences
from cluster_tui.schedulers.slurm.sbatch import values
from cluster_tui.schedulers.slurm.sbatch.options import SBATCH, Setting

T = TypeVar("T")
MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")
GPU_COUNTS = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket")
_INHERITED = ("account", "begin", "qos", "reservation", "time", "time-min")
"""A later component keeps these settings of the one before it."""
_PATHS = ("chdir", "output", "error")
_UNCOUNTED = """
    batch bb bbf contiguous core-spec cores-per-socket deadline extra-node-info gpus-per-socket hint
    hold nodefile ntasks-per-core ntasks-per-socket resources segment sockets-per-node
    spread-job switches thread-spec threads-per-core time-min tmp tres-per-task
""".split()  # noqa: SIM905


class Settings:
    """Holds the setting that counts for each option: the last one."""

    def __init__(self, settings: Sequence[Setting]) -> None:
        self.by_name = {setting.name: setting for setting in settings if setting.name}
        memory = [self.by_name[name] for name in MEMORY if name in self.by_name]
        written = [setting for setting in memory if not setting.variable]
        if len(written) > 1:
            raise InputError(f"{written[1]} does not go with {written[0]}; keep one of them")
        for setting in memory:
            if written and setting.variable:  # here even a directive overrides a variable
                del self.by_name[setting.name]

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def text(self, name: str) -> str:
        return self.read(name, str, "")

    def read(self, name: str, parse: Callable[[str], T], default: T) -> T:
        """Parses the option's value, or raises an InputError that says where it stands."""
        if not (setting := self.by_name.get(name)):
            return default
        try:
            if setting.value is None:
                raise ValueError("it needs a value")
            return parse(setting.value)
        except ValueError as error:
            raise InputError(f"{setting}: {error}") from None

    def size(self) -> Size:
        def number(name: str) -> int:
            return self.read(name, values.count, 0)

        nodes, most_nodes = self.read("nodes", values.node_range, (len(self.hosts("nodelist")), 0))
        in_gres = values.split_gres(self.text("gres"))[0]
        per_node = values.gpus(in_gres) if in_gres else ("", 0)
        per_node = self.read("gpus-per-node", values.gpus, per_node)
        per_task = self.read("gpus-per-task", values.gpus, ("", 0))
        total = self.read("gpus", values.gpus, ("", 0))
        tasks, tasks_per_node = number("ntasks"), number("ntasks-per-node")
        if per_gpu := number("ntasks-per-gpu"):
            tasks = tasks or per_gpu * (total[1] or per_node[1] * (nodes or 1))
        if "overcommit" in self:  # all tasks of a node share one task's cores
            tasks = tasks_per_node = 0
        return Size(
            nodes=nodes,
            most_nodes=most_nodes if most_nodes > nodes else 0,
            total_tasks=tasks,
            tasks_per_node=tasks_per_node,
            cores_per_task=number("cpus-per-task"),
            cores_per_gpu=number("cpus-per-gpu"),
            least_cores_per_node=number("mincpus"),
            memory_per_node=self.read("mem", values.memory, 0),
            memory_per_core=self.read("mem-per-cpu", values.memory, 0),
            memory_per_gpu=self.read("mem-per-gpu", values.memory, 0),
            all_memory=0 in (self.read(name, values.memory, None) for name in MEMORY[:2]),
            gpus_per_node=per_node[1],
            gpus_per_task=per_task[1],
            total_gpus=total[1],
            gpu_type=per_node[0] or total[0] or per_task[0],
            exclusive="exclusive" in self and self.text("exclusive") in ("", "exclusive", "topo"),
        )

    def hosts(self, name: str) -> tuple[str, ...]:
        """A list with a slash is the name of a file, which we do not read."""
        if "/" in self.text(name) or not self.text(name):
            return ()
        return self.read(name, lambda text: tuple(dict.fromkeys(expand_hosts(text))), ())

    def component(self, zone: tzinfo | None) -> Component:
        size, start = self.size(), _moment(self.text("begin"), zone)
        uncounted = [f"--{name}" for name in _UNCOUNTED if name in self]
        uncounted += values.split_gres(self.text("gres"))[1]
        if "begin" in self and start is None:
            uncounted.append("--begin")
        if self.text("nodelist") and len(self.hosts("nodelist")) < size.node_counts[0]:
            uncounted.append("--nodelist")
        if "exclusive" in self and not size.exclusive:
            uncounted.append(f"--exclusive={self.text('exclusive')}")
        hides_amounts = "gpus-per-socket" in self or "tres-per-task" in self
        return Component(
            size=None if hides_amounts else size,
            partitions=tuple(filter(None, self.text("partition").split(","))),
            account=self.text("account"),
            qos=self.text("qos"),
            constraint=self.text("constraint"),
            reservation=self.text("reservation"),
            hosts=self.hosts("nodelist"),
            excluded=self.hosts("exclude"),
            walltime=self.read("time", values.walltime, 0),
            least_walltime=self.read("time-min", values.walltime, 0),
            start=start,
            uncounted=tuple(uncounted),
            licences=parse_licences(self.text("licenses")),
            generic=self.read("gres", generic_resources, ()),
        )


def effective_request(
    components: Sequence[Sequence[Setting]], zone: tzinfo | None = None
) -> EffectiveRequest:
    """Takes each component's settings in the order in which they override each other."""
    merged: list[Settings] = []
    for settings in components:
        before = merged[-1].by_name if merged else {}
        merged.append(
            Settings([*(before[name] for name in _INHERITED if name in before), *settings])
        )
    first = merged[0]
    array, output = first.text("array"), first.text("output")
    usual = "slurm-%A_%a.out" if array else "slurm-%j.out"
    logs = LogPaths(_pattern(output) or usual, _pattern(first.text("error")))
    of_the_job: dict[str, Any] = {
        "tasks": _task_count(array),
        "is_held_back": "hold" in first or bool(first.text("dependency")),
    }
    return EffectiveRequest(
        components=tuple(replace(each.component(zone), **of_the_job) for each in merged),
        name=next((each.text("job-name") for each in merged if "job-name" in each), ""),
        array=array,
        dependency=first.text("dependency"),
        directory=_without_tilde(first.text("chdir")),
        output=output,
        logs=LogPaths(logs.output) if logs.error == logs.output else logs,
        clusters=tuple(filter(None, first.text("clusters").split(","))),
        is_deferred="hold" in first or bool(first.text("begin") or first.text("dependency")),
        notes=tuple(dict.fromkeys(note for settings in components for note in _notes(settings))),
    )


def _task_count(array: str) -> int:
    with suppress(ValueError):
        return task_count(array.partition("%")[0]) if array else 1
    return 1


def _moment(text: str, zone: tzinfo | None) -> int | None:
    """Reads --begin as far as its spellings are also ours. A time of day is the cluster's."""
    if re.fullmatch(r"now\+\d+", text):
        text += "s"
    elif text.startswith("uts"):
        text = text.removeprefix("uts")
    elif zone and text and not text.startswith("now"):
        text = f"{text} {zone}"
    with suppress(InputError):
        return parse_moment(text, int(time.time()), int(time.time())) if text else None
    return None


def _pattern(path: str) -> str:
    if path.lower() == "none":
        return "/dev/null"
    return _without_tilde(literal(path.replace("\\", "")) if "\\" in path else path)


def _without_tilde(path: str) -> str:
    """Keeps a ~ from being read as the home, as only a shell would."""
    return f"./{path}" if path.startswith("~") else path


def _notes(settings: Sequence[Setting]) -> Iterator[str]:
    for setting in settings:
        if not setting.name:
            typed = setting.words[0].text.partition("=")[0].removeprefix("--")
            close = get_close_matches(typed, SBATCH.names, n=1, cutoff=0.75)
            guess = f"; did you mean --{close[0]}?" if close else "."
            yield f"{setting} is not known here, and goes to sbatch as it is{guess}"
        elif setting.line and setting.name in _PATHS and re.search(r"^~|\$", setting.value or ""):
            yield f"In {setting}, sbatch expands neither ~ nor $."
