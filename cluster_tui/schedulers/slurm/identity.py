"""The user's accounts and QOS, and whether they are an operator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.about import About
from cluster_tui.model.access import Identity
from cluster_tui.model.command import Reply
from cluster_tui.model.limits import Association
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean
from cluster_tui.schedulers.slurm import values

_FIRST_WITH_LINEAGE = (23, 11)


class _Row(NamedTuple):
    user: str
    adminlevel: str
    defaultaccount: str
    cluster: str
    account: str
    qos: str
    defaultqos: str
    partition: str
    lineage: str = ""
    """This is the path from the root account, as in /science/astro/0-maya/."""


def association_fields(about: About) -> tuple[str, ...]:
    has_lineage = values.release(about.version) >= _FIRST_WITH_LINEAGE
    return _Row._fields if has_lineage else _Row._fields[:-1]


def parse_associations(reply: Reply, about: About) -> Parsed[Association]:
    lines = (clean(line.strip()).split("|") for line in reply)
    rows = [_Row(*words) for words in lines if len(words) == len(association_fields(about))]
    here = [row for row in rows if about.name in ("", row.cluster)]
    here.sort(key=lambda row: row.account != row.defaultaccount)
    return Parsed(tuple(map(_association, here)))


def _association(row: _Row) -> Association:
    levels = values.words(row.qos)
    default = row.defaultqos or (levels[0] if len(levels) == 1 else "normal")
    return Association(
        row.user,
        row.account,
        tuple(sorted(levels, key=lambda name: (name != default, name))),
        ("root", *row.lineage.split("/")[1:-2]) if row.lineage else (),
        is_operator=row.adminlevel in ("Operator", "Administrator"),
        partition=row.partition,
    )


def identity_of(user: Identity, associations: Sequence[Association], about: About) -> Identity:
    user = replace(user, is_operator="root" in user.memberships.get("user", ()))
    if about.admits_subaccounts and not all(each.accounts_above for each in associations):
        user = replace(user, incomplete=frozenset(["account"]))
    return user.with_associations(associations)
