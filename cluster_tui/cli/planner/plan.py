"""`cluster-tui plan`, which stands in for funk."""

import asyncio
import json
import re
import shutil
import time
from argparse import Namespace
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from difflib import get_close_matches
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cluster_tui.cli.learning import learn
from cluster_tui.cli.planner import reservations
from cluster_tui.cli.polling import poll_all, remark_on
from cluster_tui.cli.terminal import output, signals
from cluster_tui.cli.terminal.asking import agreed, can_ask, fact_lines
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.terminal.streams import note_result_on_cluster
from cluster_tui.cli.wiring import chosen_filter, chosen_sources
from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import CONFIGURATION, GROUPS, NODES, POLL
from cluster_tui.model.errors import ClusterTuiError, InputError, RefusedError, SchedulerError
from cluster_tui.model.filter import Filter
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import format_full
from cluster_tui.planning.plan import FIRST, MOST_SLOTS, Plan, plans
from cluster_tui.planning.request import CAPABILITIES, RequestError
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.render.documents import list_document
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.plan.bookings import booked_facts, proposal_facts
from cluster_tui.render.plan.document import plan_content
from cluster_tui.render.plan.summary import Summary
from cluster_tui.render.plan.timeline import Timeline, first_axis, gantt_nodes, name_width
from cluster_tui.render.plan.words import place_words, why_no_start
from cluster_tui.services.booking import Booked, book
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast.for_plans import wants_forecast, with_forecast
from cluster_tui.services.forecast.forecasts import Forecasts
from cluster_tui.services.logins import logged_in
from cluster_tui.services.planner import Planner, calendars_for, now_and_lead, without_absent
from cluster_tui.services.proposal import Proposal, SlotLostError, propose
from cluster_tui.services.source import Origin, Source

if TYPE_CHECKING:
    from cluster_tui.cli.planner.for_job import PlannedJob

_FLAGS = {
    "nodes": "-N",
    "memory": "--mem",
    "features": "--feature",
    "start": "--startdate",
    "end": "--enddate",
    "name": "--job_name",
    "options": "--submission_opts",
}
_DIFFERENT_IN_SBATCH = {
    "walltime": ("-w", "Here -w is the walltime; for sbatch's -w, write --nodelist"),
    "queue": ("-q", "Here -q is the queue or partition; for sbatch's -q, write --qos"),
    "partition": ("-q", "Here -q is the queue or partition; for sbatch's -q, write --qos"),
    "subnet": ("-n", "Here -n is a subnet; for sbatch's -n, write --ntasks"),
}
_USUAL_ROWS = 4
_MOST_GANTT_ROWS = 40


def run(arguments: Namespace) -> None:
    try:
        _PlanCommand(arguments).start()
    except RequestError as error:
        words = f"{_FLAGS.get(error.field, f'--{error.field}')}: {error}"
        flag, advice = _DIFFERENT_IN_SBATCH.get(error.field, ("", ""))
        raise InputError(f"{words}. {advice}" if flag in arguments.typed_flags else words) from None


def _typed_request(arguments: Namespace) -> TypedRequest:
    given = vars(arguments)
    flagged = [spelling for flag, spelling in CAPABILITIES.items() if given[flag]]
    texts = {field.name: given.get(field.name) or "" for field in fields(TypedRequest)}
    for key in ("resources", "blacklist", "partition"):
        texts[key] = ",".join(given[key])
    texts["features"] = ",".join([*arguments.feature, *flagged])
    texts["charter"] = "yes" if arguments.charter else ""
    texts["vlan"] = "yes" if arguments.kavlan else ""
    return TypedRequest(**texts)


def _with_p_flag(
    typed_request: TypedRequest, text: str, snapshots: Sequence[Snapshot]
) -> TypedRequest:
    """Reads `-p` as a partition, as sbatch and our other commands do, or else as funk's program."""
    known = {name.lower() for snapshot in snapshots for name in snapshot.partition_by_name}
    name = text.strip()
    is_a_name = re.fullmatch(r"[\w.+-]+(,[\w.+-]+)*", name)
    if is_a_name and known.intersection(name.lower().split(",")):
        return replace(
            typed_request, partition=",".join(filter(None, [typed_request.partition, name]))
        )
    close = get_close_matches(name.lower(), known, n=1, cutoff=0.8)
    if is_a_name and close and not shutil.which(name):
        raise InputError(
            f"-p: there is no partition {name}; did you mean {close[0]}? "
            f"For a program of that name, write --program {name}"
        )
    return replace(typed_request, program=text)


