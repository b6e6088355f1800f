"""Settings: flags over CLUSTER_TUI_* variables over the user's file over the site's file."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints
from zoneinfo import available_timezones

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.units import DAY
from cluster_tui.planning import policy
from cluster_tui.schedulers.registry import PRESETS, SCHEDULERS
from cluster_tui.services.config_files import Values, config_folders, read_table, with_plain_keys
from cluster_tui.services.preferences import TABLES, Preferences, checked_preference

_CHOICES = {"scheduler": [*SCHEDULERS], "preset": [*PRESETS], "login": ["auto", "netrc", "none"]}
_POLICY_PARSERS: dict[str, Callable[[str], object]] = {
    "policy_hours": policy.parse_hours,
    "policy_days": policy.parse_days,
    "policy_holidays": policy.calendar,
}


@dataclass(frozen=True)
class Settings:
    """docs/settings.md explains each."""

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


@dataclass(frozen=True)
class Place:
    """Where a cluster is. With nothing set, it is the scheduler on this machine."""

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
    site: Values = field(default_factory=dict)
    files: Values = field(default_factory=dict)
    overrides: Values = field(default_factory=dict)
    clusters: dict[str, Values] = field(default_factory=dict)
    site_clusters: dict[str, Values] = field(default_factory=dict)
    paths: tuple[Path, ...] = ()
    """Of the site's file and the user's, even if they are absent."""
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
        settings = replace(settings, read_only=settings.read_only or locked)
        return replace(settings, min_interval=floor, interval=max(settings.interval, floor))

    def place(self, cluster: str) -> Place:
        return Place(**_only(Place, self.clusters[cluster]))


def load_configuration(file: Path | None, flags: Mapping[str, object]) -> Configuration:
    own_file, site_file = (folder / "config.toml" for folder in config_folders())
    own_file = file or own_file
    site, site_clusters = _read(site_file, required=False)
    own, own_clusters = _read(own_file, required=bool(file))
    files = site | own | {name: site.get(name, {}) | own.get(name, {}) for name in TABLES}
    origins = {
        name: str(path)
        for path, values in ((site_file, site), (own_file, own))
        for key in values
        for name in ([f"{key}.{entry}" for entry in values[key]] if key in TABLES else [key])
    }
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


def _over(site: Values, own: Values) -> Values:
    """Of one cluster. The site's place stays, unless the user names another."""
    moved = own.keys() & {"ssh", "url", "replay", "demo", "preset"}
    return (_only(Settings, site) if moved else site) | own


def _only(kind: _Kind, values: Values) -> Values:
    return {each.name: values[each.name] for each in fields(kind) if each.name in values}


def _read(path: Path, *, required: bool) -> tuple[Values, dict[str, Values]]:
    """A file's own settings, and its clusters."""
    table = read_table(path, required=required)
    tables = table.pop("clusters", {})
    if not isinstance(tables, dict) or not all(isinstance(each, dict) for each in tables.values()):
        raise InputError(f"{path}: each cluster needs a table of its own, [clusters.NAME]")
    clusters = {
        name: _table(
            with_plain_keys(keys, where := f"{path}: clusters.{name}."),
            (Place, Settings),
            where,
            path,
        )
        for name, keys in tables.items()
    }
    return _table(table, (Settings, Preferences), f"{path}: ", path), clusters


def _owners(kinds: tuple[_Kind, ...]) -> dict[str, _Kind]:
    return {each.name: kind for kind in kinds for each in fields(kind)}


def _table(table: Values, kinds: tuple[_Kind, ...], where: str, file: Path) -> Values:
    owners = _owners(kinds)
    for name in (name for name in table if name not in owners):
        if name in _owners((Preferences,)):
            raise InputError(f"{where}{name} holds for all clusters; move it above the first table")
        if name in _owners((Place,)) and name.startswith("allow_"):
            raise InputError(f"{where}{name} is for one cluster; move it to its [clusters.NAME]")
        if name in ("username", "password", "token"):
            raise InputError(
                f"{where}{name}: a login goes in CLUSTER_TUI_{name.upper()} or ~/.netrc"
            )
        choices = [*owners] if Place in kinds else [*owners, "clusters"]
        raise InputError(f"{where}{name} is not a setting; {suggestion(name, choices)}")
    return {
        name: _checked(owners[name], name, value, where + name, file.parent)
        for name, value in table.items()
    }


def _checked(kind: _Kind, name: str, value: object, where: str, base: Path) -> Any:
    if kind is Preferences:
        entries = with_plain_keys(value, f"{where}.") if isinstance(value, dict) else value
        for entry in entries if isinstance(entries, dict) else ():
            if entry in _owners((Settings, Preferences)):
                raise InputError(
                    f"{where}.{entry}: this is a setting; move it above the first table"
                )
        return checked_preference(name, entries, where)
    # Imported here: pydantic takes longer to load than a small cluster takes to answer.
    from pydantic import Field, TypeAdapter, ValidationError

    expected = get_type_hints(kind)[name]
    if choices := _CHOICES.get(name):
        if (word := str(value).strip().lower()) not in choices:
            raise InputError(f"{where}: {word} is not a {name}; {suggestion(word, choices)}")
        return word
    try:
        if expected is float:  # as text, or true would pass for 1
            return TypeAdapter(Annotated[float, Field(ge=1, le=DAY)]).validate_python(str(value))
        if name == "gap":
            return TypeAdapter(Annotated[int, Field(ge=0, le=DAY)]).validate_python(str(value))
        found = TypeAdapter(expected).validate_python(value)
    except ValidationError as error:
        cause = error.errors()[0]["msg"].replace("Input should", "it should")
        if expected is float or name == "gap":
            cause = f"{str(value)!r} is not a number of seconds from {int(name != 'gap')} to {DAY}"
        raise InputError(f"{where}: {cause}") from None
    try:
        _POLICY_PARSERS.get(name, str)(found)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    if name in ("server_tz", "policy_zone") and found not in (zones := available_timezones()):
        close = get_close_matches(found.title(), zones, n=1) or ["Europe/Paris"]
        raise InputError(f"{where}: {found} is not a time zone; write it like {close[0]}")
    return base / os.path.expanduser(found) if isinstance(found, Path) else found  # noqa: PTH111 (Path.expanduser raises)
