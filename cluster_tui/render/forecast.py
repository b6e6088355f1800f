"""Likely starts in words, typical waits over the week, and the score of forecasts."""

from collections.abc import Iterator

from cluster_tui.model.forecast import Likely, Range, Score
from cluster_tui.model.units import MINUTE, format_duration
from cluster_tui.render.documents import Document
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.chart import sparkline
from cluster_tui.render.layout.line import Line, bar, fit, span
from cluster_tui.render.layout.page import LABEL_WIDTH, Page

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_BAR = 40


def wait_words(moment: int, now: float) -> str:
    """A forecast is rough, so this rounds up to a minute, and to an hour from ten of them on."""
    minutes = max(1, -(-int(moment - now) // MINUTE))
    step = 1 if minutes < 20 else 5 if minutes < 120 else 30 if minutes < 600 else 60
    return format_duration(-(-minutes // step) * step * MINUTE)


def likely_words(likely: Likely, now: float) -> str:
    if not (starts := likely.starts):
        return f"no forecast: {likely.remark}" if likely.remark else ""
    half, most = wait_words(starts.p50, now), wait_words(starts.p90, now)
    words = f"likely in {half}; 9 in 10 start within {most}"
    return f"{words} ({likely.remark})" if likely.remark else words


def planned_words(likely: Likely, now: float, by_limits: int) -> str:
    """Says why the forecast is before the planner's start, which stands above it."""
    if likely.starts and likely.starts.p90 < by_limits and not likely.remark:
        likely = likely._replace(remark="as jobs end before their limits")
    return likely_words(likely, now)


def add_likely(
    page: Page, likely: Likely, now: float, *, chart: bool = True, by_limits: int = 0
) -> None:
    words = planned_words(likely, now, by_limits).removeprefix("no forecast: ")
    if likely.starts:
        page.fact("Forecast", words, styles.GOOD)
    else:
        page.fact("No forecast", words, styles.FAINT)
    waits = likely.typical_waits
    has_room = chart and page.width > LABEL_WIDTH + len(waits) + 16
    if has_room and (longest := max(filter(None, waits), default=0)):
        top = span(f" up to {format_duration(longest)}", styles.FAINT)
        days = "".join(day.ljust(len(waits) // len(_DAYS)) for day in _DAYS)
        label = fit(span("Typical wait", styles.FAINT), LABEL_WIDTH)
        page.add(label + sparkline(waits, longest, styles.ALLOCATED) + top)
        page.add(span(" " * LABEL_WIDTH + days, styles.FAINT))


def range_record(starts: Range | None) -> Document | None:
    return starts._asdict() if starts else None


def score_record(score: Score) -> Document:
    within = {
        f"within_{name}": share for name, share in zip(Range._fields, score.within, strict=True)
    }
    return {
        "scored": score.jobs,
        "error": score.error,
        "within_double": score.within_double,
        **within,
    }


def calibration_lines(score: Score) -> Iterator[Line]:
    yield []
    yield span(" Share of the jobs that started within", styles.TITLE)
    for name, share in zip(Range._fields, score.within, strict=True):
        aim = span(f"  aim: {name[1:]}%", styles.FAINT)
        yield span(f" {name}  ") + bar(share, _BAR, styles.GOOD) + span(f" {share:4.0%}") + aim
    yield span(" Jobs that start at once are within all three.", styles.FAINT)
