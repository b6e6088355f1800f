"""`cluster-tui why`."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cluster_tui.cli.learning import learn
from cluster_tui.cli.polling import poll_once, remark_on
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document, remark
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.cluster_queries import JOBS, POLL
from cluster_tui.model.errors import RefusedError, SchedulerError
from cluster_tui.model.job import Causes, Job
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.limits import LIMITS, QOS, LimitList
from cluster_tui.model.query import ListQuery
from cluster_tui.model.units import format_full
from cluster_tui.model.user_queries import WaitCauses
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.why import Why, why_it_waits
from cluster_tui.render.cluster.summary import identity
from cluster_tui.render.documents import Document, list_document
from cluster_tui.render.jobs.details import job_page
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import join, span
from cluster_tui.render.limits.document import why_record
from cluster_tui.render.limits.why import explanation
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast.forecasts import Forecasts, with_likely_start

_MOST_ASKED_ABOUT = 5  # the scheduler's own causes cost a command for each job


class _Explained(NamedTuple):
    cluster: Cluster
    why: Why
    causes: Causes

    def record(self) -> Document:
        name, factors = self.cluster.snapshot.name, dict(self.causes.priority)
        words = " ".join([explanation(self.why), *(each.words for each in self.why.obstacles)])
        return why_record(name, self.why, words, factors)


def run(arguments: Namespace) -> None:
    ref = Ref.of(arguments.id) if arguments.id else None
    found: list[_Explained] = []

    async def collect(cluster: Cluster) -> None:
        snapshot = await cluster.collect(POLL, (JOBS,))
        jobs = _chosen(snapshot.jobs, ref, cluster.user)
        if waiting := [job for job in jobs if job.wait]:
            is_other = waiting[0].user != cluster.user and not cluster.source.anonymizer
            limits = (
                LimitList(waiting[0].user) if is_other and not cluster.source.is_saved else LIMITS
            )
            queries: list[ListQuery[Any]] = [QOS, limits]
            await cluster.collect([each for each in queries if cluster.can_answer(each)], ())
        use = LimitUse(cluster.snapshot, int(cluster.now()))
        forecasts = Forecasts(cluster)
        for position, job in enumerate(jobs):
            causes = await _causes(cluster, job) if position < _MOST_ASKED_ABOUT else Causes()
            if (why := why_it_waits(job, use)).can_be_forecast:
                await learn(forecasts)
            found.append(_Explained(cluster, with_likely_start(why, forecasts), causes))

    clusters = poll_once(chosen_sources(arguments), collect)
    remark_on(clusters)
    if ref and not found:
        raise RefusedError(f"{arguments.id} is not in the queue; `wait` tells how a job has ended")
    if arguments.json:
        content = found[0].record() if ref else {"jobs": [each.record() for each in found]}
        print_document(**list_document([cluster.snapshot for cluster in clusters], **content))
    elif found:
        _write(arguments, found[:1] if ref else found)
    else:
        remark("none of your jobs waits")


def _chosen(jobs: Sequence[Job], ref: Ref | None, user: str) -> list[Job]:
    """Of an array it takes a waiting record, and that of the named task if there is one."""
    if ref is None:
        return [job for job in jobs if job.wait and job.user == user]
    named = [job for job in jobs if ref.number in (job.number, job.raw_id)]
    if ref.tasks:
        named = [job for job in named if ref.tasks[0] in Ref.of(job.id).tasks]
    return sorted(named, key=lambda job: not job.wait)[:1]


async def _causes(cluster: Cluster, job: Job) -> Causes:
    if job.wait and cluster.can_answer(query := WaitCauses(job.id)):
        with suppress(SchedulerError):
            return await cluster.ask(query)
    return Causes()


def _write(arguments: Namespace, found: Sequence[_Explained]) -> None:
    """Starts with the cluster and the time, so that the text can stand alone in a ticket."""
    for position, (cluster, why, causes) in enumerate(found):
        snapshot, now = cluster.snapshot, cluster.now()
        heading = join([identity(snapshot, cluster.title), span(format_full(now), styles.FAINT)])
        is_first = not position or cluster is not found[position - 1].cluster
        page = job_page(why.job, snapshot, output.table_width(), now, causes, why=why)
        output.write(
            [*([span(" ") + heading] if is_first else []), [], *page.lines()], arguments.color
        )
