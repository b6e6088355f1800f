"""From samples to busy cores, and from those to notes."""

import pytest

from cluster_tui.efficiency.report import Report
from cluster_tui.efficiency.series import JobSeries
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.model.use import GpuUse, NodeSample, StepSample, UseSample
from tests.support.clusters import job

RUNNING = job(on="n1", cores=32, memory=8 * GIB, start=0, time_limit=10 * HOUR)
ON_TWO = RUNNING._replace(nodes=("n1", "n2"), node_count=2)


def sample(at, cpu, memory=GIB, nodes=("n1",)):
    return UseSample(at, (StepSample("batch", 0, cpu, memory, None, nodes),))


def use_after(*samples):
    series = JobSeries()
    for each in samples:
        series.add(each)
    return series.use


def test_the_first_figure_is_the_mean_and_later_ones_are_current():
    assert use_after(sample(1000, 4000)).cores_busy == pytest.approx(4, rel=0.01)
    assert use_after(sample(1000, 4000), sample(1030, 4030)).cores_busy == 1


def test_a_young_job_and_a_falling_counter_have_no_figure():
    assert use_after(sample(2, 1)).cores_busy is None
    assert use_after(sample(1000, 4000), sample(1030, 10)).cores_busy is None


def test_a_step_that_has_ended_takes_nothing_from_the_next():
    first, second = StepSample("0", 0, 900, GIB), StepSample("1", 110, 40, GIB)
    use = use_after(UseSample(100, (first,)), UseSample(130, (second,)))
    assert use.cores_busy == pytest.approx(2, rel=0.05)


def test_the_peak_outlasts_the_sample():
    use = use_after(sample(100, 1, 3 * GIB), sample(130, 2, GIB))
    assert (use.memory, use.peak_memory) == (GIB, 3 * GIB)


def notes(of=RUNNING, at=HOUR, busy=32, memory=GIB, written_at=None, inside=(), nodes=None):
    report = Report(written_at=written_at)
    report.series.add(sample(at, busy * at, memory, nodes or of.nodes))
    report.nodes.add(inside)
    return report.notes(of, at)


def gpu_loads(*loads):
    """One sample every five minutes."""
    return [
        NodeSample("n1", 5 * MINUTE * n, 0, GIB, (GpuUse("n1", 0, load, GIB),))
        for n, load in enumerate(loads)
    ]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ({"busy": 1}, "Only one of its 32 cores is busy."),
        ({"memory": 15 * GIB // 2}, "Memory is near its limit: 7.5G of 8G."),
        ({"at": 9 * HOUR + 30 * MINUTE}, "Only 30m of its time is left."),
        ({"at": 10 * HOUR + MINUTE}, "It has reached its time limit."),
        ({"written_at": 10 * MINUTE}, "Its log has been silent for 50m."),
        ({"inside": gpu_loads(0.9, 0, 0, 0)}, "GPU 0 on n1 has been idle for 10m."),
        ({"of": ON_TWO, "nodes": ("n1",)}, "No step runs on n2"),
    ],
)
def test_a_note(case, words):
    (note,) = notes(**case)
    assert note.startswith(words)


@pytest.mark.parametrize("loads", [(), (0, 0), (0, 0.1, 0, 0), (None, None, None, None)])
def test_a_healthy_job_and_an_unknown_load_get_none(loads):
    assert notes(inside=gpu_loads(*loads)) == []


def test_an_idle_node_is_named():
    seen = [("n1", 0, 0), ("n2", 0, 0), ("n1", 10, 160), ("n2", 10, 0)]
    inside = [NodeSample(*each, GIB) for each in seen]
    assert notes(ON_TWO, busy=16, inside=inside) == ["Idle nodes: n2, while the others work."]


def test_one_full_node_is_noted():
    assert notes(ON_TWO, inside=[NodeSample("n2", 0, 0, 4 * GIB)]) == [
        "Memory is near its limit on one of its nodes."
    ]
