"""Planning a job whose number of nodes is left to the scheduler. The planner needs a number."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from cluster_tui.batch.effective import UNLIMITED, Component, EffectiveRequest
from cluster_tui.batch.size import Size
from cluster_tui.model.booking import BookingOptions
from cluster_tui.model.limits import WALLTIME
from cluster_tui.model.text import clean
from cluster_tui.model.units import HOUR, format_duration
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.diagnosis import objection
from cluster_tui.planning.plan import Plan, plans
from cluster_tui.planning.request import Particulars, PlanRequest, Totals
from cluster_tui.planning.search import SlotSearch
from cluster_tui.planning.spans import FOREVER
from cluster_tui.planning.spec import JobSpec
from cluster_tui.planning.typed_values import parse_features

_PLAIN_FEATURES = re.compile(r"[\w.+-]+([,&][\w.+-]+)*|[\w.+-]+(\|[\w.+-]+)*")
_MOST_LAYOUTS = 8


class Estimate(NamedTuple):
    plan: Plan
    assumptions: Sequence[str]


class Layouts:
    """A layout spreads a job evenly over some number of nodes."""

    def __init__(self, calendar: ClusterCalendar, *, by_features: bool) -> None:
        """`by_features` says that a job's constraint names features that the nodes list."""
        self.calendar = calendar
        self._by_features = by_features

    def in_default_partition(self, component: Component) -> Component:
        """Names the default partition if the job would go there.

        It would not if it has a reservation, if the scheduler finds a place by itself, or if the
        default queue only routes to others.
        """
        snapshot = self.calendar.snapshot
        default = next((each.name for each in snapshot.partitions if each.default), "")
        has_nodes = any(default in node.partitions for node in snapshot.nodes)
        if component.partitions or component.reservation or not has_nodes:
            return component
        return replace(component, partitions=(default,))

    def with_default_walltime(self, component: Component) -> Component:
        """Gives a job without a walltime its partition's default, or else an hour."""
        by_name = self.calendar.snapshot.partition_by_name
        partitions = [by_name[name] for name in component.partitions if name in by_name]
        defaults = (partition.default_time or partition.time_limit for partition in partitions)
        default = min(filter(None, defaults), default=HOUR)
        for each in (each for each in partitions if not each.default_time):
            holder = self.calendar.holder(each.name, component.account, component.qos)
            binding = self.calendar.limit_use.book.binding(holder)
            default = min([default, *(it.amount for it in binding if it.resource == WALLTIME)])
        walltime = component.walltime or min(default, UNLIMITED)
        if component.least_walltime:  # the scheduler shortens it to the limit
            longest = max((each.time_limit or UNLIMITED for each in partitions), default=UNLIMITED)
            walltime = max(min(walltime, longest), component.least_walltime)
        return replace(component, walltime=walltime)

    def fitting(self, component: Component) -> JobSpec | None:
        """Returns the layout with the fewest nodes that could ever run."""
        specs = self._specs(component)
        return next((spec for spec in specs if not objection(self.search(component, spec))), None)

    def why_none_fits(self, component: Component) -> str:
        found = objection(self.search(component, next(self._specs(component))))
        return found.words if found else ""

    def soonest(self, component: Component) -> JobSpec:
        """Returns the layout that can start first. Of those that tie, it has the fewest nodes."""
        starts, specs = [], list(self._specs(component))
        if len(specs) == 1:
            return specs[0]
        for spec in specs:
            if slot := self.search(component, spec).first():
                starts.append((slot.start, spec))
                if slot.start <= max(self.calendar.now, spec.start or 0):
                    break
        if not starts:
            return self.fitting(component) or specs[0]
        return min(starts, key=lambda pair: pair[0])[1]

    def deciding(self, components: Sequence[Component]) -> tuple[Component, JobSpec]:
        """Returns the component that can start last, with its defaults, and its layout."""
        settled = [
            self.with_default_walltime(self.in_default_partition(each)) for each in components
        ]
        layouts = [(component, self.soonest(component)) for component in settled]
        if len(layouts) == 1:
            return layouts[0]
        slots = [self.search(*layout).first() for layout in layouts]
        starts = [slot.start if slot else FOREVER for slot in slots]
        return layouts[starts.index(max(starts))]

    def estimate(self, job: EffectiveRequest) -> Estimate:
        """Returns the job's plan, worked out as far as its answer."""
        request = self.request(*self.deciding(job.components))
        plan = next(plan for plan in plans([self.calendar], request) if plan.answer)
        return Estimate(plan, self.assumptions(job, request.walltime))

    def search(self, component: Component, spec: JobSpec) -> SlotSearch:
        """Searches for the spec's slots. A job without a walltime is taken to last one second."""
        request = self.request(component, replace(spec, walltime=spec.walltime or 1))
        request = replace(request, as_job=True, takes_slices=True)  # as the scheduler would
        return SlotSearch(Candidates([self.calendar], request), request)

    def assumptions(self, request: EffectiveRequest, walltime: int) -> list[str]:
        """Says what a plan with that walltime takes for granted, or leaves out."""
        components, words = request.components, []
        if request.array:
            words.append("For one task.")
        if not components[0].walltime:
            words.append(f"If it gets {format_duration(walltime)}, as it names no time.")
        if request.dependency:
            words.append("If nothing else must end first.")
        if len(components) > 1:
            words.append("This is for the component that waits longest; the job may start later.")
        elif len((components[0].size or Size()).node_counts) > 1:
            words.append("If spread evenly; the scheduler may find room sooner.")
        uncounted = [option for each in components for option in each.uncounted]
        uncounted += (each.constraint for each in components if not self.counts_constraint(each))
        if listed := ", ".join(dict.fromkeys(filter(None, uncounted))):
            words.append(f"Not counted: {clean(listed)}.")
        return words

    def request(self, component: Component, spec: JobSpec) -> PlanRequest:
        request = PlanRequest.for_job(spec, self.calendar.now)
        known = self.calendar.snapshot.node_by_name
        size, nodes = component.size or Size(), spec.node_count
        step = 1 if size.tasks_per_node else size.cores_per_task or 1
        totals = Totals(
            size.cores(nodes), size.gpus(nodes), size.memory(nodes), size.node_counts[-1], step
        )
        request = replace(
            request,
            avoided=tuple(filter(known.get, component.excluded)),
            totals=totals if component.size != Size() else Totals(),
            particulars=Particulars(*(getattr(component, name) for name in Particulars._fields)),
            reservation=component.reservation,
        )
        if self.counts_constraint(component):
            request = replace(request, features=parse_features(component.constraint))
        if self.calendar.timing.mixes_partitions:
            request = replace(request, details=BookingOptions(queue=spec.qos))
        return request

    def counts_constraint(self, component: Component) -> bool:
        return self._by_features and bool(_PLAIN_FEATURES.fullmatch(component.constraint))

    def _specs(self, component: Component) -> Iterator[JobSpec]:
        size = component.size or Size()
        for nodes in self._node_counts(size, component):
            yield component.placed(size.spread_over(nodes))

    def _node_counts(self, size: Size, component: Component) -> list[int]:
        """Returns a few numbers: those that just fill each kind of node, and their doubles."""
        allowed = size.node_counts
        if len(allowed) == 1:
            return [allowed[0]]
        kinds = {
            (node.cores_total - node.cores_out, node.gpus_total)
            for node in self.calendar.snapshot.nodes
            if not component.partitions or not set(component.partitions).isdisjoint(node.partitions)
        }
        cores, gpus = size.cores(allowed[0]), size.gpus(allowed[0])
        filling = {
            max(ceil(cores / node_cores), ceil(gpus / (node_gpus or 1)), allowed[0])
            for node_cores, node_gpus in kinds
            if node_cores > 0 and (node_gpus or not gpus)
        }
        doubled = (min(filling, default=allowed[0]) * 2**power for power in range(_MOST_LAYOUTS))
        counts = dict.fromkeys(min(count, allowed[-1]) for count in (*sorted(filling), *doubled))
        return sorted(list(counts)[:_MOST_LAYOUTS])
