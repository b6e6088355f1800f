"""The line that adds up the hours of a list of jobs."""

from cluster_tui.efficiency.totals import Totals
from cluster_tui.model.job import JobState
from cluster_tui.model.units import HOUR
from cluster_tui.render.jobs.history import totals_line
from cluster_tui.render.layout.line import plain
from tests.support.clusters import NOW, job


def test_it_says_that_the_hours_are_of_ended_jobs_only_if_some_are_active():
    times = {"cores": 4, "start": NOW - 3 * HOUR, "end": NOW - HOUR}
    ended, active = job("1", on="n1", state=JobState.COMPLETED, **times), job("2", on="n1", **times)
    assert plain(totals_line(Totals.of([ended]), "today")) == " 1 job today · 8.0 core-hours"
    both = totals_line(Totals.of([ended, active]), "today")
    assert plain(both) == " 2 jobs today · ended: 8.0 core-hours"
