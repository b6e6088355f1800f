"""Whether a job could ever run, and in which partition. Only what is certain is held against it."""

from dataclasses import replace
from typing import NamedTuple

from cluster_tui.batch.effective import Component
from cluster_tui.batch.layouts import Layouts
from cluster_tui.batch.request import Problems
from cluster_tui.batch.size import Size
from cluster_tui.model.booking import ANY_MEMORY
from cluster_tui.model.cluster_queries import NODES, PARTITIONS
from cluster_tui.model.node import Partition
from cluster_tui.planning.diagnosis import objection, serving
from cluster_tui.planning.offers import MAY_PASS, Objection
from cluster_tui.planning.request import Particulars, RequestError
from cluster_tui.planning.rights import wrong_names
from cluster_tui.planning.spec import JobSpec

# A job request has other names for these fields of the planner.
_JOB_FIELDS = {"features": "constraint", "resources": "hosts", "blacklist": "", "queue": "qos"}
_FIELD_TO_BLAME = {
    Objection.FEATURES: "constraint",
    Objection.QUEUE: "qos",
    Objection.BARRED: "partition",
    Objection.GENERIC: "extra",
    Objection.WALLTIME: "walltime",
}
_FIELD_OF_RESOURCE = {name: name for name in ("cores", "memory", "gpus", "nodes", "walltime")}


class Verdict(NamedTuple):
    refusals: Problems
    """It is certain that the job would never run, for these reasons."""
    doubts: tuple[str, ...] = ()
    """The job may not run for these reasons, but only the scheduler can tell."""
    partition: str = ""
    """The job should name this partition, as the default cannot serve it. It is usually empty."""
    objection: Objection | None = None
    """This is what speaks against the partition that was named, or else against the default."""

    def as_doubtful(self) -> "Verdict":
        return Verdict({}, (*self.refusals.values(), *self.doubts))


