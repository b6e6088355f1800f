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

from cluster_tui.cli.planner import reservations
from cluster_tui.cli.polling import poll_all, remark_on
from cluster_tui.cli.terminal import output, signals
from cluster_tui.cli.terminal.asking import agreed, can_ask, fact_lines
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.terminal.streams import result_stands
from cluster_tui.cli.wiring import chosen_filter, chosen_sources
from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import CONFIGURATION, GROUPS, NODES, POLL
from cluster_tui.model.errors import ClusterTuiError, InputError, RefusedError, SchedulerError
from cluster_tui.model.filter import Filter
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import format_full
from cluster_tui.planning.plan import MOST_SLOTS, Plan, plans
from cluster_tui.planning.request import CAPABILITIES, RequestError
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.render.documents import list_document
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.plan.bookings import booked_facts, proposal_facts
from cluster_tui.render.plan.document import plan_content
from cluster_tui.render.plan.summary import Summary
from cluster_tui.render.plan.timeline import Timeline, first_axis, gantt_hosts, name_width
from cluster_tui.render.plan.words import place_words
from cluster_tui.services.booking import Booked, book
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.logins import logged_in
from cluster_tui.services.planner import Planner, calendars_for, clock, without_absent
from cluster_tui.services.proposal import Proposal, SlotLostError, propose
from cluster_tui.services.source import Origin

_FLAGS = {
    "nodes": "-N",
    "memory": "--mem",
    "features": "--feature",
    "start": "--startdate",
    "end": "--enddate",
    "name": "--job_name",
    "options": "--submission_opts",
}
_USUAL_ROWS = 4
_MOST_GANTT_ROWS = 40


def run(arguments: Namespace) -> None:
    try:
        _PlanCommand(arguments).start()
    except RequestError as error:
        raise InputError(f"{_FLAGS.get(error.field, f'--{error.field}')}: {error}") from None


def _typed_request(arguments: Namespace) -> TypedRequest:
    given = vars(arguments)
    flagged = [spelling for flag, spelling in CAPABILITIES.items() if given[flag]]
    return TypedRequest(
        **{each.name: given.get(each.name) or "" for each in fields(TypedRequest)}
        | {key: ",".join(given[key]) for key in ("resources", "blacklist", "partition")}
        | {"features": ",".join([*arguments.feature, *flagged])}
        | {"charter": "yes" * arguments.charter, "vlan": "yes" * arguments.kavlan}
    )


