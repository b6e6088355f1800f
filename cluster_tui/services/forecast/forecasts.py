"""The forecasts of one cluster. Its history is asked for at most once an hour."""

import asyncio
from typing import TYPE_CHECKING

from cluster_tui.model.about import Capability
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.forecast import Likely
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import HOUR, MINUTE
from cluster_tui.planning.why import Why
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast import history
from cluster_tui.services.forecast.history import Learnt
from cluster_tui.services.forecast.loading import load_numpy
from cluster_tui.services.source import Origin

if TYPE_CHECKING:
    from cluster_tui.forecast.forecaster import Forecaster

FEWEST_JOBS = 50
_AFTER_A_KILL = 10 * MINUTE  # also keeps two processes from fetching side by side


class Forecasts:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.learnt = Learnt()
        self._forecaster: Forecaster | None = None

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
            stored = await asyncio.to_thread(history.load, history.path_of(self._cluster))
            self.learnt = max(stored, self.learnt, key=lambda each: each.next_fetch)

    async def update(self, patience: float) -> None:
        """Asks for no further piece of history after so many seconds."""
        if not self.is_due:
            return
        await self.read()
        cluster = self._cluster
        if self.is_due:
            await self._keep(self.learnt._replace(next_fetch=cluster.now() + _AFTER_A_KILL))
            try:
                learnt = await self._learn(await history.fetched(cluster, self.learnt, patience))
            except ClusterTuiError as error:
                learnt = self.learnt._replace(failure=clean(str(error)))
            await self._keep(learnt._replace(next_fetch=cluster.now() + HOUR))
        if self.learnt.weights:
            load_numpy()
        self._forecaster = None

    async def _keep(self, learnt: Learnt) -> None:
        self.learnt = learnt
        if self._is_stored:
            await asyncio.to_thread(history.store, history.path_of(self._cluster), learnt)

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

        learnt, snapshot, forecaster = self.learnt, self._cluster.snapshot, self._forecaster
        if not (forecaster and forecaster.snapshot is snapshot):
            model = learnt.weights, learnt.widening
            forecaster = self._forecaster = Forecaster(
                snapshot, self._cluster.now(), learnt.jobs, model, is_own_only=learnt.is_own_only
            )
        return forecaster


def _usable_jobs(learnt: Learnt) -> int:
    return sum(job.start is not None and job.submit >= learnt.since for job in learnt.jobs)


def with_likely_start(why: Why, forecasts: Forecasts) -> Why:
    """It is slow for a new snapshot, so use a thread."""
    if not why.can_be_forecast:
        return why
    likely = forecasts.why_none() or forecasts.forecaster().of_waiting(why.job, why.start or 0)
    return why._replace(likely=likely)
