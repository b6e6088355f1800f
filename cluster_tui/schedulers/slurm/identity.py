"""The user's accounts and QOS, and whether they are an operator."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.about import About
from cluster_tui.model.access import Identity
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import SchedulerError
from cluster_tui.schedulers.slurm import values

_FIRST_WITH_SUBACCOUNTS = (23, 2)  # AllowAccounts then admits the accounts below those named
_FIELDS = "format=adminlevel,defaultaccount,cluster,account,qos,defaultqos"


class _Association(NamedTuple):
    admin_level: str
    default_account: str
    cluster: str
    account: str
    qos: str
    default_qos: str


async def ask_identity(run: Runner, about: About, user: Identity) -> Identity:
    argv = ("sacctmgr", "-nP", "show", "user", f"names={user.user}", "withassoc", _FIELDS)
    rows = []
    with suppress(SchedulerError):  # a site may keep no accounts
        lines = (line.strip().split("|") for line in await run(Command(argv, unset=("SACCTMGR_",))))
        rows = [_Association(*words) for words in lines if len(words) == len(_Association._fields)]
    is_root = "root" in user.memberships.get("user", ())
    is_named = any(row.admin_level in ("Operator", "Administrator") for row in rows)
    user = replace(user, is_operator=is_root or is_named)
    if not (here := [row for row in rows if about.name in ("", row.cluster)]):
        return user
    here.sort(key=lambda row: row.account != row.default_account)
    memberships = {**user.memberships, "account": list(dict.fromkeys(row.account for row in here))}
    if levels := {name for row in here for name in values.words(row.qos)}:
        default = _default_qos(here[0])
        memberships["qos"] = sorted(levels, key=lambda name: (name != default, name))
    has_subaccounts = values.release(about.version) >= _FIRST_WITH_SUBACCOUNTS
    incomplete = frozenset(["account"] if has_subaccounts else [])
    return replace(user, memberships=memberships, incomplete=incomplete)


def _default_qos(association: _Association) -> str:
    """Returns the QOS that the controller gives a job which names none."""
    levels = values.words(association.qos)
    return association.default_qos or (levels[0] if len(levels) == 1 else "normal")