class _PlanCommand:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._typed_request = _typed_request(arguments)
        self._terms = chosen_filter(arguments)
        self._writes_json = bool(arguments.json or arguments.json_file)
        self._books_without_asking = arguments.book or (arguments.yes and not self._writes_json)
        self._clusters: list[Cluster] = []
        self._planners: list[Planner] = []
        self._job: PlannedJob | None = None

    def start(self) -> None:
        arguments = self._arguments
        sources = chosen_sources(arguments)
        if _describes_a_job(arguments):
            self._check_for_a_job(len(sources))
        elif all(source.origin is Origin.LIVE for source in sources):
            self._typed_request.request(int(time.time()))  # finds mistakes before any query
        if arguments.book and all(source.settings.read_only for source in sources):
            sources[0].check_changeable(sources[0].name)
        if arguments.plots and not find_spec("matplotlib"):
            raise InputError("--plots needs Matplotlib: install cluster-tui with its extra [plot]")
        with logged_in(sources):
            self._clusters = poll_all(sources, self._open)
            self._planners.sort(key=lambda planner: self._clusters.index(planner.cluster))
            remark_on(self._clusters)
            if arguments.list or arguments.cancel:
                snapshots = [cluster.snapshot for cluster in self._clusters]
                reservations.run(arguments, self._planners, snapshots)
                return
            snapshots = [planner.cluster.snapshot for planner in self._planners]
            for text in arguments.either:
                self._typed_request = _with_p_flag(self._typed_request, text, snapshots)
            if _describes_a_job(arguments):
                from cluster_tui.cli.planner.for_job import planned_job  # slow to import

                self._job = signals.run(
                    planned_job(arguments, self._typed_request, self._planners[0])
                )
                self._typed_request = self._job.typed_request
            while not self._attempt():
                pass

    def _check_for_a_job(self, clusters: int) -> None:
        arguments = self._arguments
        if arguments.charter and (arguments.script or "").isdecimal():
            raise InputError("here -c means outside working hours; for sbatch's -c, write --cores")
        if arguments.script and (arguments.yes or arguments.book):
            raise InputError(
                f"a script is not booked; `cluster-tui submit {arguments.script}` sends it"
            )
        if clusters > 1:
            raise InputError(
                "a script or sbatch's options are for one cluster; name it with --cluster"
            )

    async def _open(self, cluster: Cluster) -> None:
        with suppress(SchedulerError):  # the poll hits the same error, and records it
            await cluster.scheduler()
        cluster.require(Capability.PLAN)
        snapshot = await cluster.collect(POLL, set(POLL) - {CONFIGURATION})
        if not snapshot.has(NODES):
            raise SchedulerError(f"there is no list of nodes: {snapshot.reading(NODES).error}")
        if Filter(self._terms).needs_memberships:
            await cluster.fetch(GROUPS)
        self._planners.append(await Planner.open(cluster))

    def _attempt(self) -> bool:
        """Plans, shows and books. Returns False if the slot was lost while the user was asked."""
        plan = self._plan()
        self._show(plan)
        breach = plan.answer.breach if plan.answer else None
        is_hopeless = breach and breach.is_final and not plan.can_reserve
        obstacle = self._booking_obstacle(plan)
        if self._arguments.script or plan.request.reservation or is_hopeless or obstacle:
            self._save(plan, None, [])
            self._print_json(plan, None, [])
            if plan.slot and self._books_without_asking:
                cause = obstacle or (plan.answer.cause if plan.answer else "")
                raise RefusedError(f"nothing is booked. {cause or 'It is reserved already.'}")
            if plan.slot is None:
                raise RefusedError(f"no slot. {plan.cause}" if self._is_terse else "no slot")
            return True
        if plan.slot and self._only_advises(plan) and not self._writes_json:
            sources = (planner.cluster.source for planner in self._planners)
            if all(map(_can_book, sources)) and not self._is_terse:
                remark(
                    "`cluster-tui submit` sends such a job; -y books the nodes for one that sleeps"
                )
            return True
        proposal = None
        if plan.slot:
            proposal = signals.run(propose(self._planners, plan.slot, plan.request.details))
        booked: list[Booked] = []
        self._save(plan, proposal, booked)  # a file that cannot be written stops it before booking
        try:
            if proposal is None:
                raise RefusedError(f"no slot. {plan.cause}" if self._is_terse else "no slot")
            if self._confirmed(proposal, plan):
                booked = signals.run(_book_to_the_end(proposal))
        except ClusterTuiError as error:
            if isinstance(error, SlotLostError) and not self._books_without_asking:
                remark(f"{error}; planning again")
                return False
            self._print_json(plan, proposal, booked)
            raise
        self._write(fact_lines(booked_facts(booked)))
        self._print_json(plan, proposal, booked)
        if booked:
            note_result_on_cluster(f"booked {', '.join(result.booking.id for result in booked)}")
        self._save(plan, proposal, booked)
        return True

    @property
    def _is_terse(self) -> bool:
        return bool(self._arguments.quiet or self._arguments.json)

    def _plan(self) -> Plan:
        request = self._typed_request.request(*now_and_lead(self._planners))
        names = {cluster.snapshot.name for cluster in self._clusters}
        request = without_absent(request, names - {planner.name for planner in self._planners})
        if self._job:
            request = self._job.completed(request)
        if self._terms:
            request = replace(request, only=self._matching_nodes())
        stages = plans(calendars_for(self._planners, request), request)
        plan = deque(stages, maxlen=1)[0]  # the last stage is the finished plan
        if self._books_without_asking or not wants_forecast(plan):
            return plan
        forecasts = {planner.name: Forecasts(planner.cluster) for planner in self._planners}
        for calendar in plan.calendars:
            signals.run(learn(forecasts[calendar.name]))
        return with_forecast(plan, forecasts)

    def _matching_nodes(self) -> frozenset[tuple[str, str]]:
        """Returns the cluster and the name of each node that --filter lets through."""
        indexes = {
            planner.name: SearchIndex(planner.cluster.snapshot) for planner in self._planners
        }
        return frozenset(
            (cluster, node.name)
            for cluster, index in indexes.items()
            for node in select(index, Filter(self._terms)).nodes
        )

    def _show(self, plan: Plan) -> None:
        arguments = self._arguments
        if not arguments.quiet:
            for words in (*(self._job.remarks if self._job else ()), *plan.remarks):
                remark(words)
            most = MOST_SLOTS if arguments.verbose else _USUAL_ROWS
            self._write(list(Summary(plan, output.table_width(), most).lines()))
        elif slot := plan.slot_named(FIRST):
            self._write([span(f"{format_full(slot.start)} {place_words(slot, plan)}")])
        elif plan.slot and plan.answer:
            remark(why_no_start(plan.answer))
        if arguments.verbose:
            self._write([[], *_charts(plan)])
        if arguments.plots:
            from cluster_tui.render.plan.plots import write_plots

            try:
                remark(f"wrote {' and '.join(map(str, write_plots(plan)))}")
            except OSError as error:
                raise InputError(f"cannot write {error.filename}: {error.strerror}") from error

    def _booking_obstacle(self, plan: Plan) -> str:
        used = {each.cluster for each in plan.slot.cluster_slots} if plan.slot else set()
        rules = (planner.rules.timing for planner in self._planners if planner.name in used)
        return next(filter(None, (timing.booking_obstacle for timing in rules)), "")

    def _only_advises(self, plan: Plan) -> bool:
        """A user who cannot reserve is not offered a booking, which would be a job that sleeps."""
        return plan.is_for_a_job and not (plan.can_reserve or self._books_without_asking)

    def _confirmed(self, proposal: Proposal, plan: Plan) -> bool:
        """Shows the proposal and says whether to book it, asking the user where that is due."""
        can_book = all(_can_book(step.planner.cluster.source) for step in proposal.steps)
        asks = can_book and can_ask() and not (self._books_without_asking or self._writes_json)
        if self._only_advises(plan):  # the proposal is then made only for the JSON
            return False
        if asks or not self._arguments.quiet:
            self._write([[], *fact_lines(proposal_facts(proposal))])
        if self._books_without_asking:
            proposal.check_changeable()
            return True
        if can_book and not (asks or self._is_terse or self._writes_json):
            remark("nothing is booked; -y books it")
        return asks and agreed("Book it?")

    def _write(self, lines: Sequence[Line]) -> None:
        if not self._arguments.json:
            output.write(lines, self._arguments.color)

    def _json(self, plan: Plan, proposal: Proposal | None, booked: Sequence[Booked]) -> str:
        content = plan_content(plan, self._typed_request, proposal, booked)
        return json.dumps(
            list_document([cluster.snapshot for cluster in self._clusters], **content)
        )

    def _print_json(self, plan: Plan, proposal: Proposal | None, booked: Sequence[Booked]) -> None:
        if self._arguments.json:
            print(self._json(plan, proposal, booked))

    def _save(self, plan: Plan, proposal: Proposal | None, booked: Sequence[Booked]) -> None:
        if path := self._arguments.json_file:
            try:
                path.write_text(self._json(plan, proposal, booked) + "\n", encoding="utf-8")
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from error


