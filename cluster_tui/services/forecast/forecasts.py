"""The forecasts of one cluster. Its history is asked for at most once an hour."""

import asyncio
from contextlib import nullcontext
from typing import TYPE_CHECKING

from cluster_tui.model.about import Capability
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.forecast import Likely
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import HOUR, MINUTE
from cluster_tui.planning.why import Why
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast import history
from cluster_tui.services.forecast.cache import LearntCache
from cluster_tui.services.forecast.history import Learnt
from cluster_tui.services.forecast.loading import load_numpy
from cluster_tui.services.local_time import cluster_zone
from cluster_tui.services.source import Origin

if TYPE_CHECKING:
    from cluster_tui.forecast.forecaster import Forecaster

FEWEST_JOBS = 50
_AFTER_A_KILL = 10 * MINUTE  # also keeps two login nodes from fetching side by side
_NEXT_LOOK = 10  # seconds, while another process fetches


class Forecasts:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.learnt = Learnt()
        self._forecaster: tuple[Learnt, Forecaster] | None = None

    @property
    def is_on(self) -> bool:
        cluster = self._cluster
        return cluster.settings.forecast and Capability.FOLLOW in cluster.capabilities

    @property
    def is_due(self) -> bool:
        return self.is_on and self._cluster.now() >= self.learnt.next_fetch

    @property
    def _is_stored(self) -> bool:
        return self._cluster.source.origin is Origin.LIVE

    async def read(self) -> None:
        if self._is_stored:
            stored = await asyncio.to_thread(LearntCache(self._cluster).load)
            if self.learnt.next_fetch <= stored.next_fetch <= self._cluster.now() + 2 * HOUR:
                self.learnt = stored

    async def update(self, patience: float) -> None:
        """Asks for no further piece of history after so many seconds."""
        if not self.is_due:
            return
        turn = LearntCache(self._cluster).turn() if self._is_stored else nullcontext(True)
        with turn as is_our_turn:
            await self.read()
            if not is_our_turn:
                self.learnt = self.learnt._replace(next_fetch=self._cluster.now() + _NEXT_LOOK)
            elif self.is_due:
                await self._renew(patience)
        if self.learnt.weights:
            load_numpy()

    async def _renew(self, patience: float) -> None:
        cluster = self._cluster
        await self._keep(self.learnt._replace(next_fetch=cluster.now() + _AFTER_A_KILL))
        try:
            learnt = await self._learn(await history.fetched(cluster, self.learnt, patience))
        except ClusterTuiError as error:
            learnt = self.learnt._replace(failure=clean(str(error)))
        await self._keep(learnt._replace(next_fetch=cluster.now() + HOUR))

    async def _keep(self, learnt: Learnt) -> None:
        self.learnt = learnt
        if self._is_stored:
            await asyncio.to_thread(LearntCache(self._cluster).store, learnt)

    async def _learn(self, learnt: Learnt) -> Learnt:
        if _usable_jobs(learnt) < FEWEST_JOBS:
            return learnt
        load_numpy()
        from cluster_tui.forecast.forecaster import with_present_jobs
        from cluster_tui.forecast.learning import Learner, score_of

        jobs = await asyncio.to_thread(with_present_jobs, learnt.jobs, self._cluster.snapshot)
        learner, ended, pairs = Learner(), set(learnt.jobs), []
        # Of a long queue, only as many are learnt from as have ended.
        since = max(learnt.since, jobs[-2 * history.MOST_JOBS :][0].submit)
        forecasts = learner.replay(jobs, since)
        for first in range(0, len(jobs), 200):  # in parts, so that quitting need not wait for it
            part = jobs[first : first + 200]
            for job, waits in await asyncio.to_thread(list, zip(part, forecasts, strict=False)):
                if waits and job.start is not None and job in ended:
                    pairs.append((waits, job.start - job.submit))
        weights, *widening = learner.model
        return learnt._replace(
            weights=tuple(round(float(each), 5) for each in weights),
            widening=(widening[0], widening[1]),
            score=score_of(pairs),
        )

    def why_none(self) -> Likely | None:
        """Returns None if there are forecasts."""
        learnt = self.learnt
        if not self.is_on:
            return Likely()
        if learnt.weights:
            return None
        if learnt.failure:
            return Likely(remark=f"the history could not be read: {learnt.failure}")
        if not learnt.until:
            return Likely(remark="learning from the cluster's history…")
        whose = " of yours" if learnt.is_own_only else ""
        count = counted(_usable_jobs(learnt), "past job")
        return Likely(remark=f"too little history: {count}{whose}, and {FEWEST_JOBS} are needed")

    def forecaster(self) -> "Forecaster":
        """It is slow for a new snapshot, so use a thread. There must be forecasts."""
        from cluster_tui.forecast.forecaster import Forecaster

        learnt, cluster, known = self.learnt, self._cluster, self._forecaster
        if known and known[0] is learnt and known[1].snapshot is cluster.snapshot:
            return known[1]
        forecaster = Forecaster(
            cluster.snapshot,
            cluster.now(),
            learnt.jobs,
            (learnt.weights, learnt.widening),
            is_own_only=learnt.is_own_only,
            zone=cluster_zone(cluster.source),
        )
        self._forecaster = learnt, forecaster
        return forecaster


def _usable_jobs(learnt: Learnt) -> int:
    return sum(job.start is not None and job.submit >= learnt.since for job in learnt.jobs)


def with_likely_start(why: Why, forecasts: Forecasts) -> Why:
    """It is slow for a new snapshot, so use a thread."""
    if not why.can_be_forecast:
        return why
    likely = forecasts.why_none() or forecasts.forecaster().of_explained(why)
    return why._replace(likely=likely)
