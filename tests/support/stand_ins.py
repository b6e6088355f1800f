"""Executables that answer as a scheduler's commands would."""

import os
import shlex
import shutil

from tests.support.paths import FIXTURES

_OPENPBS, _ANSWERS = FIXTURES / "pbs/openpbs", FIXTURES / "pbs/openpbs-answers"


def cat(path):
    return f"cat {shlex.quote(str(path))}"


def server_down(program):
    files = _ANSWERS / f"{program}-server-down"
    return f"{cat(files.with_suffix('.err'))} >&2; exit {files.with_suffix('.rc').read_text()}"


# Program, then its arguments, then the shell code that answers.
OPENPBS = {
    "qstat": {
        "--version": cat(_ANSWERS / "version.out"),
        "-f -w -t": f'[ "$TZ" = UTC ] && {cat(_ANSWERS / "qstat-fw.txt")}',
        "-Qf": cat(_OPENPBS / "qstat-Qf.txt"),
        "-Bf": cat(_OPENPBS / "qstat-Bf.txt"),
    },
    "pbsnodes": {"-av": cat(_OPENPBS / "pbsnodes.txt")},
    "pbs_rstat": {"-f": cat(_OPENPBS / "pbs_rstat-f.txt")},
}
OPENPBS_DOWN = {
    "qstat": {"--version": OPENPBS["qstat"]["--version"], "*": server_down("qstat")},
    "pbsnodes": {"*": server_down("pbsnodes")},
}
TORQUE = {
    "qstat": {
        "--version": "echo 'Version: 6.1.3' >&2",
        "-f -t": cat(FIXTURES / "pbs/torque-6/qstat-f.txt"),
        "-Qf": r"printf 'Queue: batch\n    queue_type = Execution\n    max_running = 40\n"
        r"    enabled = True\n    started = True\n'",
        "-Bf": r"printf 'Server: srv\n    server_state = Active\n    pbs_version = 6.1.3\n'",
    },
    "pbsnodes": {"-a": cat(FIXTURES / "pbs/torque-6/pbsnodes.txt")},
}
_CELL = FIXTURES / "gridengine/8.1.9"
GRID_ENGINE = {
    "qstat": {
        "--version": "echo 'SGE 8.1.9' >&2; exit 1",
        "-help": "echo 'SGE 8.1.9'",
        "-xml -f -r -u *": cat(_CELL / "qstat.xml"),
    },
    "qhost": {"-xml -q -F": cat(_CELL / "qhost.xml")},
    "qconf": {"-sc": cat(_CELL / "qconf-sc.txt"), "-sq *": cat(_CELL / "qconf-sq.txt")},
    "qrstat": {
        "-xml -u *": cat(_CELL / "qrstat.xml"),
        "-xml -ar 1,2": cat(_CELL / "qrstat-ar.xml"),
    },
}
_SMALL = FIXTURES / "slurm/small-17.11"
SLURM = {
    "scontrol": {
        "--version": "echo slurm 17.11.13",
        "show config": cat(_SMALL / "scontrol-config.txt"),
        "-a -o show partition": cat(_SMALL / "scontrol-partition.txt"),
        "-a -d -o show node": cat(_SMALL / "scontrol-node.txt"),
        "-o show reservation": cat(_SMALL / "scontrol-reservation.txt"),
        "-a -d -o show job": cat(_SMALL / "scontrol-job.txt"),
    }
}
SLURM_WRAPPERS = {"qstat": {"*": "echo 'Usage: qstat [-f]' >&2; exit 2"}}
_TOOLS = ("sh", "cat", "env", "sed", "id", "sleep")


def install(folder, *kits):
    """Returns a PATH with nothing else on it, so that no real scheduler is found."""
    folder.mkdir(exist_ok=True)
    for program, answers in (item for kit in kits for item in kit.items()):
        cases = "".join(
            f"{arguments if arguments == '*' else shlex.quote(arguments)}) {code};;\n"
            for arguments, code in answers.items()
        )
        unknown = '*) echo "illegal option $*" >&2; exit 2;;'
        (folder / program).write_text(f'#!/bin/sh\ncase "$*" in\n{cases}{unknown}\nesac\n')
        (folder / program).chmod(0o755)
    for tool in _TOOLS:
        if not (folder / tool).exists():
            (folder / tool).symlink_to(shutil.which(tool, path=os.defpath))
    return str(folder)
