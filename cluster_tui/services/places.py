"""From flags and settings to sources. Nothing here runs a command or opens a connection."""

import getpass
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.hosts import short_name
from cluster_tui.model.text import clean
from cluster_tui.schedulers.base import Options
from cluster_tui.schedulers.registry import PRESETS, SCHEDULERS, VARIABLES
from cluster_tui.services.demo import demo_source
from cluster_tui.services.settings import Configuration, Place, Settings
from cluster_tui.services.source import Origin, Source, adapter_options
from cluster_tui.transport.local import LocalRunner
from cluster_tui.transport.ssh import SshRunner


def open_sources(
    configuration: Configuration, flagged: Place, names: Sequence[str], now: float | None
) -> list[Source]:
    """Opens the place in the flags, else the named or configured clusters, else this machine."""
    if flagged != Place():
        if names:
            raise InputError(
                "--cluster does not go with --scheduler, --ssh, --url, --replay or --demo"
            )
        place = _with_permissions(flagged, configuration)
        return _open(place, configuration, "", now, lambda key: f"--{key}")
    if not (names or configuration.clusters):
        return _open(flagged, configuration, "", now, str)

    presets = {name: {"preset": name} for name in names if name in PRESETS}
    configuration = replace(configuration, clusters=presets | configuration.clusters)
    sources = []
    known = []
    for table in configuration.clusters:
        for name, place in _members(table, configuration.place(table)).items():
            known += [table, name]
            if not names or table in names or name in names:
                try:
                    opened = _open(place, configuration, table, now, str)
                except InputError as error:
                    raise InputError(f"cluster {name}: {error}") from error
                if len(opened) > 1:  # a capture of several clusters keeps their names
                    sources += opened
                else:
                    sources.append(replace(opened[0], name=clean(name), named=True))
    for name in names:
        if name not in known:
            choices = dict.fromkeys([*known, *PRESETS])
            raise InputError(
                f"there is no cluster {name} in the settings; {suggestion(name, choices)}"
            )
    return sources


def only_source(sources: Sequence[Source]) -> Source:
    if len(sources) > 1:
        names = ", ".join(source.name for source in sources)
        raise InputError(f"a job is on one cluster; choose with --cluster from {names}")
    return sources[0]


def _members(name: str, place: Place) -> dict[str, Place]:
    """Returns each site of a federation by its name, or else just the one place."""
    if not place.preset:
        return {name: place}
    preset = PRESETS[place.preset]
    address = (place.url or preset.address).rstrip("/")
    sites = place.sites or preset.sites.split()
    return {site: replace(place, url=address + preset.site_path.format(site)) for site in sites}


def _with_permissions(flagged: Place, configuration: Configuration) -> Place:
    """Adds what a cluster's table allows, if that cluster's URL is given as a flag."""
    for table in configuration.clusters:
        for place in _members(table, configuration.place(table)).values():
            if flagged.url and place.url and flagged.url.rstrip("/") == place.url.rstrip("/"):
                return replace(
                    flagged,
                    allow_http_login=place.allow_http_login,
                    allow_public_scripts=place.allow_public_scripts,
                )
    return flagged


def _urls_for_the_login(configuration: Configuration) -> list[str]:
    """Returns the configured URLs that take the login variables, whether polled or not."""
    return [
        place.url
        for table in configuration.clusters
        for place in _members(table, configuration.place(table)).values()
        if place.url and configuration.settings(table).login == "auto"
    ]


