"""Altering a waiting job with `scontrol update`."""

from collections.abc import Sequence

from cluster_tui.batch.effective import UNLIMITED
from cluster_tui.batch.size import Size
from cluster_tui.model.command import Command
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job_ids import Ref, cluster_of, on_cluster, without_cluster
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.schedulers.slurm.sbatch import values
from cluster_tui.schedulers.slurm.sbatch.options import Setting
from cluster_tui.schedulers.slurm.sbatch.reading import Settings

_PLAIN = {
    "job-name": "JobName",
    "partition": "Partition",
    "account": "Account",
    "qos": "QOS",
    "constraint": "Features",
    "reservation": "ReservationName",
    "dependency": "Dependency",
}
"""These options go to scontrol as they are, under another name."""
_CORES = {"nodes", "ntasks", "cpus-per-task"}
_MEMORY = {"mem": "MinMemoryNode", "mem-per-cpu": "MinMemoryCPU"}
_ALTERABLE = {*_PLAIN, *_CORES, *_MEMORY, "time", "array", "gres"}
_FIRST_WITH_CORES_AS_TRES = (23, 11)


def commands(
    ids: Sequence[str],
    before: Sequence[Setting],
    after: Sequence[Setting],
    release: tuple[int, ...],
) -> list[Command] | None:
    """Returns None if a setting differs that only an operator, or nobody, can alter.

    `ids` are those of one job, of its waiting tasks, or of its array if all of its tasks wait.
    """
    old, new = Settings(before), Settings(after)
    changed = {name for name in (*old.by_name, *new.by_name) if _differs(name, old, new)}
    if not changed <= _ALTERABLE or any(not setting.name for setting in after):
        return None
    updates = {key: new.text(name) for name, key in _PLAIN.items() if name in changed}
    if "time" in changed:
        walltime = new.read("time", values.walltime, 0)
        updates["TimeLimit"] = "UNLIMITED" if walltime >= UNLIMITED else clock_duration(walltime)
    for name, key in _MEMORY.items():
        if name in changed and name in new:
            updates[key] = str(new.read(name, values.memory, 0) // MIB)
    if "gres" in changed:
        updates["Gres"] = "gpu:0" if new.text("gres").lower() in ("", "none") else new.text("gres")
    if changed & _CORES:
        is_recounted = "ntasks" in changed and "ntasks-per-node" in new  # at the next update
        if is_recounted or "tres-per-task" in new or "gpus-per-task" in new:
            return None
        updates |= _core_updates(old.size(), new.size(), release)
    found = [_update(_joined(ids), updates)] if updates else []
    if "array" in changed:
        throttle = new.text("array").partition("%")[2] or "0"
        found.append(_update(Ref.of(ids[0]).number, {"ArrayTaskThrottle": throttle}))
    return found


def _differs(name: str, old: Settings, new: Settings) -> bool:
    if name == "dependency":  # an empty one is the same as none
        return old.text(name) != new.text(name)
    return (name in old, old.text(name)) != (name in new, new.text(name))


def _core_updates(old: Size, new: Size, release: tuple[int, ...]) -> dict[str, str]:
    """Sets all the counts that follow from each other, since scontrol leaves the others stale."""
    least, most = new.node_counts[0], new.node_counts[-1]
    per_task = new.cores_per_task or 1
    updates = {}
    if (old.nodes, old.most_nodes) != (new.nodes, new.most_nodes):
        updates["NumNodes"] = f"{least}-{most}"
    if old.tasks(old.node_counts[0]) != new.tasks(least):
        updates["NumTasks"] = str(new.tasks(least))
    if old.cores_per_task != new.cores_per_task:
        updates["CPUsPerTask"] = str(per_task)
        updates["MinCPUsNode"] = str(per_task * (new.tasks_per_node or 1))
        if release >= _FIRST_WITH_CORES_AS_TRES:
            updates["TresPerTask"] = f"cpu={per_task}"
    return updates | {"NumCPUs": str(new.cores(least))}


def _joined(ids: Sequence[str]) -> str:
    """Joins the ids of one array's tasks into one id. scontrol takes no steps in a range."""
    if "+" in ids[0]:  # one component of a heterogeneous job
        return ids[0]
    number = Ref.of(ids[0]).number
    if not (indexes := sorted(task for job_id in ids for task in Ref.of(job_id).tasks)):
        return number
    if ":" in (listed := spell_indexes(indexes)):
        listed = ",".join(map(str, indexes))
    return on_cluster(f"{without_cluster(number)}_[{listed}]", cluster_of(number))


def _update(job_id: str, updates: dict[str, str]) -> Command:
    cluster = [f"--clusters={cluster_of(job_id)}"] if cluster_of(job_id) else []
    pairs = (f"{key}={value}" for key, value in updates.items())
    argv = ("scontrol", *cluster, "update", f"JobId={without_cluster(job_id)}", *pairs)
    return Command(argv, unset=("SCONTROL_",))
