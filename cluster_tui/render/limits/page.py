"""A user's limits, each with a bar of its use, and their fair share."""

from collections.abc import Sequence
from itertools import groupby

from cluster_tui.model.limits import FAIR_SHARES, LIMITS, FairShare, Measure, Scope
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.limits.own import OwnLimit
from cluster_tui.planning.limits.words import amount_words, extent_words, level_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, fit, span
from cluster_tui.render.layout.page import Page

_BAR = 12
_MOST_HOLDERS = 4


def limits_page(snapshot: Snapshot, found: Sequence[OwnLimit], width: int) -> Page:
    page = Page(width)
    column = min(40, max((len(_what(each)) for each in found), default=0)) + 2
    for level, group in groupby(found, key=_level):
        page.title(level[0].upper() + level[1:])
        for each in sorted(group, key=lambda each: each.used is None):
            page.add(fit(span(f"  {_what(each)}"), column + 2) + _use(each))
            if holders := _holders(each):
                page.text(holders, styles.FAINT, indent=4)
    if shares := snapshot.records(FAIR_SHARES):
        page.title("Fair share")
        for share in shares:
            factor = bar(share.factor, _BAR, styles.GOOD) + span(f" {share.factor:.2f}")
            page.add(fit(span(f"  in account {share.account}"), max(column + 2, 24)) + factor)
            page.text(_share_words(share), styles.FAINT, indent=4)
    if remarks := remarks_on_limits(snapshot, found):
        page.add([])
        page.text(" ".join(remarks), styles.FAINT)
    return page


def remarks_on_limits(snapshot: Snapshot, found: Sequence[OwnLimit]) -> list[str]:
    if not snapshot.has(LIMITS):
        return ["The limits could not be read, so they are not known."]
    remarks = [] if found else ["No limit on users, accounts or QOS binds you."]
    if snapshot.about.hides_usage:
        remarks.append("This site hides the limits of accounts, so more may bind you.")
    return [*remarks, "Partitions have limits of their own, which are shown with their usage."]


def _level(each: OwnLimit) -> str:
    return "licences" if each.limit.scope is Scope.LICENCE else level_words(each.limit, each.holder)


def _what(each: OwnLimit) -> str:
    limit = each.limit
    lead = {Measure.MINIMUM: "at least ", Measure.BUDGET: "budget of "}.get(limit.measure, "")
    kinds = (kind for kind in limit.each.split() if kind != "user")
    whose = ", ".join(getattr(each.holder, kind) for kind in kinds)
    words = f"{lead}{amount_words(limit, limit.amount)}{extent_words(limit)}"
    return f"{words} ({whose})" if whose else words


def _use(each: OwnLimit) -> Line:
    if each.used is None:
        return []
    limit, left = each.limit, max(0, each.limit.amount - each.used)
    used, rest = (amount_words(limit, amount, bare=True) for amount in (each.used, left))
    style = styles.ALLOCATED if left else styles.BAD
    verb = "spent" if limit.measure is Measure.BUDGET else "in use"
    filled = bar(min(1, each.used / (limit.amount or 1)), _BAR, style)
    return filled + span(f" {used} {verb}, ") + span(f"{rest} left", styles.BOLD if left else style)


def _holders(each: OwnLimit) -> str:
    """Names those who hold the limit, unless the user alone does."""
    user = each.holder.user
    if all(name == user for name, _ in each.by_user):
        return ""
    words = [
        f"{'you' if name == user else name or 'hidden jobs'} "
        + amount_words(each.limit, amount, bare=True)
        for name, amount in each.by_user[:_MOST_HOLDERS]
    ]
    more = len(each.by_user) - _MOST_HOLDERS
    return ", ".join([*words, f"and {more:,} more"] if more > 0 else words)


def _share_words(share: FairShare) -> str:
    words = "From 0 to 1; a higher one starts your jobs sooner."
    if share.share is None or share.usage is None:
        return words
    return f"Your share is {share.share:.0%}, and your use {share.usage:.0%}. {words}"
