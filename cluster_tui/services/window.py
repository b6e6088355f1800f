"""What a dashboard adds to a live source: a journal of its commands, and replies to share."""

import os
import socket
from dataclasses import replace

from cluster_tui import __version__
from cluster_tui.schedulers.registry import VARIABLES
from cluster_tui.services.source import Origin, Source
from cluster_tui.transport.journal import Journal
from cluster_tui.transport.shared import SharedReplies


def for_a_window(source: Source) -> Source:
    if source.origin is not Origin.LIVE:
        return source
    journal = Journal(source.run)
    shared = SharedReplies(_identity(source)) if source.settings.share else None
    return replace(source, run=journal, journal=journal, shared=shared)


def _identity(source: Source) -> object:
    deciding = ("PATH", "CLUSTER_TUI_TOKEN", "CLUSTER_TUI_LOGIN_HOST", *VARIABLES)
    variables = sorted(item for item in os.environ.items() if item[0].startswith(deciding))
    place = source.name, source.ssh.host if source.ssh else source.address
    return __version__, socket.gethostname(), place, source.user, source.settings.login, variables
