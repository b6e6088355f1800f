"""The schedulers that we know, listed without importing them."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cluster_tui.schedulers.base import Scheduler


class Entry(NamedTuple):
    adapter: str
    saved_files: tuple[str, ...]
    """Any of these marks a saved folder as this scheduler's."""

    def load(self) -> "Scheduler":
        module, _, name = self.adapter.partition(":")
        scheduler: Scheduler = getattr(import_module(f"cluster_tui.schedulers.{module}"), name)()
        return scheduler


SCHEDULERS = {
    "slurm": Entry(
        "slurm.adapter:Slurm",
        tuple(f"scontrol-{kind}.txt" for kind in ("node", "partition", "job", "reservation")),
    ),
}
