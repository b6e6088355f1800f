"""The environment of a login on another host: reading it once, and giving it to a command."""

import re
import shlex
from collections.abc import Mapping

_PATIENCE = 30  # seconds for start-up files that were written with a terminal in mind
_PRINTED = 73  # an exit code that shows that the shell got as far as our command
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_FUNCTION = re.compile(r"BASH_FUNC_([\w.:+-]+)(?:%%|\(\))", re.ASCII)
# A shell sets these itself, and refuses to have some of them assigned.
_SHELLS_OWN = frozenset(
    ("_", "PWD", "OLDPWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "UID", "EUID", "PPID", "IFS", "OPTIND")
)


def printing_script(mark: str) -> str:
    """Returns a script that prints the variables of an interactive login between two marks.

    Many a .bashrc returns early unless its shell is interactive. Where such a shell does not run
    our command, as when it is csh or it execs another shell, a plain login serves instead.
    """
    inner = shlex.quote(f"echo {mark}; /usr/bin/env -0; echo {mark}; exit {_PRINTED}")
    return "\n".join(
        [
            f'set -- "${{SHELL:-sh}}" -l -i -c {inner}',
            f'command -v timeout >/dev/null && set -- timeout -s KILL {_PATIENCE} "$@"',
            '"$@"',
            f'[ $? = {_PRINTED} ] || echo {inner} | "${{SHELL:-sh}}" -l',
        ]
    )


def printed_variables(output: bytes, mark: str) -> dict[str, str]:
    pieces = output.decode(errors="surrogateescape").split(f"{mark}\n")
    entries = pieces[-2].split("\0")[:-1] if len(pieces) > 2 else []
    variables = (entry.partition("=") for entry in entries)
    return {name: value for name, _, value in variables if name not in _SHELLS_OWN}


def exports(variables: Mapping[str, str]) -> list[str]:
    """Returns the lines with which sh exports the variables."""
    names = filter(_NAME.fullmatch, variables)
    return [f"export {name}={shlex.quote(variables[name])}" for name in names]


def function_exports(variables: Mapping[str, str]) -> list[str]:
    """Returns the lines that make the command in "$@" inherit bash's functions, such as `module`.

    Only bash can export them. They do not travel as arguments, which all users of the host can see.
    """
    definitions = [
        f"function {match[1]} {body}\nexport -f {match[1]}\n"
        for name, body in variables.items()
        if (match := _FUNCTION.fullmatch(name))
    ]
    if not definitions:
        return []
    define = shlex.quote('eval "$_FUNCTIONS"; builtin unset _FUNCTIONS; builtin exec "$@"')
    return [
        f"export _FUNCTIONS={shlex.quote(''.join(definitions))}",
        f'set -- bash --norc -c {define} bash "$@"',
    ]
