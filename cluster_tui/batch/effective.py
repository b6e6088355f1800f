"""A job as the scheduler will understand it, from its script, its flags and the environment."""

from dataclasses import dataclass, field, replace

from cluster_tui.batch.paths import LogPaths
from cluster_tui.batch.request import JobRequest
from cluster_tui.batch.size import Size
from cluster_tui.model.hosts import host_list
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import spell_duration
from cluster_tui.planning.spec import JobSpec
from cluster_tui.planning.typed_values import LONGEST_WINDOW

UNLIMITED = LONGEST_WINDOW
"""A job that asks for no time limit is planned with this walltime."""


@dataclass(frozen=True)
class Component:
    """What a job needs, and where. Only a heterogeneous job has several components."""

    size: Size | None = field(default_factory=Size)
    """The size is None if the script says it in a way that we cannot read."""
    partitions: tuple[str, ...] = ()
    account: str = ""
    qos: str = ""
    constraint: str = ""
    reservation: str = ""
    hosts: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    walltime: int = 0
    least_walltime: int = 0
    """The scheduler may shorten the job to this."""
    start: int | None = None
    uncounted: tuple[str, ...] = ()
    """These options can delay the job, and the planner does not count them."""
    licences: tuple[tuple[str, int], ...] = ()
    generic: tuple[tuple[str, int], ...] = ()
    """It needs these further resources on each node. How much is free is not known."""
    tasks: int = 1
    """It is submitted as an array of so many."""
    is_held_back: bool = False
    """A hold or a dependency keeps it waiting for an unknown time."""

    @classmethod
    def of(cls, job: JobRequest) -> "Component":
        spec = job.spec
        return cls(
            Size.of(spec),
            spec.partitions,
            spec.account,
            spec.qos,
            job.constraint,
            job.reservation,
            spec.hosts,
            walltime=spec.walltime,
            start=spec.start,
        )

    def placed(self, spec: JobSpec) -> JobSpec:
        """Adds to the amounts in the spec where and when the component is to run."""
        return replace(
            spec,
            hosts=self.hosts if len(self.hosts) >= spec.nodes else (),
            partitions=self.partitions,
            account=self.account,
            qos=self.qos,
            walltime=self.walltime,
            start=self.start,
        )

    @property
    def walltime_text(self) -> str:
        if self.walltime >= UNLIMITED:
            return "unlimited"
        return spell_duration(self.walltime) if self.walltime else ""


@dataclass(frozen=True)
class EffectiveRequest:
    """An empty text means that nothing sets the value, so the scheduler's default holds."""

    components: tuple[Component, ...] = (Component(None),)
    name: str = ""
    array: str = ""
    dependency: str = ""
    directory: str = ""
    """The job runs here. A relative path starts where it is submitted."""
    output: str = ""
    logs: LogPaths = LogPaths("")  # noqa: RUF009 (immutable)
    """These patterns include the scheduler's defaults, and are relative to `directory`."""
    clusters: tuple[str, ...] = ()
    is_deferred: bool = False
    """A hold, a start time or a dependency keeps the job from starting at once."""
    notes: tuple[str, ...] = ()
    """These sentences point to what the user probably did not mean."""

    def totals(self, tasks: int = 0) -> str:
        """Words what the job asks for. `tasks` counts the tasks of an array."""
        sizes = (
            ", ".join(component.size.totals()) if component.size else "what its script says"
            for component in self.components
        )
        walltime = self.components[0].walltime_text.replace("unlimited", "unlimited time")
        words = f"{' + '.join(sizes)}, for {walltime or 'the default time'}"
        if tasks > 1:
            words = f"{counted(tasks, 'array task')}, each {words}"
        elif self.array and not tasks:  # it is too large for us to count
            words = f"the array {self.array}, each task {words}"
        return clean(words)

    def texts(self) -> dict[str, str]:
        """Returns the value of each field that is set. Components are joined by a plus sign."""
        texts = {
            "name": self.name,
            "array": self.array,
            "dependency": self.dependency,
            "directory": self.directory,
            "output": self.output,
            "error": self.logs.error if self.output else "",
        }
        each = [_texts(component) for component in self.components]
        for key in each[0]:
            values = [component.get(key, "") for component in each]
            is_shared = len(set(values)) == 1
            texts[key] = values[0] if is_shared else " + ".join(text or "-" for text in values)
        return {key: clean(text) for key, text in texts.items() if text}


def _texts(component: Component) -> dict[str, str]:
    return (component.size or Size()).texts() | {
        "partition": ",".join(component.partitions),
        "account": component.account,
        "qos": component.qos,
        "constraint": component.constraint,
        "reservation": component.reservation,
        "hosts": host_list(component.hosts) if component.hosts else "",
        "walltime": component.walltime_text,
    }
