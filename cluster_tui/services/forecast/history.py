"""The past jobs that forecasts learn from, and what was learnt."""

from typing import NamedTuple

from cluster_tui.model import clock
from cluster_tui.model.forecast import QueuedJob, Score
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.model.user_queries import JobHistory
from cluster_tui.services.cluster.cluster import Cluster

MOST_JOBS, MOST_DAYS = 10_000, 30
_FIRST_PIECE, _SMALL_PIECE = 6 * HOUR, 500  # after so few jobs, the next piece is longer
_LATE_RECORDS = 600  # seconds


class Learnt(NamedTuple):
    next_fetch: float = 0
    since: int = 0
    until: int = 0
    """All jobs that ended between these two moments are here."""
    jobs: tuple[QueuedJob, ...] = ()
    is_own_only: bool = False
    failure: str = ""
    weights: tuple[float, ...] = ()
    widening: tuple[float, float] = (0, 0)
    score: Score = Score()


async def fetched(cluster: Cluster, known: Learnt, patience: float) -> Learnt:
    """Goes back in pieces from now, past what is known, until there is enough or time is up."""
    is_own_only = "jobs" in (cluster.snapshot.about.hidden or ())
    user, now = cluster.user if is_own_only else "", int(cluster.now())
    oldest, deadline = now - MOST_DAYS * DAY, clock.monotonic() + patience
    length = _FIRST_PIECE if (await cluster.tracker()).history_in_pieces else now - oldest
    jobs: dict[tuple[str, float], QueuedJob] = {}
    since = now
    joins_at = known.until - _LATE_RECORDS if known.is_own_only == is_own_only else 0
    while since > oldest and len(jobs) < MOST_JOBS:
        if since <= joins_at:
            jobs = {(job.id, job.submit): job for job in known.jobs} | jobs
            since, joins_at = min(since, known.since), 0
            continue
        if since < now and clock.monotonic() > deadline:
            break
        start = max(since - length, oldest, joins_at)
        until = since + HOUR if since == now else since  # the cluster's clock may be ahead
        found = await cluster.ask(JobHistory(user, start, until=until, brief=True))
        ended = (QueuedJob.of(job) for job in found if job.end and job.submit and not job.active)
        jobs |= {(job.id, job.submit): job for job in ended}
        since, length = start, length * (4 if len(found) < _SMALL_PIECE else 1)
    is_cut_short = oldest < joins_at < since
    if is_cut_short and 2 * len(jobs) < sum((job.end or 0) >= oldest for job in known.jobs):
        return known  # the gap leaves a choice, and the older history teaches far more
    by_end = sorted(jobs.values(), key=lambda job: job.end or 0)
    if len(by_end) > MOST_JOBS:
        since = max(since, int(by_end[-MOST_JOBS].end or 0))
    since = max(since, oldest)
    kept = tuple(job for job in by_end[-MOST_JOBS:] if (job.end or 0) >= since)
    return Learnt(since=since, until=now, jobs=kept, is_own_only=is_own_only)
