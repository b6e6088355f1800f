"""`cluster-tui workload forecast`."""

import csv
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from cluster_tui.cli.polling import poll_once
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.asking import fact_lines
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.forecast import QueuedJob, Range
from cluster_tui.model.text import counted
from cluster_tui.render import workloads
from cluster_tui.render.forecast import calibration_lines, score_record
from cluster_tui.render.layout import styles
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast.forecasts import Forecasts
from cluster_tui.services.forecast.loading import load_numpy
from cluster_tui.services.places import only_source
from cluster_tui.workload.recorded import read_recorded

_PATIENCE = 120  # seconds


def run(arguments: Namespace) -> None:
    load_numpy()
    from cluster_tui.forecast.learning import Learner, score_of

    out: Path | None = arguments.out
    if out and arguments.file and out.resolve() == Path(arguments.file).resolve():
        raise InputError("--out names the trace itself")
    if out and not out.parent.is_dir():
        raise InputError(f"--out: there is no folder {out.parent}")
    jobs, since = (read_recorded(arguments.file), 0) if arguments.file else _history(arguments)
    forecasts = []
    with Progress() as progress:
        for done, (job, waits) in enumerate(zip(jobs, Learner().replay(jobs, since), strict=True)):
            if waits and job.id:
                forecasts.append((job, waits))
            if done % 200 == 0:
                words = f"{done:,} of {len(jobs):,} jobs"
                progress.show(workloads.progress_line(done / len(jobs), words))
    if out:
        _write(out, forecasts)
    started = ((job, waits) for job, waits in forecasts if job.is_recorded)
    score = score_of(
        [(waits, job.start - job.submit) for job, waits in started if job.start is not None]
    )
    if arguments.json:
        output.print_document(jobs=len(forecasts), **score_record(score))
        return
    facts = (
        (
            "Replayed",
            f"{counted(len(forecasts), 'job')}; the last {score.jobs:,} are scored",
            styles.PLAIN,
        ),
        (
            "Error",
            f"{score.error:.2f} (0.69 is a factor of 2, and {score.within_double:.0%} are closer)",
            styles.BOLD,
        ),
    )
    output.write([*fact_lines(facts), *calibration_lines(score)], arguments.color)


def _history(arguments: Namespace) -> tuple[list[QueuedJob], int]:
    from cluster_tui.forecast.forecaster import with_present_jobs

    found = []

    async def fetch(cluster: Cluster) -> None:
        await cluster.collect(POLL, ())
        cluster.require(Capability.FOLLOW)
        forecasts = Forecasts(cluster)
        await forecasts.update(_PATIENCE)
        found.append(forecasts)

    (cluster,) = poll_once([only_source(chosen_sources(arguments))], fetch)
    if none := found[0].why_none():
        raise RefusedError(none.remark or "the setting forecast is off")
    return with_present_jobs(found[0].learnt.jobs, cluster.snapshot), found[0].learnt.since


def _write(path: Path, forecasts: Sequence[tuple[QueuedJob, Range]]) -> None:
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["job", *Range._fields])
            writer.writerows([job.id, *waits] for job, waits in forecasts)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
