"""What the planner says of a job: where it should go, whether it can ever run, and when."""

import re
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest, Problems
from cluster_tui.model.booking import BookingOptions
from cluster_tui.model.errors import suggestion
from cluster_tui.model.node import Partition
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.diagnosis import objection, serving
from cluster_tui.planning.offers import Objection
from cluster_tui.planning.plan import Plan, plans
from cluster_tui.planning.request import PlanRequest, RequestError
from cluster_tui.planning.search import SlotSearch
from cluster_tui.planning.spec import SPEC_FIELDS, JobSpec
from cluster_tui.planning.typed_values import parse_features

# A job request has other names for these fields of the planner.
_JOB_FIELDS = {"features": "constraint", "resources": "hosts", "queue": "qos"}
_FIELD_TO_BLAME = {
    Objection.FEATURES: "constraint",
    Objection.QUEUE: "qos",
    Objection.BARRED: "partition",
    Objection.RESTRICTED: "partition",
    Objection.WALLTIME: "walltime",
}
_TEMPORARY = (Objection.CLOSED, Objection.OUT_OF_SERVICE)
SIZING = {*SPEC_FIELDS, "constraint"}
"""These fields of a job request are passed to the planner."""
_PLAIN_FEATURES = re.compile(r"[\w.+-]+([,&][\w.+-]+)*|[\w.+-]+(\|[\w.+-]+)*")
_STAGES_TO_THE_QUEUE = 3  # the third plan that `plans` yields has the answer behind the queue


class Verdict(NamedTuple):
    """A verdict says whether a job could ever run, and in which partition."""

    partition: str
    """The job should name this partition, as the default cannot serve it. It is usually empty."""
    doubts: Problems
    """These are the reasons why the job would never run."""
    remark: str = ""


class Admission:
    """Judges jobs against one cluster's calendar before they are submitted."""

    def __init__(self, calendar: ClusterCalendar, *, by_features: bool) -> None:
        """`by_features` says that a job's constraint names features that the nodes list."""
        self.calendar = calendar
        self._by_features = by_features
        self._verdicts: dict[tuple[tuple[str, object], ...], Verdict] = {}

    def judge(self, job: JobRequest) -> Verdict:
        """Returns the verdict on a job.

        Verdicts are cached: one takes long on a large cluster, and most keystrokes change no size.
        """
        key = tuple(job.model_dump(include={*SIZING, "reservation", "script"}).items())
        if key not in self._verdicts:
            self._verdicts[key] = self._judge(job)
        return self._verdicts[key]

    def _judge(self, job: JobRequest) -> Verdict:
        snapshot = self.calendar.snapshot
        hidden = (partition.node_count > len(snapshot.nodes) for partition in snapshot.partitions)
        if not snapshot.nodes or any(hidden):  # cloud nodes are not listed while they are off
            return Verdict("", {})
        try:
            chosen = "" if job.partition or job.script else self._other_than_default(job)
            job = job.but(partition=job.partition or chosen)
            found = objection(self._search(job.spec, job.constraint))
        except RequestError as error:
            return Verdict("", {_JOB_FIELDS.get(error.field, error.field): str(error)})
        access_problems = dict(self._access_problems(job))
        if found is None:
            return Verdict(chosen, access_problems)
        reason, explanation = found
        if reason in _TEMPORARY:
            return Verdict(chosen, access_problems, explanation)
        if reason is Objection.BARRED and access_problems:
            return Verdict(chosen, access_problems)
        field = _FIELD_TO_BLAME.get(reason) or self._too_large_field(job.spec)
        return Verdict(chosen, {field: explanation})

    def estimate(self, job: JobRequest) -> Plan:
        """Returns the job's plan, worked out as far as its start behind the queue."""
        job = job.but(partition=job.partition or self._default_name)
        request = self._request(job.spec, job.constraint)
        *_, plan = islice(plans([self.calendar], request), _STAGES_TO_THE_QUEUE)
        return plan

    @property
    def _default(self) -> Partition | None:
        return next(
            (partition for partition in self.calendar.snapshot.partitions if partition.default),
            None,
        )

    @property
    def _default_name(self) -> str:
        """Returns the name of the default partition.

        It is empty where the scheduler finds a place by itself, or the default queue only routes to
        others.
        """
        default, nodes = self._default, self.calendar.snapshot.nodes
        has_nodes = default and any(default.name in node.partitions for node in nodes)
        return default.name if default and has_nodes else ""

    def _other_than_default(self, job: JobRequest) -> str:
        """Returns a partition that can serve the job if the default cannot, and otherwise ""."""
        if not (default := self._default_name) or job.reservation:
            return ""
        search = self._search(job.spec, job.constraint)
        names = serving(search)
        if default in names or not names:
            return ""
        slot = search.first()
        return next(slot.node_shares).partition.name if slot else names[0]

    def _too_large_field(self, spec: JobSpec) -> str:
        """Returns the field of the first amount that is too large by itself."""
        alone = {
            "gpus": JobSpec(gpus=spec.gpus, gpu_type=spec.gpu_type),
            "memory": JobSpec(memory=spec.memory),
            "cores": JobSpec(cores=spec.cores),
            "tasks": JobSpec(tasks=spec.tasks),
            "nodes": JobSpec(nodes=spec.nodes),
        }
        given = [field for field in alone if alone[field].is_sized]
        for field in given:
            found = objection(self._search(replace(alone[field], partitions=spec.partitions)))
            if found and found[0] not in _TEMPORARY:
                return field
        if spec.hosts:
            return "hosts"
        return given[0] if given else "partition"

    def _access_problems(self, job: JobRequest) -> list[tuple[str, str]]:
        """Checks the one account and QOS that the job would run under.

        The planner does not, as it lets any of the user's accounts give access.
        """
        identity = self.calendar.rules.identity
        partition = self.calendar.snapshot.partition_by_name.get(job.partition) or self._default
        for kind, named in (("account", job.account), ("qos", job.qos)):
            memberships = identity.memberships.get(kind, ())
            if named and memberships and named.lower() not in map(str.lower, memberships):
                what = f"the {'QOS' if kind == 'qos' else kind} {named}"
                return [(kind, f"{what} is not one of yours; {suggestion(named, memberships)}")]
            if job.script or not partition:
                continue
            default = memberships[0] if memberships and kind == "account" else ""
            used = named or default
            if used and identity.under(**{kind: used}).admitted_to(partition) is False:
                return [(kind, f"{partition.name} is for {partition.access}, not {used}")]
        return []

    def _search(self, spec: JobSpec, constraint: str = "") -> SlotSearch:
        """Searches for the spec's slots. A job without a walltime is taken to last one second."""
        request = self._request(replace(spec, walltime=spec.walltime or 1), constraint)
        return SlotSearch(Candidates([self.calendar], request), request)

    def _request(self, spec: JobSpec, constraint: str) -> PlanRequest:
        request = PlanRequest.for_job(spec, self.calendar.now)
        if self._by_features and _PLAIN_FEATURES.fullmatch(constraint):
            request = replace(request, features=parse_features(constraint))
        if self.calendar.timing.mixes_partitions:
            request = replace(request, details=BookingOptions(queue=spec.qos))
        return request