def _with_p(typed_request: TypedRequest, text: str, snapshots: Sequence[Snapshot]) -> TypedRequest:
    """`-p` is the partition for sbatch and for our other commands, but the program for funk."""
    known = {name.lower() for snapshot in snapshots for name in snapshot.partition_by_name}
    is_a_name = re.fullmatch(r"[\w.+-]+(,[\w.+-]+)*", name := text.strip())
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
        self._unasked = arguments.book or (arguments.yes and not self._writes_json)
        self._clusters: list[Cluster] = []
        self._planners: list[Planner] = []

    def start(self) -> None:
        arguments = self._arguments
        sources = chosen_sources(arguments)
        if all(source.origin is Origin.LIVE for source in sources):
            self._typed_request.request(int(time.time()))  # a mistake costs the scheduler nothing
        if arguments.book and all(source.settings.read_only for source in sources):
            sources[0].check_changeable(sources[0].name)
        if arguments.plots and not find_spec("matplotlib"):
            raise InputError("--plots needs Matplotlib: install cluster-tui with its extra [plot]")
        with logged_in(sources):
            self._clusters = poll_all(sources, self._open)
            self._planners.sort(key=lambda planner: self._clusters.index(planner.cluster))
            remark_on(self._clusters)
            if arguments.list or arguments.cancel:
                snapshots = [each.snapshot for each in self._clusters]
                reservations.run(arguments, self._planners, snapshots)
                return
            snapshots = [each.cluster.snapshot for each in self._planners]
            for text in arguments.either:
                self._typed_request = _with_p(self._typed_request, text, snapshots)
            while not self._attempt():
                pass

    async def _open(self, cluster: Cluster) -> None:
        with suppress(SchedulerError):  # the poll meets it again, and notes it
            await cluster.scheduler()
        cluster.require(Capability.PLAN)
        snapshot = await cluster.collect(POLL, set(POLL) - {CONFIGURATION})
        if not snapshot.has(NODES):
            raise SchedulerError(f"there is no list of nodes: {snapshot.reading(NODES).error}")
        if Filter(self._terms).needs_memberships:
            await cluster.fetch(GROUPS)
        self._planners.append(await Planner.open(cluster))

    def _attempt(self) -> bool:
        """False if the slot went while the user was thinking."""
        plan = self._plan()
        self._show(plan)
        proposal = plan.slot and signals.run(
            propose(self._planners, plan.slot, plan.request.details)
        )
        booked: list[Booked] = []
        self._save(plan, proposal, booked)  # a file that cannot be written stops it before booking
        try:
            if proposal is None:
                raise RefusedError(f"no slot. {plan.cause}" if self._is_terse else "no slot")
            if self._confirmed(proposal):
                booked = signals.run(_book_to_the_end(proposal))
        except ClusterTuiError as error:
            if isinstance(error, SlotLostError) and not self._unasked:
                remark(f"{error}; planning again")
                return False
            self._print_json(plan, proposal, booked)
            raise
        self._write(fact_lines(booked_facts(booked)))
        self._print_json(plan, proposal, booked)
        if booked:
            result_stands(f"booked {', '.join(each.booking.id for each in booked)}")
        self._save(plan, proposal, booked)
        return True

    @property
    def _is_terse(self) -> bool:
        return bool(self._arguments.quiet or self._arguments.json)

    def _plan(self) -> Plan:
        request = self._typed_request.request(*clock(self._planners))
        down = {each.snapshot.name for each in self._clusters} - {p.name for p in self._planners}
        request = without_absent(request, down)
        if self._terms:
            indexes = {p.name: SearchIndex(p.cluster.snapshot) for p in self._planners}
            chosen = Filter(self._terms)
            only = (
                (name, n.name) for name, each in indexes.items() for n in select(each, chosen).nodes
            )
            request = replace(request, only=frozenset(only))
        return deque(plans(calendars_for(self._planners, request), request), maxlen=1)[0]

    def _show(self, plan: Plan) -> None:
        arguments = self._arguments
        if not arguments.quiet:
            for words in plan.remarks:
                remark(words)
            most = MOST_SLOTS if arguments.verbose else _USUAL_ROWS
            self._write(list(Summary(plan, output.table_width(), most).lines()))
        elif plan.slot:
            self._write([span(f"{format_full(plan.slot.start)} {place_words(plan.slot, plan)}")])
        if arguments.verbose:
            self._write([[], *_charts(plan)])
        if arguments.plots:
            from cluster_tui.render.plan.plots import write_plots

            try:
                remark(f"wrote {' and '.join(map(str, write_plots(plan)))}")
            except OSError as error:
                raise InputError(f"cannot write {error.filename}: {error.strerror}") from error

    def _confirmed(self, proposal: Proposal) -> bool:
        sources = [step.planner.cluster.source for step in proposal.steps]
        real = all(each.origin is not Origin.SAVED and not each.anonymizer for each in sources)
        asks = real and can_ask() and not (self._unasked or self._writes_json)
        if asks or not self._arguments.quiet:
            self._write([[], *fact_lines(proposal_facts(proposal))])
        if self._unasked:
            proposal.check_live()
            return True
        if real and not (asks or self._is_terse or self._writes_json):
            remark("nothing is booked; -y books it")
        return asks and agreed("Book it?")

    def _write(self, lines: Sequence[Line]) -> None:
        if not self._arguments.json:
            output.write(lines, self._arguments.color)

    def _json(self, plan: Plan, proposal: Proposal | None, booked: Sequence[Booked]) -> str:
        content = plan_content(plan, self._typed_request, proposal, booked)
        return json.dumps(list_document([each.snapshot for each in self._clusters], **content))

    def _print_json(self, plan: Plan, proposal: Proposal | None, booked: Sequence[Booked]) -> None:
        if self._arguments.json:
            print(self._json(plan, proposal, booked))

    def _save(self, plan: Plan, proposal: Proposal | None, booked: Sequence[Booked]) -> None:
        if path := self._arguments.json_file:
            try:
                path.write_text(self._json(plan, proposal, booked) + "\n", encoding="utf-8")
            except OSError as error:
                raise InputError(f"cannot write {path}: {error.strerror}") from error


async def _book_to_the_end(proposal: Proposal) -> list[Booked]:
    """A signal lets it release what it has booked, however often it comes."""
    try:
        return await book(proposal)
    except asyncio.CancelledError:
        raise RefusedError("interrupted; nothing is booked") from None


def _charts(plan: Plan) -> list[Line]:
    slot, option = plan.ranked[0] if plan.ranked else (None, None)
    margin, hosts = name_width(plan), gantt_hosts(plan, slot, option)[:_MOST_GANTT_ROWS]
    axis = first_axis(plan, slot, max(8, output.screen_width() - margin - 1))
    timeline = Timeline(plan, (slot, option), hosts, axis, margin, chart_height=4)
    legend = span(" ") + timeline.legend(0, timeline.height)
    return [*map(timeline.line, range(timeline.height)), legend]
