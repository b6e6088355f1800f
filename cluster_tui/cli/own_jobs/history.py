"""`cluster-tui history`, and `usage --since`."""

import json
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace

from cluster_tui.cli.own_jobs.session import on_the_cluster
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document, remark
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.cli.wiring import chosen_filter, gnodes_filter, split_at_commas
from cluster_tui.efficiency.period import Period
from cluster_tui.efficiency.totals import Totals, totals_by
from cluster_tui.model.about import Capability
from cluster_tui.model.errors import InputError, MissingError
from cluster_tui.model.job import Job
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from cluster_tui.model.tasks import latest_first
from cluster_tui.model.text import counted
from cluster_tui.model.usage import Grouping
from cluster_tui.render.documents import FORMAT, Document
from cluster_tui.render.jobs.history import (
    PAST_SORTS,
    past_job_record,
    past_usage_table,
    progress_line,
    totals_line,
    totals_record,
)
from cluster_tui.render.jobs.table import outcome_table
from cluster_tui.services.jobs.history import HistoryReader
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.use.archive import past_jobs, remarks_on
from cluster_tui.services.use.current import with_current_use


def run(arguments: Namespace) -> None:
    async def history(session: JobSession) -> None:
        users = split_at_commas(arguments.user)
        if not (users or arguments.all_users or arguments.account):
            users = (session.user,)
        period, jobs, remarks = await _jobs(arguments, session, users)
        totals, now = Totals.of(jobs), session.now
        if arguments.json:
            name = session.cluster.snapshot.name
            head = {"since": period.since, "until": period.until, "notices": remarks}
            records = (past_job_record(job, name) for job in jobs)
            _print_with_jobs(head | {"totals": totals_record(totals)}, records)
        elif jobs:
            unfolded = {job.array_id for job in jobs} if arguments.unfold else set()
            output.write(
                outcome_table(jobs, unfolded, output.table_width(), now).lines(), arguments.color
            )
            output.write([[], totals_line(totals, period.words(now))], arguments.color)
        else:
            remark(f"no such jobs {period.words(now)}")

    on_the_cluster(arguments, history)


def usage(arguments: Namespace) -> None:
    if arguments.sort not in PAST_SORTS:
        raise InputError(f"--sort: over a period, choose from {', '.join(PAST_SORTS)}")

    async def past_usage(session: JobSession) -> None:
        period, jobs, remarks = await _jobs(arguments, session, ())
        by, width = Grouping(arguments.by), output.table_width()
        table = past_usage_table(totals_by(jobs, by), by, arguments.sort, width)
        if arguments.json:
            cluster = session.cluster.snapshot.name
            rows = [
                {"cluster": cluster, "name": row.name or None, **totals_record(row)}
                for row in table.rows
            ]
            print_document(
                since=period.since, until=period.until, notices=remarks, by=by, usage=rows
            )
        else:
            total = totals_line(Totals.of_rows(table.rows), period.words(session.now))
            output.write([*table.lines(), [], total], arguments.color)

    on_the_cluster(arguments, past_usage)


async def _jobs(
    arguments: Namespace, session: JobSession, users: tuple[str, ...]
) -> tuple[Period, Sequence[Job], list[str]]:
    session.cluster.require(Capability.FOLLOW)
    accounts = split_at_commas(arguments.account)
    period = Period.read(arguments.since, arguments.until, session.now, users, accounts)
    chosen = gnodes_filter(Namespace(**vars(arguments) | {"account": []}))
    chosen = replace(chosen, terms=chosen.terms + chosen_filter(arguments))
    remarks, is_own = remarks_on(session, period), users == (session.user,)
    with Progress() as progress:

        def show(done: int, total: int) -> None:
            progress.show(progress_line(done, total))

        try:
            jobs = await past_jobs(session, period, show)
        except MissingError as error:
            if not is_own:
                raise
            jobs = []
            remarks.append(f"Only the jobs that are queued or were seen to end are known: {error}.")
    if is_own:
        reader = HistoryReader(StatusReader(session))
        tasks = (await reader.read(await session.queued(), jobs, period.since)).tasks
        tasks = list(await with_current_use(session.cluster, tasks))
        jobs = latest_first(filter(period.has, tasks))
    for words in remarks:
        remark(words)
    if chosen.terms or chosen.partitions:
        snapshot = replace(session.cluster.snapshot, jobs=tuple(jobs))
        selected = select(SearchIndex(snapshot), replace(chosen, partitions=())).jobs
        wanted, count = set(chosen.partitions), len(jobs)
        jobs = [job for job in selected if not wanted or wanted & set(job.partitions)]
        if count and not jobs:
            remark(f"the filter leaves none of {counted(count, 'job')}")
    return period, jobs, remarks


def _print_with_jobs(head: Document, jobs: Iterable[Document]) -> None:
    """Writes one job at a time, since there can be millions."""
    sys.stdout.write(json.dumps({"format": FORMAT, **head, "jobs": []}).removesuffix("]}"))
    for position, job in enumerate(jobs):
        sys.stdout.write(f"{', ' if position else ''}{json.dumps(job)}")
    print("]}")
