"""What a job asks for now, from the fields of `scontrol show job`."""

import re
import shlex
from collections.abc import Mapping

from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.sbatch.options import Setting

_AS_SHOWN = {
    "job-name": "JobName",
    "partition": "Partition",
    "account": "Account",
    "qos": "QOS",
    "time": "TimeLimit",
    "constraint": "Features",
    "reservation": "Reservation",
    "nodelist": "ReqNodeList",
    "exclude": "ExcNodeList",
    "licenses": "Licenses",
}


def settings_of(shown: Mapping[str, str]) -> dict[str, str]:
    """Returns the answer to `JobSettings`, given the fields of `scontrol show job`."""
    throttle, eligible = shown.get("ArrayTaskThrottle", "0"), shown.get("EligibleTime", "")
    return {
        "extra": shlex.join(word for setting in _settings(shown) for word in setting.option),
        "dependency": dependency_text(shown.get("Dependency", "")),
        "throttle": "" if throttle == "0" else throttle,
        "start": eligible if shown.get("Reason") == "BeginTime" else "",
    }


def dependency_text(shown: str) -> str:
    """Drops the states, as in afterok:812_*(unfulfilled)."""
    return re.sub(r"_\*|\(\w+\)", "", values.word(shown))


def _settings(shown: Mapping[str, str]) -> list[Setting]:
    """The controller fills in defaults. A count that only follows from another is left out."""

    def text(key: str) -> str:
        return "" if shown.get(key) == "Partition_Limit" else values.word(shown.get(key, ""))

    def gpus(key: str) -> str:
        match = re.search(r"(?:^|[,:/])gpu[:=]([^,]+)", text(key))
        return match[1].replace("=", ":") if match else ""

    least, _, most = text("NumNodes").partition("-")
    tasks, cores = text("NumTasks"), text("CPUs/Task")
    per_node = text("NtasksPerN:B:S:C").partition(":")[0].lstrip("0*")
    # A waiting job that named its nodes shows a range. One number is the controller's estimate.
    is_estimate = least == "1" or shown.get("JobState") == "PENDING"
    is_open = is_estimate and not (most or per_node)
    usual_tasks = "1" if is_open else least
    if per_node.isdecimal() and least.isdecimal():
        usual_tasks = str(int(least) * int(per_node))
    has_tasks = tasks.isdecimal() and tasks not in ("0", usual_tasks)
    memory_per_gpu = gpus("MemPerTres")
    options = {name: text(key) for name, key in _AS_SHOWN.items()} | {
        "nodes": f"{least}-{most}" if most not in ("", least) else least,
        "ntasks": tasks if has_tasks else "",
        "ntasks-per-node": per_node,
        "cpus-per-task": "" if cores == "1" else cores,
        "cpus-per-gpu": gpus("CpusPerTres"),
        "mem": "" if memory_per_gpu else _whole(text("MinMemoryNode")),
        "mem-per-cpu": "" if memory_per_gpu else _whole(text("MinMemoryCPU")),
        "mem-per-gpu": memory_per_gpu,
        "gres": re.sub(r"(^|,)gres[:/]", r"\1", text("TresPerNode")),
        "gpus": gpus("TresPerJob"),
        "gpus-per-task": gpus("TresPerTask"),
    }
    if is_open and (has_tasks or options["gpus"]):
        del options["nodes"]
    is_exclusive = (
        text("Exclusive") == "NODE" if "Exclusive" in shown else text("OverSubscribe") == "NO"
    )
    named = [Setting(name, value) for name, value in options.items() if value]
    return [*named, Setting("exclusive")] if is_exclusive else named


def _whole(memory: str) -> str:
    """scontrol shows 62.50G, which sbatch does not take."""
    return f"{values.amount(memory, 'M') // 2**20}M" if memory else ""
