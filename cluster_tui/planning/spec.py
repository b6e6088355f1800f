"""What a job needs, as typed values. The planner and the submitters both work from it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from cluster_tui.model.booking import Need
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.model.hosts import expand_hosts, host_list
from cluster_tui.model.units import GIB, MIB, spell_duration
from cluster_tui.planning import typed_values


@dataclass(frozen=True)
class JobSpec:
    """A spec holds a job's parsed needs. A zero or an empty value is left to the scheduler."""

    nodes: int = 0
    tasks: int = 0
    """The tasks are counted per node."""
    cores: int = 0
    """The cores are counted per task, or per node if no tasks are given."""
    memory: int = 0
    """The memory is in bytes per node."""
    gpus: int = 0
    """The GPUs are counted per node."""
    gpu_type: str = ""
    exclusive: bool = False
    hosts: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    account: str = ""
    qos: str = ""
    walltime: int = 0
    start: int | None = None

    def with_texts(self, texts: Mapping[str, str], now: int) -> "JobSpec":
        """Returns a copy with the SPEC_FIELDS in `texts` parsed. An empty text clears its field."""
        changes: dict[str, Any] = {}
        for field in SPEC_FIELDS:
            if field in texts:
                try:
                    changes |= _parsed(field, texts[field].strip(), now)
                except InputError as error:
                    raise FieldError(field, str(error)) from None
        return replace(self, **changes)

    def texts(self) -> dict[str, str]:
        """Returns all of SPEC_FIELDS as a user could type them, for a form or a record."""
        unit, letter = (MIB, "M") if self.memory % GIB else (GIB, "G")
        start = datetime.fromtimestamp(self.start).astimezone() if self.start else None
        return {
            "nodes": str(self.nodes or ""),
            "tasks": str(self.tasks or ""),
            "cores": str(self.cores or ""),
            "memory": f"{self.memory // unit}{letter}" if self.memory else "",
            "gpus": f"{self.gpu_type}:{self.gpus}".removeprefix(":") if self.gpus else "",
            "exclusive": "yes" if self.exclusive else "",
            "hosts": host_list(self.hosts) if self.hosts else "",
            "partition": ",".join(self.partitions),
            "account": self.account,
            "qos": self.qos,
            "walltime": spell_duration(self.walltime) if self.walltime else "",
            "start": start.isoformat(" ") if start else "",
        }

    @property
    def node_count(self) -> int:
        return self.nodes or len(self.hosts) or 1

    @property
    def cores_per_node(self) -> int:
        return (self.tasks or 1) * (self.cores or 1)

    @property
    def has_amounts(self) -> bool:
        return any((self.tasks, self.cores, self.memory, self.gpus))

    @property
    def is_sized(self) -> bool:
        """Returns whether the spec says anything about the job's nodes."""
        return self.has_amounts or bool(self.nodes or self.hosts or self.exclusive)

    @property
    def need(self) -> Need:
        """Returns what the job needs of each node."""
        if self.exclusive and not self.has_amounts:
            return Need()
        return Need(self.cores_per_node, self.memory, self.gpus, self.gpu_type)


_PARSERS: dict[str, tuple[str, Callable[[str], object]]] = {
    "nodes": ("nodes", typed_values.parse_count),
    "tasks": ("tasks", typed_values.parse_count),
    "cores": ("cores", typed_values.parse_count),
    "memory": ("memory", typed_values.parse_memory),
    "exclusive": ("exclusive", typed_values.parse_yes),
    "hosts": ("hosts", expand_hosts),
    "partition": ("partitions", typed_values.parse_names),
    "account": ("account", typed_values.one_line),
    "qos": ("qos", typed_values.one_line),
    "walltime": ("walltime", typed_values.parse_walltime),
}
SPEC_FIELDS = ("start", *_PARSERS, "gpus")
"""These fields of a form, a preset or a command line make up a spec."""


def _parsed(field: str, text: str, now: int) -> dict[str, object]:
    """Returns the attributes of a spec that one typed field sets."""
    if field == "start":
        return {"start": typed_values.parse_moment(text, now, now) if text else None}
    if field == "gpus":
        gpu_type, gpus = typed_values.parse_gpus(text) if text else ("", 0)
        return {"gpus": gpus, "gpu_type": gpu_type if gpus else ""}
    name, parse = _PARSERS[field]
    return {name: parse(text) if text else getattr(JobSpec, name)}
