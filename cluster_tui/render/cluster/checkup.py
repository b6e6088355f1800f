"""What `doctor` prints."""

from collections.abc import Sequence

from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import format_duration
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, fit, span
from cluster_tui.render.layout.page import Page
from cluster_tui.services.doctor.findings import CheckGroup, Cost, Status

_STYLES = {Status.FINE: styles.PLAIN, Status.NOTE: styles.WARNING, Status.FAULT: styles.BAD}


def section_lines(section: CheckGroup, width: int) -> list[Line]:
    page = Page(width)
    page.title(clean(section.title))
    for subject, text, status, fix, _ in section.findings:
        mark = "" if status is Status.FINE else f"{status}: "
        page.fact(subject, mark + clean(text), _STYLES[status])
        if fix:
            page.fact("", f"→ {clean(fix)}", styles.BOLD)
    if section.costs:
        _add_costs(page, section.costs)
    page.add([])
    return list(page.lines())


def _add_costs(page: Page, costs: Sequence[Cost]) -> None:
    page.add([])
    page.add(span("QUERY            TOOK  RECORDS   EVERY  COMMAND", styles.FAINT))
    for query, commands, seconds, records, every in costs:
        count = "" if records is None else f"{records:,}"
        figures = span(f"{query:<14}{seconds:>5.2f} s{count:>9}{format_duration(every):>8}")
        for command in commands:
            page.add(fit(figures, 40) + clip(span(clean(command)), min(page.width - 42, 70)))
            figures = []
    rate = sum(len(cost.commands) * 60 / cost.every for cost in costs)
    page.text(f"An open dashboard asks {rate:.1f} times a minute, and less when left alone.")


def verdict(sections: Sequence[CheckGroup]) -> Line:
    statuses = [finding.status for section in sections for finding in section.findings]
    faults, notes = statuses.count(Status.FAULT), statuses.count(Status.NOTE)
    words = counted(faults, "fault") if faults else "No faults"
    if notes:
        words += f", {counted(notes, 'note')}"
    return span(f" {words}.", styles.BAD if faults else styles.GOOD)


def checkup_document(sections: Sequence[CheckGroup]) -> dict[str, object]:
    return {
        "checks": [
            {"section": section.title, "subject": subject, "status": status}
            | {"text": text, "fix": fix or None}
            for section in sections
            for subject, text, status, fix, _ in section.findings
        ],
        "queries": [
            {"section": section.title, **cost._asdict()}
            for section in sections
            for cost in section.costs
        ],
    }
