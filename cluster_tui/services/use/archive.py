"""The finished jobs of any period. A long one is fetched in pieces, and past pieces are kept."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from platformdirs import user_cache_path

from cluster_tui.efficiency.period import Period
from cluster_tui.model.errors import SchedulerError, SlowError
from cluster_tui.model.job import Job
from cluster_tui.model.tasks import latest_first
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.model.user_queries import JobHistory
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.use import cache

Progress = Callable[[int, int], None]
"""Is told how many of how many pieces have been fetched."""
_SETTLED = DAY  # a database that was down gets its records late
_TOO_WIDE = "Too wide of a date range"


async def past_jobs(
    session: JobSession, period: Period, progress: Progress = lambda _done, _total: None
) -> list[Job]:
    """Returns the jobs that have ended in the period, the latest first."""
    until = period.until or session.now + HOUR  # the cluster's clock may be ahead
    whole = JobHistory(",".join(period.users), period.since, "", until, ",".join(period.accounts))
    if not session.tracker.history_in_pieces:
        progress(0, 1)
        return list(filter(period.has, await _fetch(session, whole)))
    length = 7 * DAY if len(period.users) == 1 else DAY
    starts = range(period.since // length * length, until, length)
    jobs: list[Job] = []
    names: dict[str, str] = {}
    for done, start in enumerate(reversed(starts)):
        piece = replace(whole, since=start, until=start + length)
        is_settled = start + length + _SETTLED <= session.now
        path = _path(session, piece)
        found = await asyncio.to_thread(cache.load, path) if is_settled else None
        if found is None:
            progress(done, len(starts))
            if not is_settled:
                piece = replace(
                    piece, since=max(start, period.since), until=min(until, start + length)
                )
            found = await _fetch(session, piece)
            if is_settled:
                await asyncio.to_thread(cache.store, path, found)
        for job in found:
            is_earlier_run = names.get(job.id) == job.name  # it was requeued
            if period.since <= (job.end or start) < until and not is_earlier_run:
                names[job.id] = job.name
                jobs.append(job)
    return jobs


def _path(session: JobSession, piece: JobHistory) -> Path:
    return (
        user_cache_path("cluster-tui")
        / "history"
        / session.store.folder_name
        / f"{piece.since}-{piece.key}.json"
    )


async def _fetch(session: JobSession, piece: JobHistory) -> list[Job]:
    """Halves a piece that is too much for the database."""
    try:
        jobs = await session.cluster.ask(piece)
    except SchedulerError as error:
        length = (piece.until or 0) - piece.since
        is_too_much = isinstance(error, SlowError) or _TOO_WIDE in str(error)
        if not (is_too_much and session.tracker.history_in_pieces and length > 6 * HOUR):
            raise
        middle = piece.since + length // 2
        later = await _fetch(session, replace(piece, since=middle))
        return later + await _fetch(session, replace(piece, until=middle))
    return await asyncio.to_thread(latest_first, [job for job in jobs if job.has_ended])


def remarks_on(session: JobSession, period: Period) -> list[str]:
    is_of_others = period.users != (session.user,)
    if is_of_others and "jobs" in (session.cluster.snapshot.about.hidden or ()):
        return ["This site hides other users' jobs, unless you coordinate their account."]
    return []
