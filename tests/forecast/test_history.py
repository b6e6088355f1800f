"""Fetching the history: gently, and only if it is wanted."""

import asyncio
import stat
from itertools import pairwise
from types import SimpleNamespace

import pytest

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.query import Parsed
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.model.user_queries import JobHistory
from cluster_tui.schedulers.answering import answers
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast import history
from cluster_tui.services.forecast.forecasts import Forecasts
from cluster_tui.services.settings import load_configuration
from tests.support.clusters import NOW, Scripted, node
from tests.support.past_jobs import ran

pytestmark = pytest.mark.forecasts


class Site(Scripted):
    """A job has ended there every hour."""

    def __init__(self, jobs=100, hidden=()):
        super().__init__([node()])
        self.past = [ran(n, end=NOW - n * HOUR) for n in range(jobs)]
        self.queries, self.now, self.hidden = [], NOW, frozenset(hidden)

    async def configuration(self, query, connection):
        return Parsed((About("test", hidden=self.hidden),))

    @answers(JobHistory)
    async def history(self, query, connection):
        self.queries.append(query)
        if self.past is None:
            raise SchedulerError("accounting is down")
        return [job for job in self.past if query.since <= job.end <= query.until]

    async def updated(self, patience=60, **settings):
        """Each call is like a new process."""

        async def tracker():
            return SimpleNamespace(history_in_pieces=True)

        cluster = Cluster(self.source(**settings))
        await cluster.collect(POLL, ())
        cluster.now, cluster.tracker = lambda: self.now, tracker
        forecasts = Forecasts(cluster)
        await forecasts.update(patience)
        return forecasts


async def test_it_comes_in_pieces_and_then_only_what_is_new_once_an_hour():
    site = Site()
    first = await site.updated()
    assert (first.why_none(), len(first.learnt.jobs)) == (None, 100)
    assert (site.queries[0].since, site.queries[-1].since) == (NOW - 6 * HOUR, NOW - 30 * DAY)
    assert all(older.until == newer.since for newer, older in pairwise(site.queries))
    site.queries.clear()
    site.now += HOUR - 1
    assert (await site.updated()).learnt.weights == list(first.learnt.weights)
    assert site.queries == []
    site.now += 1
    site.past.append(ran(999, end=NOW + 60))
    assert len((await site.updated()).learnt.jobs) == 101
    assert [query.since for query in site.queries] == [NOW - 600]


async def test_a_hurried_fetch_is_continued_by_the_next():
    site = Site()
    assert "6 past jobs, and 50" in (await site.updated(patience=-1)).why_none().remark
    site.now += HOUR
    assert len((await site.updated()).learnt.jobs) == 100


async def test_a_hurried_fetch_after_a_pause_loses_no_history():
    site = Site()
    await site.updated()
    site.now += 2 * DAY
    forecasts = await site.updated(patience=-1)
    assert (forecasts.why_none(), len(forecasts.learnt.jobs)) == (None, 100)


async def test_processes_that_start_together_fetch_once():
    site = Site()
    both = await asyncio.gather(site.updated(), site.updated())
    assert len(site.queries) == len(set(site.queries))
    site.now += 10
    site.queries.clear()
    for forecasts in both:
        await forecasts.update(60)
    assert ([each.why_none() for each in both], site.queries) == ([None, None], [])


async def test_a_home_that_cannot_be_written_costs_no_second_fetch(tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    site = Site()
    await site.updated()
    site.queries.clear()
    assert ((await site.updated()).why_none(), site.queries) == (None, [])


async def test_a_failure_is_named_and_not_tried_again_within_the_hour():
    site = Site()
    site.past = None
    for _ in range(2):
        assert "accounting is down" in (await site.updated()).why_none().remark
    assert len(site.queries) == 1


async def test_where_jobs_are_hidden_only_ones_own_are_asked_for():
    site = Site(jobs=20, hidden=["jobs"])
    assert "20 past jobs of yours" in (await site.updated()).why_none().remark
    assert {query.user for query in site.queries} == {"maya"}


async def test_a_site_can_turn_it_off(tmp_path, monkeypatch):
    (tmp_path / "site/config.toml").write_text("forecast = false")
    monkeypatch.setenv("CLUSTER_TUI_FORECAST", "true")
    site = Site()
    forecasts = await site.updated(forecast=load_configuration(None, {}).settings().forecast)
    assert (site.queries, forecasts.why_none().remark) == ([], "")


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:500],
        lambda text: "[1, {}]",
        lambda text: text.replace('"maya"', "[]"),
        lambda text: text.replace("[", "[1,", 1),
    ],
)
async def test_the_cache_is_private_and_a_damaged_one_is_fetched_again(damage, tmp_path):
    site = Site()
    await site.updated()
    (path,) = (tmp_path / "cache").rglob("learnt")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text(damage(path.read_text()))
    site.queries.clear()
    assert (await site.updated()).why_none() is None
    assert site.queries


async def test_only_the_latest_jobs_are_kept(monkeypatch):
    monkeypatch.setattr(history, "MOST_JOBS", 60)
    learnt = (await Site().updated()).learnt
    assert (len(learnt.jobs), learnt.since) == (60, NOW - 59 * HOUR)
