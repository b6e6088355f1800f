"""Plans for snapshots that are built from a few values."""

from collections import deque

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.units import DAY
from cluster_tui.planning.cluster_calendar import ClusterCalendar, PlanningRules
from cluster_tui.planning.plan import plans
from cluster_tui.planning.policy import Policy
from cluster_tui.planning.typed_request import TypedRequest
from tests.support.clusters import NOW, job


def running(id, on, seconds, cores=8, **fields):
    end = None if seconds is None else NOW + seconds
    return job(id, on=on, cores=cores, start=NOW - 100, end=end, time_limit=seconds, **fields)


def calendar(snapshot, now=NOW, identity=None, zone=None, policy=None, **timing):
    rules = PlanningRules(TimingRules(**timing), identity or Identity(), policy or Policy(), zone)
    return ClusterCalendar.of(snapshot, rules, now, now + 60 * DAY)


def plan(*clusters, **fields):
    """Returns the finished plan. Each cluster is a ClusterCalendar or a snapshot."""
    calendars = [each if isinstance(each, ClusterCalendar) else calendar(each) for each in clusters]
    typed = TypedRequest(**{key: str(value) for key, value in fields.items()})
    return deque(plans(calendars, typed.request(calendars[0].now)), maxlen=1)[0]


def wait(*clusters, **fields):
    """Returns the seconds until the slot, or None if there is no slot."""
    slot = plan(*clusters, **fields).slot
    return slot.start - NOW if slot else None
