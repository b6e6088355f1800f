"""What is about to be booked, what was, and the list of a user's bookings."""

import math
from collections.abc import Iterator, Sequence

from rich.style import Style

from cluster_tui.model.booking import Booking
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.text import clean
from cluster_tui.model.units import format_full, format_zoned
from cluster_tui.render.layout import styles
from cluster_tui.services.booking import Booked
from cluster_tui.services.proposal import Proposal, Step

Fact = tuple[str, str, Style]
BOOKING_TITLES = ("ID", "CLUSTER", "NAME", "START", "END", "KIND", "NODES")


def proposal_facts(proposal: Proposal) -> Iterator[Fact]:
    slot = proposal.slot
    yield "From", format_full(slot.start), styles.BOLD
    yield "To", format_full(slot.end), styles.PLAIN
    for step in proposal.steps:
        extras = "".join(f" + {number} {kind}" for kind, number in step.request.extras)
        yield "On", f"{step.planner.name}: {compress_hosts(step.nodes)}{extras}", styles.PLAIN
        yield "Displaces", _displaced(step), styles.WARNING
        for command in step.commands():
            yield "Runs", clean(command), styles.ACCENT
        lines = step.job.draft.script.splitlines() if step.job else []
        for position, line in enumerate(lines):
            yield "" if position else "Script", clean(line), styles.PLAIN
    for note in dict.fromkeys(step.order.note for step in proposal.steps if step.order):
        yield "", note, styles.FAINT
    for caveat in dict.fromkeys(step.caveat for step in proposal.steps):
        sentence = f"{caveat[0].upper()}{caveat[1:]}." if caveat else ""
        yield "No guarantee", sentence, styles.WARNING


def _displaced(step: Step) -> str:
    """Names the besteffort jobs that would have to give way to the step."""
    on_node = step.planner.cluster.snapshot.jobs_by_node
    jobs = (job for name in step.nodes for job in on_node.get(name, ()) if job.gives_way)
    ids = {job.short_id: None for job in jobs if (job.end or math.inf) > step.request.start}
    return f"besteffort work: {', '.join(ids)}" if ids else ""


def booked_facts(booked: Sequence[Booked]) -> Iterator[Fact]:
    for result in booked:
        step, booking = result.step, result.booking
        start = "" if booking.start is None else f" from {format_full(booking.start)}"
        what = f"{booking.id} on {step.planner.name}: {compress_hosts(step.nodes)}{start}"
        if step.caveat:
            yield "Submitted", f"{what}, with no guarantee", styles.WARNING
        else:
            yield "Booked", what, styles.FREE
        yield "Program", f"job {result.job}" if result.job else "", styles.PLAIN
        yield from (("", remark, styles.WARNING) for remark in result.remarks)
        yield "To use it", result.usage, styles.PLAIN


def sharing_facts(booking: Booking) -> list[Fact]:
    words = f"It is for {', '.join(booking.owners)}, and goes for all of them."
    return [("Shared", words, styles.WARNING)] if len(booking.owners) > 1 else []


def booking_row(cluster: str, booking: Booking, now: float) -> tuple[str, ...]:
    start, end = (
        "not known" if moment is None else format_zoned(moment, now)
        for moment in (booking.start, booking.end)
    )
    if not booking.guaranteed:
        kind = "no guarantee"
    elif booking.start is not None and booking.start <= now:
        kind = "begun"
    else:
        kind = "reserved"
    return booking.id, cluster, booking.name, start, end, kind, compress_hosts(booking.nodes)
