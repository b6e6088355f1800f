"""A cluster's time zone and working hours."""

from datetime import tzinfo
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.policy import Policy
from cluster_tui.schedulers.registry import PRESETS, Federation
from cluster_tui.services.source import Source


def cluster_zone(source: Source) -> tzinfo | None:
    """Returns the cluster's time zone. None stands for this machine's zone."""
    if source.settings.server_tz:
        return ZoneInfo(source.settings.server_tz)
    return source.ssh.zone if source.ssh else None


def working_hours(source: Source, snapshot: Snapshot, zone: tzinfo | None) -> Policy:
    """The settings come first, then the charter of a known federation, then the cluster's zone."""
    settings, holidays = source.settings, "none"
    if federation := _federation(source, snapshot):
        zone, holidays = ZoneInfo(federation.zone), federation.holidays
    return Policy(
        ZoneInfo(settings.policy_zone) if settings.policy_zone else zone,
        settings.policy_hours,
        settings.policy_days,
        holidays if settings.policy_holidays is None else settings.policy_holidays,
    )


def _federation(source: Source, snapshot: Snapshot) -> Federation | None:
    hosts = [urlsplit(source.address).hostname or "", *(node.name for node in snapshot.nodes[:1])]
    for name, preset in PRESETS.items():
        if name == source.preset or any(host.endswith(f".{preset.domain}") for host in hosts):
            return preset
    return None
