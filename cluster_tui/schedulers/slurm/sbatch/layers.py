"""The layers of a job's settings. Flags override variables, and those override directives."""

from collections.abc import Mapping, Sequence

from cluster_tui.schedulers.slurm.sbatch import script as scripts
from cluster_tui.schedulers.slurm.sbatch.options import Setting
from cluster_tui.schedulers.slurm.sbatch.overriding import EXCLUSIVE_GROUPS, gpus_of
from cluster_tui.schedulers.slurm.sbatch.reading import GPU_COUNTS


def below_flags(
    script: str, variables: Mapping[str, str], flags: Sequence[Setting]
) -> list[list[Setting]]:
    """Returns the directives of each component, followed by the variables that sbatch will get."""
    unset = overridden_variables(flags)
    exported = [each for each in scripts.variable_settings(variables) if each.variable not in unset]
    translates = not any(setting.name == "ignore-pbs" for setting in (*exported, *flags))
    components = scripts.script_settings(script, translates=translates)
    return [[*directives, *exported] for directives in components]


def overridden_variables(flags: Sequence[Setting]) -> list[str]:
    """Returns the variables that sbatch must not get.

    They would conflict with the flags, or override the directives that we write for them.
    """
    names = {flag.name for flag in flags}
    conflicting: list[Sequence[str]] = [
        group for group in EXCLUSIVE_GROUPS if names.intersection(group)
    ]
    if any(map(gpus_of, flags)):
        conflicting.append(tuple(name for name in GPU_COUNTS if name != "gres"))
    names.update(*conflicting)
    return [variable for name, variable in scripts.VARIABLES.items() if name in names]


def without(
    script: str,
    conflicting: Sequence[Setting],
    earlier: Sequence[Setting],
    flags: Sequence[Setting],
) -> tuple[str, list[tuple[str, ...]]]:
    """Takes directives out, which no flag can do. Returns the script, and options to go with it.

    One #PBS option can stand for several of sbatch's. So all of those lines are turned off, and
    what still holds of them goes on the command line.
    """
    own = [setting for setting in conflicting if setting.line and not setting.is_translated]
    options: list[tuple[str, ...]] = []
    if any(setting.is_translated for setting in conflicting):
        last = {setting.name: setting for setting in (*earlier, *flags)}
        holding = (each for each in last.values() if each.is_translated and each not in conflicting)
        options = [("--ignore-pbs",), *(setting.option for setting in holding if setting.name)]
    return scripts.without(script, own), options
