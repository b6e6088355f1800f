"""`cluster-tui release`."""

from argparse import Namespace

from cluster_tui.cli import cancel
from cluster_tui.model.report import Verb


def run(arguments: Namespace) -> None:
    cancel.run(arguments, Verb.RELEASE)