def _can_book(source: Source) -> bool:
    return not (source.is_saved or source.anonymizer)


async def _book_to_the_end(proposal: Proposal) -> list[Booked]:
    """Books the slot. After any number of signals, what was booked is still released."""
    try:
        return await book(proposal)
    except asyncio.CancelledError:
        raise RefusedError("interrupted; nothing is booked") from None


def _charts(plan: Plan) -> list[Line]:
    slot, option = plan.ranked[0] if plan.ranked else (None, None)
    margin, hosts = name_width(plan), gantt_nodes(plan, slot, option)[:_MOST_GANTT_ROWS]
    axis = first_axis(plan, slot, max(8, output.screen_width() - margin - 1))
    timeline = Timeline(plan, (slot, option), hosts, axis, margin, chart_height=4)
    legend = span(" ") + timeline.legend(0, timeline.height)
    return [*map(timeline.line, range(timeline.height)), legend]


def _describes_a_job(arguments: Namespace) -> bool:
    """Says whether the arguments have to be read as `submit` reads them."""
    in_megabytes = re.fullmatch(r"\d+", arguments.memory or "")
    is_a_range = re.fullmatch(r"\d+-\d+", arguments.nodes or "")
    return any(
        (arguments.script, arguments.sbatch_options, arguments.tasks, in_megabytes, is_a_range)
    )
