"""Who may use a partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cluster_tui.model.node import Partition, Rule

_CHOSEN = ("account", "qos")  # a job runs under one of these, but with all of its user's groups


@dataclass(frozen=True)
class Identity:
    user: str = ""
    memberships: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    """By the kind of rule, the default first. A kind that is absent is unknown."""
    incomplete: frozenset[str] = frozenset()
    """Kinds in which the user may also belong to others."""
    is_operator: bool = False

    def under(self, account: str = "", qos: str = "") -> "Identity":
        """The user as a job sees them that names this account or QOS."""
        named = {
            kind: [name.lower()] for kind, name in (("account", account), ("qos", qos)) if name
        }
        return replace(self, memberships={**self.memberships, **named}) if named else self

    def admitted_to(self, partition: Partition) -> bool | None:
        """None where it cannot be told."""
        if not partition.rules:
            return None if partition.restricted else True
        verdicts = [self._passes(kind, partition) for kind in {r.kind for r in partition.rules}]
        return False if False in verdicts else None if None in verdicts else True

    def choice(self, kind: str, partition: Partition) -> str:
        """The account or QOS that a job must name there; empty if the default will do."""
        names = self.memberships.get(kind, ())
        rules = [rule for rule in partition.rules if rule.kind == kind]
        usable = [name for name in names if _allowed([name], rules)]
        return usable[0] if usable and usable[0] != names[0] else ""

    def _passes(self, kind: str, partition: Partition) -> bool | None:
        rules = [rule for rule in partition.rules if rule.kind == kind]
        if (names := self.memberships.get(kind)) is None:
            return True if kind == "qos" or all(rule.deny for rule in rules) else None
        ways = [[name] for name in names] if kind in _CHOSEN else [list(names)]
        if any(_allowed(way, rules) for way in ways):
            return True
        return None if kind in self.incomplete else False


def _allowed(names: Sequence[str], rules: Sequence[Rule]) -> bool:
    return all(set(rule.names).isdisjoint(names) == rule.deny for rule in rules)
