"""The same job in another partition, QOS, account or reservation, where it would start sooner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from cluster_tui.model.units import MINUTE
from cluster_tui.planning.alternatives import Alternative
from cluster_tui.planning.answer import Answer, answer_in, answer_inside
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.in_reservation import named_reservation, usable_reservations
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.search import SlotSearch

_FEWEST_TRIES, _NODES_IN_ALL_TRIES = 12, 60_000  # a try takes longer on a larger cluster
_LABELS = {"qos": "QOS"}


def other_ways(
    calendar: ClusterCalendar, request: PlanRequest, answer: Answer
) -> Iterator[Alternative | None]:
    """Yields each way that beats the answer and all the ways that change less.

    A try that finds nothing yields None, so that the caller can give up between tries.
    """
    found: list[tuple[Mapping[str, str], int]] = [({}, answer.start)]
    default = (each.name for each in calendar.snapshot.partitions if each.default)
    usual = ",".join(request.partitions or default)
    if answer.slot:
        usual = next(answer.slot.node_shares).partition.name
    tries = max(_FEWEST_TRIES, _NODES_IN_ALL_TRIES // max(1, len(calendar.node_calendars)))
    for changes in islice(_choices(calendar, request), tries):
        other = replace(request, as_job=True, partitions=(), **changes)  # type: ignore[arg-type]
        if "reservation" in changes:
            inside = answer_inside(calendar, other, named_reservation(calendar, other))
            slot = inside.slot if inside else None
        else:
            slot = answer_in(SlotSearch(Candidates([calendar], other), other)).slot
        simpler = (start for fewer, start in found if fewer.items() <= changes.items())
        if not (slot and slot.start + MINUTE <= min(simpler)):
            yield None
            continue
        found.append((changes, slot.start))
        if (partition := next(slot.node_shares).partition.name) != usual:
            changes = {**changes, "partition": partition}
        words = " and ".join(f"{_LABELS.get(key, key)} {name}" for key, name in changes.items())
        yield Alternative(words, changes, slot) if changes else None


def _choices(calendar: ClusterCalendar, request: PlanRequest) -> Iterator[dict[str, str]]:
    """Yields the changes to try, the smaller first. Each is tried in all partitions."""
    user, own = calendar.rules.identity, calendar.holder("", request.account, request.qos)

    def other_qos(account: str) -> Sequence[str]:
        usual = calendar.holder("", account, request.qos).qos
        return [name for name in user.qos_by_account.get(account, ()) if name != usual]

    accounts = [
        account
        for account, levels in user.qos_by_account.items()
        if account != own.account and (not request.qos or own.qos in levels)
    ]
    yield {}
    if not request.reservation:
        yield from ({"reservation": each.name} for each in usable_reservations(calendar, own))
    yield from ({"qos": name} for name in other_qos(own.account))
    yield from ({"account": account} for account in accounts)
    yield from (
        {"account": account, "qos": name} for account in accounts for name in other_qos(account)
    )