def _open(
    place: Place,
    configuration: Configuration,
    table: str,
    now: float | None,
    spell: Callable[[str], str],
) -> list[Source]:
    """Makes the sources for one place. `spell` names a key in messages, as a flag or a setting."""
    settings = configuration.settings(table)
    if place.preset and not settings.server_tz:
        settings = replace(settings, server_tz=PRESETS[place.preset].zone)
    ways = [
        spell(key)
        for key in ("ssh", "url", "replay", "demo")
        if getattr(place, key) not in (None, False)
    ]
    if len(ways) > 1 or (place.demo and place.scheduler):
        other = ways[1] if len(ways) > 1 else spell("scheduler")
        raise InputError(f"{ways[0]} does not go with {other}")
    if place.demo:
        return [demo_source(settings, now)]
    if place.replay:
        return _saved(place.replay, place.scheduler, settings, now)
    web_schedulers = [name for name, entry in SCHEDULERS.items() if entry.on_the_web]
    if place.url is not None:
        if place.scheduler not in (None, *web_schedulers):
            raise InputError(
                f"{spell('url')} is for {' or '.join(web_schedulers)}, not {place.scheduler}"
            )
        place = replace(place, scheduler=place.scheduler or web_schedulers[0])
        return [_on_the_web(place, settings, _urls_for_the_login(configuration))]
    if place.scheduler in web_schedulers:
        raise InputError(
            f"{place.scheduler} is reached through its web interface; give {spell('url')}"
        )

    adapter = (
        SCHEDULERS[place.scheduler].load(adapter_options(settings)) if place.scheduler else None
    )
    if place.ssh is not None:
        ssh = SshRunner(place.ssh, settings.timeout, VARIABLES)
        address = place.ssh.rpartition("@")[2]
        host = short_name(address)
        return [Source(Origin.LIVE, host, adapter, ssh, "", settings, ssh=ssh, address=address)]
    host = short_name(socket.gethostname())
    return [Source(Origin.LIVE, host, adapter, LocalRunner(settings.timeout), _user(), settings)]


def _on_the_web(place: Place, settings: Settings, known_urls: Sequence[str]) -> Source:
    from cluster_tui.services.web_login import login_for
    from cluster_tui.transport.http import HttpRunner, checked_address

    address, other_addresses = checked_address(place.url or ""), []
    for url in known_urls:
        with suppress(InputError):  # it is reported when that cluster is opened
            other_addresses.append(checked_address(url))
    login = login_for(address, settings, other_addresses, in_the_clear=place.allow_http_login)
    options = replace(adapter_options(settings), public_scripts=place.allow_public_scripts)
    return Source(
        Origin.LIVE,
        address.host,
        SCHEDULERS[place.scheduler or ""].load(options),
        HttpRunner(address, login, settings.timeout, settings.ca_file),
        login.username or _user(),
        settings,
        address=str(address),
        preset=place.preset or "",
        has_token=bool(login.token),
        notice=login.withheld,
    )


def _saved(
    path: Path, scheduler: str | None, settings: Settings, now: float | None
) -> list[Source]:
    from cluster_tui.services.capture import MANIFEST, Recorded, read_manifest
    from cluster_tui.transport.saved import SavedFolder

    folder = SavedFolder(path)
    source = Source(
        Origin.SAVED, clean(path.resolve().name), None, folder, _user(), settings, fixed_time=now
    )
    options = replace(
        adapter_options(settings), zone=ZoneInfo(settings.server_tz) if settings.server_tz else None
    )
    if MANIFEST in folder.files:
        manifest = read_manifest(folder)
        if manifest.clusters:
            return [
                member
                for name in manifest.clusters
                for member in _saved(path / name, None, settings, now)
            ]
        options = Options(
            ZoneInfo(manifest.zone),
            gpu_resource=manifest.gpu_resource or options.gpu_resource,
            memory_resource=manifest.memory_resource or options.memory_resource,
        )
        adapter = (
            Recorded(manifest) if manifest.parsed else SCHEDULERS[manifest.scheduler].load(options)
        )
        moment = manifest.time if now is None else now
        return [
            replace(
                source, name=clean(manifest.name), named=True, scheduler=adapter, fixed_time=moment
            )
        ]

    names = [scheduler] if scheduler else list(SCHEDULERS)
    files_of = {
        name: folder.files.keys() & SCHEDULERS[name].saved_files.lower().split() for name in names
    }
    best = max(names, key=lambda name: len(files_of[name]))  # qstat.txt alone does not make it PBS
    if files_of[best]:
        saved_at = max(folder.files[file].stat().st_mtime for file in files_of[best])
        adapter = SCHEDULERS[best].load(replace(options, saved_at=now or saved_at))
        return [replace(source, scheduler=adapter, saved_at=saved_at)]
    examples = ", ".join(SCHEDULERS[name].saved_files.split()[0] for name in names)
    raise InputError(f"{path} holds no saved replies, such as {examples}")


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""
