"""The JSON of `limits` and `why`. docs/limits.md lists the keys."""

from cluster_tui.model.limits import FairShare, Limit
from cluster_tui.planning.limits.amounts import TIMED
from cluster_tui.planning.why import Why
from cluster_tui.render.documents import Document
from cluster_tui.render.forecast import range_record


def limit_record(cluster: str, limit: Limit, used: int | None) -> Document:
    return {
        "cluster": cluster,
        "scope": limit.scope,
        "name": limit.name,
        "resource": f"{limit.resource}_seconds" if limit.measure in TIMED else limit.resource,
        "limit": limit.amount,
        "used": used,
        "measure": limit.measure,
        "each": limit.each or None,
        "account": limit.accounts[0] if limit.accounts else None,
    }


def share_record(cluster: str, share: FairShare) -> Document:
    return {"cluster": cluster, **share._asdict()}


def why_record(cluster: str, why: Why, explanation: str, factors: dict[str, int]) -> Document:
    entries = [limit_record(cluster, each.limit, each.used) for each in why.breaches]
    return {
        "cluster": cluster,
        "id": why.job.id,
        "state": why.job.state,
        "reason": why.job.reason or None,
        "explanation": explanation,
        "never_starts": why.never_starts,
        "limit": next(iter(entries), None),
        "limits": entries,
        "waits_for": why.waits_for,
        "start": why.start,
        "rank": why.rank,
        "likely": range_record(why.likely.starts),
        "likely_remark": why.likely.remark or None,
        "priority": why.job.priority,
        "priority_factors": factors or None,
    }
