"""The #PBS and #BSUB lines that sbatch obeys, as its own options."""

import re
from collections.abc import Callable, Iterator, Sequence

from cluster_tui.schedulers.slurm.sbatch.options import Setting, Syntax, Word, read_options

_Pair = tuple[str, str]
_Read = tuple[list[Setting], Sequence[Word]]
_PBS_NAMES = {
    "a": "begin",
    "A": "account",
    "d": "chdir",
    "e": "error",
    "h": "hold",
    "J": "array",
    "M": "mail-user",
    "N": "job-name",
    "o": "output",
    "p": "nice",
    "q": "partition",
    "t": "array",
    "v": "export",
    "w": "chdir",
}
_PBS_RESOURCES = {
    "cput": "time",
    "file": "tmp",
    "mem": "mem",
    "mpiprocs": "ntasks-per-node",
    "ncpus": "mincpus",
    "nice": "nice",
    "pcput": "time",
    "proc": "constraint",
    "select": "nodes",
    "walltime": "time",
}
# sbatch seeks these names anywhere. The first three values end at a colon, the others at a comma.
_RESOURCE = re.compile(
    r"(select|ncpus|mpiprocs)=([^:]*)|(accelerator|arch|cput|file|host|mem|naccelerators|nice|nodes"
    r"|opsys|other|pcput|pmem|proc|pvmem|software|vmem|walltime)=([^,]*)"
)
_MAIL_TYPES = {"b": "BEGIN", "e": "END", "a": "FAIL"}
_BSUB_NAMES = {
    "c": "chdir",
    "e": "error",
    "J": "job-name",
    "m": "nodelist",
    "M": "mem-per-cpu",
    "n": "ntasks",
    "o": "output",
    "q": "partition",
    "W": "time",
    "x": "exclusive",
}


def _syntax(with_value: str, switches: str) -> Syntax:
    return Syntax({letter: letter for letter in with_value + switches}, frozenset(with_value))


def _translated(
    words: Sequence[Word], syntax: Syntax, translate: Callable[[str, str], Iterator[_Pair]]
) -> _Read:
    foreign, rest = read_options(words, syntax)
    settings = [
        Setting(name, value, each.words, is_translated=True)
        for each in foreign
        for name, value in (translate(each.name, each.value or "") if each.name else [("", "")])
    ]
    return settings, rest


def _read_pbs(words: Sequence[Word]) -> _Read:
    settings, rest = _translated(words, _syntax("aAcCdejJklmMNopqrStuvWw", "hIVz"), _from_pbs)
    exported: list[str] = []
    for position, setting in enumerate(settings):
        if setting.name == "export":  # each -v adds to those before it
            exported.append(setting.value or "")
            settings[position] = setting._replace(value=",".join(exported))
    return settings, rest


def _from_pbs(letter: str, value: str) -> Iterator[_Pair]:
    if letter in _PBS_NAMES:
        yield _PBS_NAMES[letter], value
    elif letter == "l":
        yield from _pbs_resources(value)
    elif letter == "m":
        types = [name for key, name in _MAIL_TYPES.items() if key in value.lower()]
        yield "mail-type", "NONE" if "n" in value.lower() else ",".join(types)
    elif letter == "W" and value.lower().startswith("depend="):
        yield "dependency", value.partition("=")[2]


def _pbs_resources(text: str) -> Iterator[_Pair]:
    resources = {match[1] or match[3]: match[2] or match[4] for match in _RESOURCE.finditer(text)}
    for name, value in resources.items():
        if name == "nodes":
            yield from _pbs_nodes(value or "")
        elif name in ("mem", "file"):
            yield _PBS_RESOURCES[name], re.sub("[bB]$", "", value or "")
        elif name in _PBS_RESOURCES:
            yield _PBS_RESOURCES[name], value or ""
    cores, tasks = (resources.get(name) or "" for name in ("ncpus", "mpiprocs"))
    if "select" in resources and _is_count(cores) and _is_count(tasks) and int(cores) > int(tasks):
        yield "cpus-per-task", str(int(cores) // int(tasks))
    if gpus := resources.get("naccelerators"):
        yield "gres", f"gpu:{gpus}"
    elif (resources.get("accelerator") or "").lower() == "true":
        yield "gres", "gpu:1"


def _pbs_nodes(text: str) -> Iterator[_Pair]:
    """Reads `2:ppn=8`. sbatch takes any other word for a host, even if it is a node's property."""
    nodes, per_node, hosts = 0, 0, []
    for part in re.split("[:+]", text):
        key, _, value = part.partition("=")
        if key == "gpus":
            yield "gpus-per-node", value
        elif key == "ppn" and _is_count(value):
            per_node += int(value)
        elif _is_count(part):
            nodes += int(part)
        elif part:
            hosts.append(part)
    if nodes:
        yield "nodes", str(nodes)
    if per_node:
        yield "ntasks", str(per_node * (nodes or 1))
    if hosts:
        yield "nodelist", ",".join(hosts)


def _is_count(text: str) -> bool:
    return bool(re.fullmatch(r"[1-9]\d{0,8}", text, re.ASCII))


def _read_bsub(words: Sequence[Word]) -> _Read:
    words = [word._replace(text="-c") if word.text == "-cwd" else word for word in words]
    return _translated(words, _syntax("ceJmMnoqW", "x"), _from_bsub)


def _from_bsub(letter: str, value: str) -> Iterator[_Pair]:
    if letter == "n":
        value = value.rpartition(",")[2]
    elif letter == "m":
        value = value.replace(" ", ",")
    yield _BSUB_NAMES[letter], value


DIALECTS = {"#BSUB": _read_bsub, "#PBS": _read_pbs}
