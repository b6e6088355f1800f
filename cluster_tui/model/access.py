"""Who may use a partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cluster_tui.model.node import Partition, Rule

# A job runs under one account and one QOS, but with all of its user's groups.
_ONE_PER_JOB = ("account", "qos")


@dataclass(frozen=True)
class Identity:
    """A user, with the groups, accounts and QOS that a partition's rules can name."""

    user: str = ""
    memberships: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    """Maps each kind of rule to the user's names, the default first. An absent kind is unknown."""
    incomplete: frozenset[str] = frozenset()
    """In these kinds, the user may have more memberships than are listed."""
    is_operator: bool = False

    def under(self, account: str = "", qos: str = "") -> "Identity":
        """Returns the identity that counts for a job which names this account or QOS."""
        named = {
            kind: [name.lower()] for kind, name in (("account", account), ("qos", qos)) if name
        }
        return replace(self, memberships={**self.memberships, **named}) if named else self

    def admitted_to(self, partition: Partition) -> bool | None:
        """Says whether the user may use the partition, or None if that is not known."""
        if not partition.rules:
            return None if partition.restricted else True
        kinds = {rule.kind for rule in partition.rules}
        verdicts = [self._passes(kind, partition) for kind in kinds]
        if False in verdicts:
            return False
        return None if None in verdicts else True

    def choice(self, kind: str, partition: Partition) -> str:
        """Returns the account or QOS that a job must name there, or "" if the default will do."""
        names = self.memberships.get(kind, ())
        rules = [rule for rule in partition.rules if rule.kind == kind]
        usable = [name for name in names if _allowed([name], rules)]
        return usable[0] if usable and usable[0] != names[0] else ""

    def _passes(self, kind: str, partition: Partition) -> bool | None:
        rules = [rule for rule in partition.rules if rule.kind == kind]
        if (names := self.memberships.get(kind)) is None:
            return True if kind == "qos" or all(rule.deny for rule in rules) else None
        choices = [[name] for name in names] if kind in _ONE_PER_JOB else [list(names)]
        if any(_allowed(choice, rules) for choice in choices):
            return True
        return None if kind in self.incomplete else False


def _allowed(names: Sequence[str], rules: Sequence[Rule]) -> bool:
    return all(set(rule.names).isdisjoint(names) == rule.deny for rule in rules)