class Admission:
    """Judges jobs against one cluster's calendar before they are submitted."""

    def __init__(self, layouts: Layouts) -> None:
        self.layouts = layouts
        self._snapshot = layouts.calendar.snapshot
        self._verdicts: dict[tuple[Component, bool], Verdict] = {}

    def judge(self, component: Component, *, may_choose: bool) -> Verdict:
        """Returns the verdict, which can name another partition if `may_choose` is set.

        Verdicts are cached: one takes long on a large cluster, and most keystrokes change no size.
        """
        walltime = component.least_walltime or component.walltime
        key = replace(component, start=None, walltime=walltime), may_choose
        if key not in self._verdicts:
            if self._snapshot.about.rewrites_jobs:
                self._verdicts[key] = self._judge(key[0], may_choose=False).as_doubtful()
            else:
                self._verdicts[key] = self._judge(key[0], may_choose=may_choose)
        return self._verdicts[key]

    def _judge(self, named: Component, *, may_choose: bool) -> Verdict:
        component = self.layouts.in_default_partition(named)
        names = component.account, component.qos, Particulars(component.licences)
        if wrong := dict(wrong_names(self.layouts.calendar, *names)):
            return Verdict(wrong)
        if component.size is None or not self._knows_all_nodes(component):
            return Verdict({})
        try:
            verdict = self._in_its_partitions(component, component.size)
            is_too_large = verdict.objection is Objection.SIZE
            if (
                is_too_large
                and component.constraint
                and not self.layouts.counts_constraint(component)
            ):
                return verdict.as_doubtful()  # on PBS it can lead to other nodes than the queue's
            if verdict.refusals and not named.partitions and component.partitions:
                return self._elsewhere(named, component.size, verdict, may_choose=may_choose)
        except RequestError as error:
            return Verdict({_JOB_FIELDS.get(error.field, error.field): str(error)})
        return verdict

    def _in_its_partitions(self, component: Component, size: Size) -> Verdict:
        if barred := self._barred(component):
            return Verdict(barred, objection=Objection.BARRED)
        if self.layouts.fitting(component):
            return Verdict({})
        least = self._least(component, size)
        found = objection(self.layouts.search(component, least))
        if found is None and size.exclusive:
            whole = objection(self.layouts.search(component, replace(least, exclusive=True)))
            found = whole if whole and whole.objection is Objection.LIMIT else None
        if found is None:
            doubt = self.layouts.why_none_fits(component)
            if doubt and len(size.node_counts) > 1:
                doubt = f"It does not fit if it is spread evenly. {doubt}"
            return Verdict({}, (doubt,) if doubt else ())
        reason, explanation, breach = found
        if reason in MAY_PASS:
            return Verdict({}, (explanation,))
        if breach:
            field = _FIELD_OF_RESOURCE.get(breach.limit.resource.partition(":")[0], "qos")
        else:
            field = _FIELD_TO_BLAME.get(reason) or self._too_large_field(component, least)
        return Verdict({field: explanation}, objection=reason)

    def _least(self, component: Component, size: Size) -> JobSpec:
        """Returns the least with which the job could run: no default, and no even spread."""
        counts = size.node_counts
        fewest = min((each.min_nodes for each in self._partitions(component)), default=0)
        spec = component.placed(size.least_on(min(max(counts[0], fewest), counts[-1])))
        return replace(spec, memory=spec.memory or ANY_MEMORY, exclusive=False)

    def _elsewhere(
        self, component: Component, size: Size, in_default: Verdict, *, may_choose: bool
    ) -> Verdict:
        """Looks for another partition, since the default certainly cannot serve the job."""
        spec = self.layouts.fitting(component)
        names = serving(self.layouts.search(component, spec)) if spec else []
        usable = [
            name for name in names if not self._barred(replace(component, partitions=(name,)))
        ]
        if not (spec and usable):
            if in_default.objection in (Objection.SIZE, Objection.FEATURES):
                anywhere = self._in_its_partitions(component, size)
                if anywhere.refusals and self._knows_all_nodes(component):
                    return anywhere
            return in_default
        by_name = self._snapshot.partition_by_name
        plain = tuple(name for name in usable if not by_name[name].only_if_named)
        if plain and may_choose:
            slot = self.layouts.search(component, replace(spec, partitions=plain)).first()
            chosen = next(slot.node_shares).partition.name if slot else plain[0]
            return Verdict({}, (), by_name[chosen].name_for_a_job, in_default.objection)
        advice = f"Name a partition that can run it: {', '.join(usable)}."
        refusals = {field: f"{words} {advice}" for field, words in in_default.refusals.items()}
        return in_default._replace(refusals=refusals)

    def _partitions(self, component: Component) -> list[Partition]:
        by_name = self._snapshot.partition_by_name
        return [by_name[name] for name in component.partitions if name in by_name]

    def _knows_all_nodes(self, component: Component) -> bool:
        """Cloud nodes are not listed while they are off, and a routing queue has no nodes."""
        snapshot, hidden = self._snapshot, self._snapshot.about.hidden or ()
        if not snapshot.nodes or NODES.name in hidden or PARTITIONS.name in hidden:
            return False
        named = self._partitions(component)
        for partition in named or snapshot.partitions:
            listed = sum(partition.name in node.partitions for node in snapshot.nodes)
            if listed < partition.node_count or (named and not listed):
                return False
        return True

    def _too_large_field(self, component: Component, spec: JobSpec) -> str:
        """Returns the field of the first amount that is too large by itself."""
        alone = {
            "gpus": JobSpec(gpus=spec.gpus, gpu_type=spec.gpu_type, memory=ANY_MEMORY),
            "memory": JobSpec(memory=spec.memory),
            "cores": JobSpec(cores=spec.cores, memory=ANY_MEMORY),
            "nodes": JobSpec(nodes=spec.nodes, memory=ANY_MEMORY),
        }
        for field, amount in alone.items():
            search = self.layouts.search(Component(), replace(amount, partitions=spec.partitions))
            if (found := objection(search)) and found.objection not in (*MAY_PASS, Objection.LIMIT):
                return field
        return "hosts" if component.hosts else "partition"

    def _barred(self, component: Component) -> Problems:
        """Checks the one account that the job would run under, and the QOS that it names.

        The planner does not, as it lets any of the user's accounts give access.
        """
        identity = self.layouts.calendar.rules.identity
        account = component.account or next(iter(identity.memberships.get("account", ())), "")
        partitions = self._partitions(component)
        for kind, used in (("account", account), ("qos", component.qos)):
            under = identity.under(**{kind: used})
            if used and partitions and all(under.admitted_to(each) is False for each in partitions):
                return {kind: f"{partitions[0].name} is for {partitions[0].access}, not {used}"}
        return {}
