"""Who may use a partition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from cluster_tui.model.limits import Association
from cluster_tui.model.node import Partition, Reservation, Rule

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
    qos_by_account: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    """Lists the QOS that the user may name under each account, the default first."""
    accounts_above: Mapping[str, Sequence[str]] = field(default_factory=dict, hash=False)
    """A rule that names one of these covers the account below it too."""

    associations: Sequence[Association] = field(default=(), hash=False)

    def with_associations(self, associations: Sequence[Association]) -> "Identity":
        """The user is the one that they name, who in a capture is not the one who asks."""
        if not associations:
            return self
        general_last = sorted(associations, key=lambda each: not each.partition)
        by_account = {each.account: each for each in general_last}
        accounts = list(dict.fromkeys(each.account for each in associations))
        memberships = {**self.memberships, "account": accounts}
        if levels := list(dict.fromkeys(name for each in associations for name in each.qos)):
            memberships["qos"] = levels
        return replace(
            self,
            user=associations[0].user,
            associations=associations,
            memberships=memberships,
            is_operator=self.is_operator or associations[0].is_operator,
            qos_by_account={name: by_account[name].qos for name in accounts},
            accounts_above={name: by_account[name].accounts_above for name in accounts},
        )

    def first(self, kind: str) -> str:
        """Returns the default account, QOS or group, or "" if that is not known."""
        return next(iter(self.memberships.get(kind, ())), "")

    def association(self, account: str, partition: str) -> Association | None:
        """Returns the one under which a job would run, or None if the user has none for it."""
        own = {each.partition: each for each in self.associations if each.account == account}
        return own.get(partition) or own.get("")

    def for_job(self, account: str = "", qos: str = "", partition: str = "") -> "Identity":
        """Returns the identity of a job, which has the default of whatever it does not name."""
        account = account.lower() or self.first("account")
        association = self.association(account, partition)
        levels = association.qos if association else self.qos_by_account.get(account, ())
        usual_qos = next(iter(levels), self.first("qos"))
        return self.under(account, qos or usual_qos)

    def may_use(self, reservation: Reservation) -> bool:
        """Either a user or a group may be named, and then an account as well."""
        return bool(reservation.rules and self.admitted_to(Partition("", rules=reservation.rules)))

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
        usable = [name for name in names if _allowed(self._covering(kind, name), rules)]
        return usable[0] if usable and usable[0] != names[0] else ""

    def _covering(self, kind: str, name: str) -> list[str]:
        return [name, *self.accounts_above.get(name, ())] if kind == "account" else [name]

    def _passes(self, kind: str, partition: Partition) -> bool | None:
        rules = [rule for rule in partition.rules if rule.kind == kind]
        if (names := self.memberships.get(kind)) is None:
            return True if kind == "qos" or all(rule.deny for rule in rules) else None
        choices = [list(names)]
        if kind in _ONE_PER_JOB:
            choices = [self._covering(kind, name) for name in names]
        if any(_allowed(choice, rules) for choice in choices):
            return True
        return None if kind in self.incomplete else False


def _allowed(names: Sequence[str], rules: Sequence[Rule]) -> bool:
    return all(set(rule.names).isdisjoint(names) == rule.deny for rule in rules)
