"""The page about the polls themselves: what went wrong, and what was asked."""

import time
from collections.abc import Iterable

from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.model.units import format_distance, format_time
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import fit, span
from cluster_tui.render.layout.page import Page
from cluster_tui.services.source import Source
from cluster_tui.transport.journal import JournalEntry

_COMMAND_COLUMN = 19


def notices_page(snapshot: Snapshot, source: Source, width: int, now: float) -> Page:
    page = Page(width)
    page.title("Notices")
    for notice in snapshot.notices:
        page.text(notice, styles.WARNING)
    if not snapshot.notices:
        page.text("None: every reply was read in full.", styles.FAINT)
    page.title("Last good reply")
    for query in dict.fromkeys((*POLL, *snapshot.readings)):
        if (taken := snapshot.reading(query).taken_at) is not None:
            page.fact(query.name, f"{format_time(taken, now)} ({format_distance(taken, now)})")
        elif query in snapshot.readings:
            page.fact(query.name, "none", styles.WARNING)
    if source.journal:
        page.title("Recent commands")
        anonymized = source.anonymizer is not None
        if source.shared and source.shared.problem and not anonymized:
            words = f"Replies are not shared between your windows: {source.shared.problem}"
            page.text(clean(words), styles.FAINT)
        _add_commands(page, reversed(source.journal.entries), anonymized=anonymized)
    return page


def _add_commands(page: Page, entries: Iterable[JournalEntry], *, anonymized: bool) -> None:
    """Lists the commands. Anonymizing omits arguments and errors, which may hold real names."""
    for entry in entries:
        took = "running" if entry.seconds is None else f"{entry.seconds:.2f} s"
        style = styles.BAD if entry.error else styles.PLAIN
        page.add(
            span(time.strftime("%T", time.localtime(entry.started_at)), styles.FAINT)
            + fit(span("shared" if entry.shared else took, style), 9, right=True)
            + span(f"  {clean(' '.join(entry.argv[:1] if anonymized else entry.argv))}", style)
        )
        if entry.error and not anonymized:
            page.text(clean(entry.error), styles.BAD, indent=_COMMAND_COLUMN)
