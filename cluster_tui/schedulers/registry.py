"""The schedulers that we know, in the order of detection, listed without importing them."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from cluster_tui.schedulers.base import Options, Scheduler


class Registration(NamedTuple):
    adapter: str
    """The adapter's class is named as MODULE:NAME."""
    saved_files: str
    """Any of these file names marks a saved folder as this scheduler's."""
    variables: tuple[str, ...] = ()
    """The scheduler's clients need the environment variables that have these prefixes."""
    on_the_web: bool = False

    def load(self, options: "Options") -> "Scheduler":
        adapter = resolve_name(self.adapter)
        scheduler: Scheduler = adapter(options)
        return scheduler


class Federation(NamedTuple):
    """A federation has one server for each site, behind one address."""

    address: str
    site_path: str
    sites: str
    zone: str
    holidays: str
    domain: str
    """This domain identifies the federation's servers and nodes, even if no preset is named."""


SCHEDULERS = {
    # Slurm comes first, since it brings a qstat and a pbsnodes of its own.
    "slurm": Registration(
        "cluster_tui.schedulers.slurm.adapter:Slurm",
        "scontrol-node.txt scontrol-partition.txt scontrol-job.txt scontrol-reservation.txt",
        ("SLURM_",),
    ),
    "pbs": Registration(
        "cluster_tui.schedulers.pbs.adapter:Pbs",
        "pbsnodes.txt pbsnodes.xml pbsnodes.json pbsnodes_a.txt qstat-f.txt qstat-f.json "
        "qstat-x.xml qstat.txt qstat-q.txt qstat_q.txt qstat-Qf.txt qstat-Qf.json pbs_rstat-f.txt",
        ("PBS_", "TORQUE_"),
    ),
    "gridengine": Registration(
        "cluster_tui.schedulers.gridengine.adapter:GridEngine",
        "qhost.xml qstat.xml qrstat.xml qstat-j.xml",
        ("SGE_",),
    ),
    "oar": Registration(
        "cluster_tui.schedulers.oar.adapter:Oar", "resources.json jobs.json", on_the_web=True
    ),
}
VARIABLES = tuple(prefix for entry in SCHEDULERS.values() for prefix in entry.variables)
PRESETS = {
    "grid5000": Federation(
        "https://api.grid5000.fr/stable",
        "/sites/{}/internal/oarapi",
        "grenoble lille louvain luxembourg lyon nancy nantes rennes sophia strasbourg toulouse",
        "Europe/Paris",
        "FR",
        "grid5000.fr",
    ),
}
