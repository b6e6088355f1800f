"""`cluster-tui wait`."""

import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence

from cluster_tui.cli import output
from cluster_tui.cli.job_session import named_jobs, on_the_cluster, print_document
from cluster_tui.cli.polling import remark
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Ref, Report, named, tally
from cluster_tui.render.line import plain
from cluster_tui.render.reports import ReportTable, progress_line, report_record
from cluster_tui.services.jobs.tracking import Tracking
from cluster_tui.services.jobs.waiting import Waiting

_LONGEST_LIST = 200


def run(arguments: Namespace) -> None:
    refs = named_jobs(arguments)
    on_the_cluster(arguments, lambda session: wait_for(arguments, Tracking(session), refs, {}))


async def wait_for(
    arguments: Namespace, tracking: Tracking, refs: Sequence[Ref], told: Mapping[str, object]
) -> None:
    """`told` are more keys for the JSON."""
    if arguments.retries:
        tracking.session.check_changeable()
    if tracking.session.collector.source.fixed_time is not None:
        raise InputError("under --now the clock stands still, so no job would end")
    progress = _Progress()
    waiting = Waiting(
        tracking, refs, retries=arguments.retries, delay=arguments.retry_delay, tell=progress.tell
    )
    try:
        reports = await waiting.run(progress.show)
    finally:
        progress.clear()
    if arguments.json:
        print_document(**told, jobs=list(map(report_record, reports)))
    else:
        table = ReportTable(reports, output.table_width(), tracking.session.now)
        output.write(table.lines(), arguments.color)
    if others := [report for report in reports if report.state is not JobState.COMPLETED]:
        which = named(others) if len(named(others)) <= _LONGEST_LIST else tally(others)
        stuck = next((f". It cannot start: {r.reason}" for r in others if r.stuck), "")
        raise RefusedError(f"not completed: {which}{stuck}")


class _Progress:
    """A terminal has one line that is redrawn; a log gets a line for each change."""

    def __init__(self) -> None:
        self._last = ""

    def show(self, reports: Sequence[Report]) -> None:
        if sys.stderr.isatty():
            line = plain(progress_line(reports, output.screen_width() - 1))
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        elif (words := tally(reports)) != self._last and reports:
            remark(words)
            self._last = words

    def tell(self, words: str) -> None:
        self.clear()
        remark(words)

    def clear(self) -> None:
        if sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
