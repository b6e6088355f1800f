"""Settings: flags over CLUSTER_TUI_* variables over the user's file over the site's file."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, get_type_hints

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.planning import policy
from cluster_tui.services.config_files import Values, config_folders, read_table, with_plain_keys
from cluster_tui.services.preferences import TABLES, Preferences, checked_preference


@dataclass(frozen=True)
class Settings:
    """The settings of one cluster. docs/settings.md explains each."""

    interval: float = 30
    min_interval: float = 5
    timeout: float = 60
    gpu_resource: str = ""
    memory_resource: str = ""
    ca_file: Path | None = None
    login: Literal["auto", "netrc", "none"] = "auto"
    login_host: str = ""
    server_tz: str = ""
    read_only: bool = False
    gap: int | None = None
    policy_zone: str = ""
    policy_hours: str = policy.Policy.hours
    policy_days: str = policy.Policy.days
    policy_holidays: str | None = None
    idle_after: float = 300
    share: bool = True
    forecast: bool = True


@dataclass(frozen=True)
class Place:
    """Says where a cluster is. With nothing set, it is the scheduler on this machine."""

    scheduler: str | None = None
    ssh: str | None = None
    url: str | None = None
    replay: Path | None = None
    demo: bool = False
    preset: str | None = None
    sites: tuple[str, ...] = ()
    allow_http_login: bool = False
    allow_public_scripts: bool = False


_Kind = type[Settings | Place | Preferences]


@dataclass(frozen=True)
class Configuration:
    """The values that were set at each level, checked but not yet combined."""

    site: Values = field(default_factory=dict)
    files: Values = field(default_factory=dict)
    """The site's values with the user's over them."""
    overrides: Values = field(default_factory=dict)
    """The values of variables and flags."""
    clusters: dict[str, Values] = field(default_factory=dict)
    site_clusters: dict[str, Values] = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    """The site's file and the user's, even if they are absent."""
    origins: dict[str, str] = field(default_factory=dict)
    """The file, variable or flag that gave each value; a table's entries are `table.entry`."""

    def preferences(self) -> Preferences:
        return Preferences(**_only(Preferences, self.files | self.overrides))

    def settings(self, cluster: str = "") -> Settings:
        chosen = _only(Settings, self.files | self.clusters.get(cluster, {}) | self.overrides)
        settings = Settings(**chosen)
        # The default minimum guards `r`; it does not overrule an interval that somebody chose.
        floor = chosen.get("min_interval", min(settings.min_interval, settings.interval))
        sites = self.site, self.site_clusters.get(cluster, {})
        floor = max(floor, *(site.get("min_interval", 0) for site in sites))
        locked = any(site.get("read_only") for site in sites)
        forecast = settings.forecast and all(site.get("forecast", True) for site in sites)
        settings = replace(settings, read_only=settings.read_only or locked, forecast=forecast)
        return replace(settings, min_interval=floor, interval=max(settings.interval, floor))

    def place(self, cluster: str) -> Place:
        return Place(**_only(Place, self.clusters[cluster]))


def load_configuration(file: Path | None, flags: Mapping[str, object]) -> Configuration:
    own_file, site_file = (folder / "config.toml" for folder in config_folders())
    own_file = file or own_file
    site, site_clusters = _read(site_file, required=False)
    own, own_clusters = _read(own_file, required=bool(file))
    files = site | own | {name: site.get(name, {}) | own.get(name, {}) for name in TABLES}
    origins = _origins(site, site_file) | _origins(own, own_file)
    overrides: Values = {}
    for name, kind in _owners((Settings, Preferences)).items():
        variable, flag = f"CLUSTER_TUI_{name.upper()}", f"--{name.replace('_', '-')}"
        for where, value in ((variable, os.environ.get(variable) or None), (flag, flags.get(name))):
            if value is not None and name not in TABLES:
                overrides[name], origins[name] = _checked(kind, name, value, where, Path()), where
    clusters = site_clusters | {
        name: _over(site_clusters.get(name, {}), keys) for name, keys in own_clusters.items()
    }
    paths = site_file, own_file
    return Configuration(site, files, overrides, clusters, site_clusters, paths, origins)


def _origins(values: Values, file: Path) -> dict[str, str]:
    names = []
    for key, value in values.items():
        names += [f"{key}.{entry}" for entry in value] if key in TABLES else [key]
    return dict.fromkeys(names, str(file))


def _over(site: Values, own: Values) -> Values:
    """Combines two tables of one cluster. The site's place stays unless the user names another."""
    moved = own.keys() & {"ssh", "url", "replay", "demo", "preset"}
    return (_only(Settings, site) if moved else site) | own


def _only(kind: _Kind, values: Values) -> Values:
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}


def _read(path: Path, *, required: bool) -> tuple[Values, dict[str, Values]]:
    """Returns a file's own settings, and the table of each of its clusters."""
    table = read_table(path, required=required)
    tables = table.pop("clusters", {})
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise InputError(f"{path}: each cluster needs a table of its own, [clusters.NAME]")
    clusters = {}
    for name, keys in tables.items():
        where = f"{path}: clusters.{name}."
        clusters[name] = _table(with_plain_keys(keys, where), (Place, Settings), where, path)
    return _table(table, (Settings, Preferences), f"{path}: ", path), clusters


def _owners(kinds: tuple[_Kind, ...]) -> dict[str, _Kind]:
    return {each.name: kind for kind in kinds for each in fields(kind)}


def _table(table: Values, kinds: tuple[_Kind, ...], where: str, file: Path) -> Values:
    owners = _owners(kinds)
    unknown = [name for name in table if name not in owners]
    if unknown:
        choices = [*owners] if Place in kinds else [*owners, "clusters"]
        raise InputError(where + _why_not_a_setting(unknown[0], choices))
    return {
        name: _checked(owners[name], name, value, where + name, file.parent)
        for name, value in table.items()
    }


def _why_not_a_setting(name: str, choices: list[str]) -> str:
    if name in _owners((Preferences,)):
        return f"{name} holds for all clusters; move it above the first table"
    if name in _owners((Place,)) and name.startswith("allow_"):
        return f"{name} is for one cluster; move it to its [clusters.NAME]"
    if name in ("username", "password", "token"):
        return f"{name}: a login goes in CLUSTER_TUI_{name.upper()} or ~/.netrc"
    return f"{name} is not a setting; {suggestion(name, choices)}"


def _checked(kind: _Kind, name: str, value: object, where: str, folder: Path) -> Any:
    if kind is Preferences:
        if isinstance(value, dict):
            value = with_plain_keys(value, f"{where}.")
            misplaced = [key for key in value if key in _owners((Settings, Preferences))]
            if misplaced:
                advice = "this is a setting; move it above the first table"
                raise InputError(f"{where}.{misplaced[0]}: {advice}")
        return checked_preference(name, value, where)
    # pydantic takes longer to load than a small cluster takes to answer.
    from cluster_tui.services.setting_values import checked_value

    try:
        return checked_value(name, get_type_hints(kind)[name], value, folder)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
