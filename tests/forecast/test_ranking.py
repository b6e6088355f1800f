"""Other places are ranked by where the job would likely end first, not by time limits."""

from types import SimpleNamespace

from cluster_tui.model.about import About
from cluster_tui.model.forecast import Likely, Range
from cluster_tui.model.node import Partition
from cluster_tui.model.units import HOUR
from cluster_tui.services.forecast.for_plans import with_forecast
from tests.support.clusters import NOW, node, snapshot
from tests.support.planning import plan, running


def forecasts(**hours):
    """In each partition, any job likely starts after so many hours."""

    def of_planned(job, _placement):
        return Likely(Range(*(NOW + n * hours[job.partitions[0]] * HOUR // 2 for n in (1, 2, 3))))

    forecaster = SimpleNamespace(of_planned=of_planned)
    return SimpleNamespace(why_none=lambda: None, forecaster=lambda: forecaster)


def busy(cluster="test", **hours):
    """Each partition has one node, whose job may take so many hours."""
    nodes = [node(name, allocated=8, partitions=(name,)) for name in hours]
    jobs = [running(name, name, each * HOUR, partitions=(name,)) for name, each in hours.items()]
    about = About(cluster, hidden=frozenset())
    return snapshot(nodes, jobs, partitions=tuple(map(Partition, hours)), about=about)


def others(found):
    return [(each.words, (each.likely.p50 - NOW) // HOUR) for each in found.alternatives]


def test_partitions():
    by_limits = plan(busy(a=10, b=20, c=30, d=40), nodes=1, partition="a")
    found = with_forecast(by_limits, {"test": forecasts(a=5, b=3, c=1, d=9)})
    assert found.likely.starts.p50 == NOW + 5 * HOUR
    assert others(found) == [("partition c", 1), ("partition b", 3)]
    assert found.slot == by_limits.slot


def test_clusters():
    hours = {"near": 10, "far": 20, "slow": 15}
    by_limits = plan(*(busy(name, a=n) for name, n in hours.items()), nodes=1)
    each = {"near": forecasts(a=5), "far": forecasts(a=2), "slow": forecasts(a=8)}
    assert others(with_forecast(by_limits, each)) == [("cluster far", 2)]
