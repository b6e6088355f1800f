"""A job that is about to be submitted: when it could start, its command and its script."""

import re
from collections.abc import Iterator

from rich.cells import chop_cells

from cluster_tui.batch.layouts import Estimate
from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import plain, span
from cluster_tui.render.layout.page import Page
from cluster_tui.render.plan.words import place_words, start_words
from cluster_tui.services.jobs.draft import Draft

_DIRECTIVE = re.compile(r"#(?:[A-Z]+|\$) ")
_MOST_LINES, _MOST_COMMANDS = 2_000, 5


def estimate_words(draft: Draft, estimate: Estimate | None) -> Iterator[str]:
    """Yields the lines that say when the job could start, and what that assumes."""
    if draft.refusals:
        yield "Never, as it stands."
    elif draft.problems.keys() - {"command"}:
        yield "Not known until the fields are right."
    elif why := draft.why_no_estimate:
        yield f"No estimate: {why}."
    elif estimate is None:
        yield "…"
    elif (plan := estimate.plan).slot is None:
        yield plan.cause
    else:
        first = plain(start_words(plan.slot, plan, distance=plan.slot.start > plan.request.soonest))
        yield f"{first}, on {place_words(plan.slot, plan)}"
        behind = plan.behind
        if behind and behind.slot and behind.slot.start > plan.slot.start:
            later = plain(start_words(behind.slot, plan, distance=True))
            bound = "" if behind.complete else "not before "
            yield f"Behind the queue: {bound}{later}"
        yield " ".join(estimate.assumptions)


def add_commands(page: Page, draft: Draft) -> None:
    for command in draft.commands[:_MOST_COMMANDS]:
        page.text(clean(command), styles.ACCENT)
    if (more := len(draft.commands) - _MOST_COMMANDS) > 0:
        page.text(f"and {more} more, for the other tasks", styles.FAINT)


def add_script(page: Page, script: str) -> None:
    lines = script.removesuffix("\n").split("\n")
    for line in lines[:_MOST_LINES]:
        if _DIRECTIVE.match(line):
            style = styles.ACCENT
        elif line.startswith("#"):
            style = styles.FAINT
        else:
            style = styles.PLAIN
        parts = chop_cells(clean(line.expandtabs()), max(8, page.width - 3)) or [""]
        for position, part in enumerate(parts, 1):
            wrap_mark = "↩" if position < len(parts) else ""
            page.add(span(part, style) + span(wrap_mark, styles.FAINT))
    if len(lines) > _MOST_LINES:
        page.text(f"and {len(lines) - _MOST_LINES:,} more lines", styles.FAINT)
