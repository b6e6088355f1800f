"""Which earlier settings the fields and flags of a request replace, and where that is unclear."""

from collections.abc import Sequence

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.schedulers.slurm.sbatch import values
from cluster_tui.schedulers.slurm.sbatch.options import Setting
from cluster_tui.schedulers.slurm.sbatch.reading import GPU_COUNTS, MEMORY, Settings

EXCLUSIVE_GROUPS = (
    MEMORY,
    ("cpus-per-task", "cpus-per-gpu"),
    ("exclusive", "oversubscribe"),
    ("ntasks-per-gpu", "ntasks-per-node"),
    ("ntasks-per-gpu", "gpus-per-task"),
    ("core-spec", "thread-spec"),
)
"""sbatch refuses two options of one group, even if one is a directive and the other a flag."""
_TASK_COUNTS = ("ntasks", "ntasks-per-node", "ntasks-per-gpu")


def in_conflict(
    job: JobRequest, flags: Sequence[Setting], earlier: Sequence[Setting]
) -> list[Setting]:
    """Returns the earlier settings that must go, beyond those that a flag of their name overrides.

    `flags` are the options that the request stands for. Raises a FieldError if one of our fields
    could mean two things beside the earlier settings.
    """
    names = {flag.name for flag in flags}
    conflicting = [
        setting
        for setting in earlier
        if any(_collide(flag, setting) for flag in flags)
        or (job.gpus and gpus_of(setting) and setting.name not in names)
    ]
    standing = [each for each in earlier if each not in conflicting and each.name not in names]
    together = Settings([*standing, *flags])
    size = together.size()
    if job.tasks and size.nodes and size.total_tasks not in (0, size.nodes * job.tasks):
        conflicting += (setting for setting in standing if setting.name == "ntasks")
    if job.tasks and "ntasks-per-node" in names and not size.nodes:
        _check_tasks(job.tasks, standing)
    nodes = size.node_counts
    if job.cores and names.isdisjoint(_TASK_COUNTS) and size.tasks(nodes[0]) > nodes[0]:
        _check_cores(job.cores, earlier)
    if job.spec.gpus and nodes[-1] > 1:
        _check_gpus(job.gpus, earlier)
    return conflicting


def check_flags(flags: Sequence[Setting]) -> None:
    """Raises an InputError for a flag whose value sbatch would refuse, or that it cannot get."""
    Settings(flags).component(None)
    for flag in flags:
        if flag.value is None:
            raise InputError(f"{flag}: it needs a value")


def check_heterogeneous(flags: Sequence[Setting], components: int) -> None:
    """sbatch would give a size on its command line to each component."""
    sizes = {*MEMORY, *GPU_COUNTS, *_TASK_COUNTS, "nodes", "cpus-per-task", "cpus-per-gpu"}
    for flag in flags:
        if flag.name in sizes:
            raise InputError(
                f"the script has {components} components, and {flag} does not say which it means; "
                "change that one in the script"
            )


def other_gres(earlier: Sequence[Setting]) -> list[str]:
    """Returns what the last --gres asks for besides GPUs. A number of GPUs does not replace it."""
    lists = [setting.value or "" for setting in earlier if setting.name == "gres"]
    return values.split_gres(lists[-1])[1] if lists else []


def _collide(flag: Setting, setting: Setting) -> bool:
    if flag.name == setting.name:
        return flag.name == "mail-type"  # sbatch would add the two lists up
    if any(flag.name in group and setting.name in group for group in EXCLUSIVE_GROUPS):
        return True
    if (flag.name, setting.name) == ("time", "time-min"):
        limits = Settings([flag, setting])
        return limits.read("time-min", values.walltime, 0) > limits.read("time", values.walltime, 0)
    if (new := gpus_of(flag)) and (old := gpus_of(setting)):
        counts = {flag.name: new[1], setting.name: old[1]}
        if new[0] != old[0] or counts.keys() == {"gres", "gpus-per-node"}:
            return True
        total = counts.pop("gpus", 0)
        return any(each and total % each for each in counts.values())
    return False


def gpus_of(setting: Setting) -> tuple[str, int] | None:
    """Returns the type and the number of GPUs, if the setting asks for any."""
    text = setting.value or ""
    if setting.name == "gres":
        text = values.split_gres(text)[0]
    return values.gpus(text) if text and setting.name in GPU_COUNTS else None


def _check_cores(cores: int, earlier: Sequence[Setting]) -> None:
    if tasks := [setting for setting in earlier if setting.name in _TASK_COUNTS]:
        in_all = "--ntasks" if tasks[-1].name == "ntasks" else "--ntasks-per-node"
        raise FieldError(
            "cores",
            f"with {tasks[-1]}, {cores} cores can mean two things; write "
            f"--cpus-per-task={cores} for each task, or {in_all}={cores} for that many tasks",
        )


def _check_tasks(tasks: int, earlier: Sequence[Setting]) -> None:
    for setting in earlier:
        if setting.name == "ntasks" and setting.value != str(tasks):
            raise FieldError(
                "tasks",
                f"it counts the tasks on each node, and {setting} those in all; give the nodes "
                f"too, or write --ntasks={tasks} or --ntasks-per-node={tasks}",
            )


def _check_gpus(gpus: str, earlier: Sequence[Setting]) -> None:
    for setting in earlier:
        if setting.name in ("gpus", "gpus-per-task"):
            same = f"-G {gpus} in all" if setting.name == "gpus" else f"--gpus-per-task={gpus}"
            raise FieldError(
                "gpus",
                f"here it counts the GPUs on each node, and {setting} does not; "
                f"write --gpus-per-node={gpus}, or {same}",
            )
