"""Checks of this machine: the program, the terminal, the settings and the user's files."""

import locale
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cluster_tui
from cluster_tui.model.errors import InputError
from cluster_tui.services.doctor.findings import CheckGroup
from cluster_tui.services.jobs.folders import state_folder
from cluster_tui.services.jobs.presets import load_preset, preset_files
from cluster_tui.services.jobs.templates import check_syntax, template_folders
from cluster_tui.services.preferences import TABLES
from cluster_tui.services.settings import Configuration

_LEAST_SIZE = (80, 24)


def program() -> CheckGroup:
    group = CheckGroup("This machine")
    folder = Path(cluster_tui.__file__).parent
    group.add("Program", f"cluster-tui {cluster_tui.__version__} in {folder}")
    group.add("Python", platform.python_version())
    kind, size = os.environ.get("TERM", ""), shutil.get_terminal_size(_LEAST_SIZE)
    if kind in ("", "dumb"):
        fix = "For the dashboard, log in with ssh -t, or export TERM=xterm-256color."
        group.note("Terminal", f"TERM is {kind or 'not set'}", fix)
    elif size.columns < _LEAST_SIZE[0] or size.lines < _LEAST_SIZE[1]:
        fix = "Below 80x24, views leave things out: enlarge the window."
        group.note("Terminal", f"{kind}, {size.columns}x{size.lines}", fix)
    else:
        group.add("Terminal", f"{kind}, {size.columns}x{size.lines}")
    if (encoding := locale.getencoding()).upper() != "UTF-8":
        fix = "If lines and bars look garbled, export LC_ALL=C.UTF-8."
        group.note("Locale", f"{encoding}, not UTF-8", fix)
    return group


def add_settings(group: CheckGroup, configuration: Configuration) -> None:
    for owner, path in zip(("Site's file", "Your file"), configuration.paths, strict=True):
        group.add(owner, f"{path}{'' if path.exists() else ' (absent, which is fine)'}")
    in_force = vars(configuration.settings()) | vars(configuration.preferences())
    requested = configuration.files | configuration.overrides
    for name, origin in configuration.origins.items():
        table, _, entry = name.partition(".")
        value = in_force[table][entry] if table in TABLES else in_force[name]
        if entry or value == requested[name]:
            group.add("Set", f"{name} = {_spelt(value)}, by {origin}")
        else:
            cause = "min_interval" if name == "interval" else "the site's file"
            words = (
                f"{name} = {_spelt(value)}: {cause} overrules {_spelt(requested[name])} of {origin}"
            )
            group.note("Set", words)
    for cluster, keys in configuration.clusters.items():
        if "@" in keys.get("url", ""):  # a login there is refused, but only afterwards
            keys = keys | {"url": f"…@{keys['url'].rpartition('@')[2]}"}
        pairs = ", ".join(f"{key} = {_spelt(value)}" for key, value in keys.items())
        group.add("Cluster", f"{cluster}: {pairs or 'the scheduler here'}")


def _spelt(value: object) -> str:
    if isinstance(value, tuple):
        return " ".join(value) or "none"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:g}" if isinstance(value, float) else str(value)


def own_files() -> CheckGroup:
    group = CheckGroup("Files")
    group.add("Presets", ", ".join(preset_files()))
    for name in preset_files():
        try:
            load_preset(name)
        except InputError as error:
            group.fault("Preset", str(error), "Correct or remove that file.", error.exit_code)
    for path in _templates():
        try:
            check_syntax(path)
            group.add("Template", str(path))
        except InputError as error:
            fix = "Correct or remove that file; submit --dry-run shows what it makes."
            group.fault("Template", str(error), fix, error.exit_code)
    folder = state_folder()
    try:
        nearest = next(ancestor for ancestor in (folder, *folder.parents) if ancestor.exists())
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"\n")  # a quota may allow an empty file
        group.add("Records", str(folder))
    except OSError as error:
        words = (
            f"cannot write {folder}: {error.strerror}; records go to a spare folder, if anywhere"
        )
        group.fault("Records", words, "Make room there, or set XDG_STATE_HOME to another folder.")
    return group


def _templates() -> Iterator[Path]:
    for folder in template_folders():
        yield from sorted(folder.glob("*.j2"))
