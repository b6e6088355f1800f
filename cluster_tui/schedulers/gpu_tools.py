"""The load and memory of a node's GPUs, from nvidia-smi or rocm-smi."""

import csv
from collections.abc import Collection, Sequence

from cluster_tui.model.text import clean
from cluster_tui.model.units import MIB
from cluster_tui.model.use import GpuUse

_NO_TOOL = "neither nvidia-smi nor rocm-smi is on the PATH"
READ_GPUS = f"""\
if command -v nvidia-smi >/dev/null; then
    nvidia-smi --query-gpu=index,utilization.gpu,memory.used,memory.total \\
        --format=csv,noheader,nounits
elif command -v rocm-smi >/dev/null; then
    rocm-smi --showuse --showmeminfo vram --csv
else
    echo {_NO_TOOL}
fi"""
_ROCM_COLUMNS = ("GPU use (%)", "VRAM Total Used Memory (B)", "VRAM Total Memory (B)")


def parse_gpus(node: str, lines: Sequence[str], own: Collection[int]) -> tuple[list[GpuUse], str]:
    """Reads the job's `own` GPUs from the output of READ_GPUS, and says why a figure is missing."""
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines) if row]
    gpus, header = [], next((row for row in rows if row[0] == "device"), [])
    for row in rows:
        if header and row[0].removeprefix("card").isdecimal():
            named = dict(zip(header, row, strict=False))
            cells = [named.get(column, "") for column in _ROCM_COLUMNS]
            gpus.append(_gpu(node, row[0].removeprefix("card"), cells, unit=1))
        elif len(row) == 4 and row[0].isdecimal():
            gpus.append(_gpu(node, row[0], row[1:], unit=MIB))
    if not gpus:
        return [], next((clean(line)[:200] for line in lines if line), "the tool lists no GPU")
    if len(gpus) > len(own):  # without a cgroup for devices, those of other jobs are listed too
        gpus = [gpu for gpu in gpus if gpu.number in own]
    is_incomplete = any(gpu.load is None or gpu.memory is None for gpu in gpus)
    return gpus, "the driver does not report it, as under MIG" if is_incomplete else ""


def _gpu(node: str, index: str, cells: Sequence[str], unit: int) -> GpuUse:
    """A figure that is not known reads [N/A] or [Insufficient Permissions]."""
    load, used, total = (int(cell) if cell.isdecimal() else None for cell in cells)
    return GpuUse(
        node,
        int(index),
        None if load is None else load / 100,
        None if used is None else used * unit,
        None if total is None else total * unit,
    )
