"""Finished jobs, built from a few values."""

from cluster_tui.model.job import JobState, Outcome
from cluster_tui.model.units import GIB, HOUR
from cluster_tui.model.use import Use
from tests.support.clusters import NOW, job


def ran(id=1, state=JobState.COMPLETED, seconds=HOUR, busy=8, peak=GIB, use=None, **fields):
    """It held 8 cores and 16G for up to 8h. `use` has more fields of its use."""
    end = fields.get("end", NOW)
    usual = {"name": "fit", "cores": 8, "memory": 16 * GIB, "time_limit": 8 * HOUR}
    usual |= {"start": end - seconds, "submit": end - seconds, "end": end, "outcome": Outcome(0)}
    measured = Use(None if busy is None else busy * seconds, peak, **(use or {}))
    return job(str(id), on="n1")._replace(state=state, use=measured, **usual | fields)
