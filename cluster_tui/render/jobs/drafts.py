"""A job that is about to be submitted: when it could start, its command and its script."""

import re
from collections.abc import Iterator

from rich.cells import chop_cells

from cluster_tui.batch.layouts import Estimate
from cluster_tui.model.text import clean
from cluster_tui.planning.answer import Verdict
from cluster_tui.render.forecast import planned_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import plain, span
from cluster_tui.render.layout.page import Page
from cluster_tui.render.plan.words import place_words, start_words, why_no_start, why_then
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
    elif answer := (plan := estimate.plan).answer:
        if slot := answer.slot:
            is_later = answer.verdict is Verdict.LATER
            lead = (
                "not before " if answer.verdict is not Verdict.NOW and not answer.complete else ""
            )
            start = plain(start_words(slot, plan, distance=is_later))
            yield f"{lead}{start}, on {place_words(slot, plan)}"
            yield why_then(answer, plan)
            yield planned_words(plan.likely, plan.calendars[0].now, answer.start)
        else:
            yield why_no_start(answer)
        yield " ".join([*answer.unknowns, *estimate.assumptions])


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


def estimate_sentences(draft: Draft, estimate: Estimate | None) -> str:
    """Says it in one text. Why there is no start is among the draft's remarks already."""
    if estimate and (answer := estimate.plan.answer) and not answer.slot and draft.remarks:
        return "not known"
    return "; ".join(words.rstrip(".") for words in estimate_words(draft, estimate) if words)
