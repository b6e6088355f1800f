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

_OUR_FIELDS = {"features": "constraint", "resources": "hosts", "queue": "qos"}
_BLAMED = {
    Objection.FEATURES: "constraint",
    Objection.QUEUE: "qos",
    Objection.BARRED: "partition",
    Objection.RESTRICTED: "partition",
    Objection.WALLTIME: "walltime",
}
_PASSING = (Objection.CLOSED, Objection.OUT_OF_SERVICE)
SIZING = {*SPEC_FIELDS, "constraint"}
"""The fields that the planner is told."""
_PLAIN_FEATURES = re.compile(r"[\w.+-]+([,&][\w.+-]+)*|[\w.+-]+(\|[\w.+-]+)*")
_STAGES_TO_THE_QUEUE = 3


class Verdict(NamedTuple):
    partition: str
    """The one to name, where the default cannot serve."""
    doubts: Problems
    """Why it would never run."""
    remark: str = ""


class Admission:
    def __init__(self, calendar: ClusterCalendar, *, by_features: bool) -> None:
        """`by_features`: a constraint names the features that the nodes list."""
        self.calendar = calendar
        self._by_features = by_features
        self._verdicts: dict[tuple[tuple[str, object], ...], Verdict] = {}

    def judge(self, job: JobRequest) -> Verdict:
        """Each answer is kept: it takes long on a large cluster, and most keys change no size."""
        key = tuple(job.model_dump(include={*SIZING, "reservation", "script"}).items())
        if key not in self._verdicts:
            self._verdicts[key] = self._judge(job)
        return self._verdicts[key]

    def _judge(self, job: JobRequest) -> Verdict:
        snapshot = self.calendar.snapshot
        hidden = (p.node_count > len(snapshot.nodes) for p in snapshot.partitions)
        if not snapshot.nodes or any(hidden):  # cloud nodes are not listed while they are off
            return Verdict("", {})
        try:
            chosen = "" if job.partition or job.script else self._other_than_default(job)
            job = job.but(partition=job.partition or chosen)
            found = objection(self._search(job.spec, job.constraint))
        except RequestError as error:
            return Verdict("", {_OUR_FIELDS.get(error.field, error.field): str(error)})
        barred = dict(self._barred(job))
        if found is None or found[0] in _PASSING:
            return Verdict(chosen, barred, found[1] if found else "")
        if found[0] is Objection.BARRED and barred:
            return Verdict(chosen, barred)
        return Verdict(chosen, {_BLAMED.get(found[0]) or self._too_large(job.spec): found[1]})

    def estimate(self, job: JobRequest) -> Plan:
        job = job.but(partition=job.partition or self._default_name)
        request = self._request(job.spec, job.constraint)
        *_, plan = islice(plans([self.calendar], request), _STAGES_TO_THE_QUEUE)
        return plan

    @property
    def _default(self) -> Partition | None:
        return next((each for each in self.calendar.snapshot.partitions if each.default), None)

    @property
    def _default_name(self) -> str:
        """Empty where the scheduler finds a place by itself, or a queue routes to others."""
        default, nodes = self._default, self.calendar.snapshot.nodes
        has_nodes = default and any(default.name in node.partitions for node in nodes)
        return default.name if default and has_nodes else ""

    def _other_than_default(self, job: JobRequest) -> str:
        if not (default := self._default_name) or job.reservation:
            return ""
        search = self._search(job.spec, job.constraint)
        names = serving(search)
        if default in names or not names:
            return ""
        slot = search.first()
        return next(slot.node_shares).partition.name if slot else names[0]

    def _too_large(self, spec: JobSpec) -> str:
        """The field of the first amount that is too much by itself."""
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
            if found and found[0] not in _PASSING:
                return field
        return "hosts" if spec.hosts else given[0] if given else "partition"

    def _barred(self, job: JobRequest) -> list[tuple[str, str]]:
        """The planner lets any of the user's accounts count; a job runs under one."""
        identity = self.calendar.rules.identity
        partition = self.calendar.snapshot.partition_by_name.get(job.partition) or self._default
        for kind, named in (("account", job.account), ("qos", job.qos)):
            own = identity.memberships.get(kind, ())
            if named and own and named.lower() not in map(str.lower, own):
                what = f"the {'QOS' if kind == 'qos' else kind} {named}"
                return [(kind, f"{what} is not one of yours; {suggestion(named, own)}")]
            used = named or (own[0] if own and kind == "account" and not job.script else "")
            alone = identity.under(**{kind: used})
            if used and partition and not job.script and alone.admitted_to(partition) is False:
                return [(kind, f"{partition.name} is for {partition.access}, not {used}")]
        return []

    def _search(self, spec: JobSpec, constraint: str = "") -> SlotSearch:
        """Without a walltime, it is judged as the shortest job that there can be."""
        request = self._request(replace(spec, walltime=spec.walltime or 1), constraint)
        return SlotSearch(Candidates([self.calendar], request), request)

    def _request(self, spec: JobSpec, constraint: str) -> PlanRequest:
        request = PlanRequest.for_job(spec, self.calendar.now)
        if self._by_features and _PLAIN_FEATURES.fullmatch(constraint):
            request = replace(request, features=parse_features(constraint))
        if self.calendar.timing.mixes_partitions:
            request = replace(request, details=BookingOptions(queue=spec.qos))
        return request
