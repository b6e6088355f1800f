"""Keeping in a rerun what a job really had, where its submit line does not say so.

A variable, or an update by hand, leaves no trace in the submit line or in the script.
"""

from collections.abc import Mapping

from cluster_tui.batch.effective import EffectiveRequest
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.job import Job
from cluster_tui.model.units import spell_duration
from cluster_tui.services.jobs.requests import read_request
from cluster_tui.services.jobs.session import JobSession

_KEPT = ("partition", "walltime", "account", "qos", "constraint", "reservation", "memory", "gpus")


def accounted_values(job: Job, said: EffectiveRequest) -> dict[str, str]:
    """Leaves out the values that the scheduler was free to choose."""
    component, values = said.components[0], {"account": job.account, "qos": job.qos}
    if not set(job.partitions) <= set(component.partitions):
        values["partition"] = ",".join(job.partitions)
    if job.time_limit and not component.least_walltime:
        values["walltime"] = spell_duration(job.time_limit)
    return values


async def lacking_fields(
    session: JobSession, said: EffectiveRequest, actual: Mapping[str, str]
) -> JobRequest:
    """Returns the actual values that neither the request nor the cluster's defaults would give."""
    if len(said.components) > 1:
        return JobRequest()
    expected = said.texts()
    if session.cluster.snapshot.about.rewrites_jobs:  # a plugin may give what no user can ask for
        actual = {key: text for key, text in actual.items() if key in expected}
    layouts = (await session.admission()).layouts
    memberships = layouts.calendar.rules.identity.memberships
    placed = layouts.in_default_partition(said.components[0])
    defaults = {kind: names[0] for kind, names in memberships.items() if names}
    defaults["partition"] = ",".join(placed.partitions)
    defaults["walltime"] = layouts.with_default_walltime(placed).walltime_text
    differing = {
        key: actual[key]
        for key in _KEPT
        if actual.get(key) and actual[key].lower() != (defaults | expected).get(key, "").lower()
    }
    return (await read_request(session, differing))[0]
