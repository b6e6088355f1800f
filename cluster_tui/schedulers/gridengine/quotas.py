"""Resource quota sets, as `qconf -srqs` prints them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from cluster_tui.model import limits
from cluster_tui.model.limits import Limit, Scope
from cluster_tui.model.text import clean
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.values import Consumables

_FILTER = re.compile(r"(name|users|projects|queues|pes|hosts) +(\{[^}]*\}|\S+(?:, *\S+)*)")
_FIELDS = {"users": "user", "projects": "account", "queues": "partition"}
_ANY = ("*", "@allhosts")


def access_lists(text: str) -> set[str]:
    """Returns the access lists that the rules name as users."""
    named = (names for key, names in _FILTER.findall(_joined(text)) if key == "users")
    return {name for names in named for name in re.findall(r"@([\w.-]+)", names)}


def parse_quotas(text: str, names: Consumables, lists: Mapping[str, Sequence[str]]) -> list[Limit]:
    """`lists` has the users of each access list."""
    found: list[Limit] = []
    for body in re.findall(r"^\{$(.*?)^\}$", _joined(text), re.MULTILINE | re.DOTALL):
        name = re.search(r"^ *name +(\S+)", body, re.MULTILINE)
        if not (name and re.search(r"^ *enabled +(true|1)", body, re.MULTILINE | re.IGNORECASE)):
            continue
        for number, rule in enumerate(re.findall(r"^ *limit +(.*)", body, re.MULTILINE), 1):
            chosen, _, amounts = f" {rule}".rpartition(" to ")
            filters = dict(_FILTER.findall(chosen))
            label = clean(f"{name[1]}/{filters.pop('name', number)}")
            limit = _chosen(Limit(Scope.QUOTA, label, "", 0), filters, lists)
            found += _amounts(limit, amounts, names)
    return found


def _joined(text: str) -> str:
    return re.sub(r"\\\n *", "", text)


def _chosen(limit: Limit, filters: Mapping[str, str], lists: Mapping[str, Sequence[str]]) -> Limit:
    """Adds whom the rule is for. A rule for some hosts or environments cannot be counted."""
    each, excepted, is_counted = [], [], True
    included: dict[str, list[str]] = {field: [] for field in _FIELDS.values()}
    for key, text in filters.items():
        if key not in _FIELDS:
            is_counted = is_counted and key == "hosts" and text in _ANY
            continue
        field = _FIELDS[key]
        each += [field] if text.startswith("{") else []
        for item in re.split(", *", text.strip("{}")):
            bare = clean(item.removeprefix("!"))
            members = lists.get(bare[1:], [bare]) if bare.startswith("@") else [bare]
            if bare == "*" and item == bare:
                excepted += [(field, "")] if field == "account" else []  # it must have a project
            elif any(re.search("[*?@]", member) for member in members):
                is_counted = False
            elif item == bare:
                included[field] += members or [bare]
            else:
                excepted += ((field, member) for member in members)
    users, accounts, partitions = map(tuple, included.values())
    limit = limit._replace(users=users, accounts=accounts, partitions=partitions)
    return limit._replace(each=" ".join(each), except_for=tuple(excepted), is_countable=is_counted)


def _amounts(limit: Limit, text: str, names: Consumables) -> Iterator[Limit]:
    amounts = dict(item.strip().partition("=")[::2] for item in text.split(","))
    resources = {"slots": limits.CORES, names.gpu(amounts): limits.GPUS}
    resources[names.memory(amounts)] = limits.MEMORY
    for name, amount in amounts.items():
        with suppress(ValueError):  # such as $num_proc, or a resource that is a word
            if (size := values.size(amount)) is not None:
                yield limit._replace(resource=resources.get(name, clean(name)), amount=size)
