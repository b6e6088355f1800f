"""What a workload is, what will be submitted for it, and how it fared."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from cluster_tui.model.job import Job
from cluster_tui.model.tasks import tally
from cluster_tui.model.text import clean, counted, natural_key
from cluster_tui.model.units import HOUR, MINUTE, format_duration, format_size, spell_duration
from cluster_tui.render.layout import chart, styles
from cluster_tui.render.layout.line import Line, bar, span
from cluster_tui.render.layout.sheet import SubjectKind
from cluster_tui.render.layout.table import text_table
from cluster_tui.render.plan.bookings import Fact
from cluster_tui.workload.entries import Machine
from cluster_tui.workload.outcome import WorkloadResult
from cluster_tui.workload.prepare import ValueCount
from cluster_tui.workload.scaling import Fitted

_WIDEST_CHART = 100
_BAR = 20
_MOST_CLASSES = 12
_FIGURES = ("mean_wait", "mean_bounded_slowdown", "utilization", "makespan", "cores")
_PERCENTILES = {"median_wait": 50, "p95_wait": 95, "max_wait": 100}


def _table(titles: Sequence[str], rows: Sequence[tuple[str, ...]], width: int) -> list[Line]:
    text_columns = {titles[0], "PARTITION", "QOS"}
    return list(
        text_table(titles, rows, SubjectKind.OTHER, width, set(titles) - text_columns).lines()
    )


def tally_lines(tallies: Mapping[str, Sequence[ValueCount]], width: int) -> Iterator[Line]:
    for field, shares in tallies.items():
        jobs, total_weight = (
            sum(share.jobs for share in shares),
            sum(share.weight for share in shares),
        )
        rows = [
            (clean(value), f"{weight:g}", f"{jobs * weight / total_weight:,.1f}", f"{count:,}")
            for value, weight, count in shares
        ]
        yield []
        yield from _table((field.upper(), "WEIGHT", "EXACT", "JOBS"), rows, width)


def machine_words(machine: Machine) -> str:
    if machine.cores == 1 and not machine.memory:
        return counted(machine.nodes, "core")
    memory = f" and {format_size(machine.memory)}" if machine.memory else ""
    return f"{counted(machine.nodes, 'node')} of {counted(machine.cores, 'core')}{memory}"


def count_words(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {words}" for words, count in counts.items())


def outcome_facts(outcome: WorkloadResult) -> Iterator[Fact]:
    waits = (
        f"{label} {duration(outcome.wait_at(percent))}"
        for label, percent in (("median", 50), ("95% within", 95), ("longest", 100))
    )
    yield "Wait", " · ".join([f"mean {duration(outcome.mean_wait)}", *waits]), styles.BOLD
    yield "Slowdown", f"mean {outcome.mean_bounded_slowdown:,.1f}, bounded at 10 s", styles.BOLD
    extent = f"of {counted(outcome.cores, 'core')} over {duration(outcome.makespan)}"
    yield "Utilisation", f"{outcome.utilization:.1%} {extent}", styles.BOLD


def duration(seconds: float) -> str:
    """Formats a duration, with seconds up to an hour, as workloads can be short."""
    if seconds < MINUTE:
        return f"{round(seconds, 1):g}s"
    return spell_duration(round(seconds)) if seconds < HOUR else format_duration(seconds)


def outcome_lines(outcome: WorkloadResult, width: int) -> Iterator[Line]:
    steps = min(width, _WIDEST_CHART) - chart.MARGIN - 1
    yield []
    yield span(" Cores in use", styles.TITLE)
    yield from chart.columns(outcome.busy_over_time(steps), 1, "100%", 5, styles.ALLOCATED)
    waiting = outcome.waiting_over_time(steps)
    if most := math.ceil(max(waiting)):
        yield span(" Jobs waiting", styles.TITLE)
        yield from chart.columns(waiting, most, f"{most:,}", 4, styles.WARNING)
    yield from chart.time_axis(outcome.makespan, steps)
    classes = outcome.by_class()
    if 1 < len(classes) <= _MOST_CLASSES:
        rows = [
            (
                name or "none",
                f"{len(classes[name].served):,}",
                duration(classes[name].mean_wait),
                f"{classes[name].mean_bounded_slowdown:,.1f}",
            )
            for name in sorted(classes, key=natural_key)
        ]
        yield []
        yield from _table(("CLASS", "JOBS", "MEAN WAIT", "SLOWDOWN"), rows, width)


def outcome_record(outcome: WorkloadResult | None) -> dict[str, object]:
    if outcome is None:
        return {**dict.fromkeys([*_FIGURES, *_PERCENTILES]), "classes": []}
    return {
        **{key: getattr(outcome, key) for key in _FIGURES},
        **{key: outcome.wait_at(percent) for key, percent in _PERCENTILES.items()},
        "classes": [
            {"name": name or None, "jobs": len(result.served)}
            | {key: getattr(result, key) for key in _FIGURES[:2]}
            for name, result in outcome.by_class().items()
        ],
    }


def fitted_facts(fitted: Fitted, machine: Machine, speed: float) -> Iterator[Fact]:
    jobs = fitted.sleepers
    sizes, sleeps = [job.nodes * job.cores for job in jobs], [job.seconds for job in jobs]
    pace = f", at {speed:g} times the speed" if speed != 1 else ""
    yield "Submitted", f"over {duration(jobs[-1].due)}{pace}", styles.PLAIN
    cores = f"{min(sizes):,} to {max(sizes):,} of the {fitted.cores:,} there"
    if fitted.scale != 1:
        cores += f"; {fitted.scale:.3g} times those on its own {machine.total_cores:,}"
    yield "Cores", cores, styles.PLAIN
    hours = sum(size * sleep for size, sleep in zip(sizes, sleeps, strict=True)) / HOUR
    lengths = f"{duration(min(sleeps))} to {duration(max(sleeps))}"
    yield "Sleeping", f"{lengths}; {hours:,.1f} core-hours in all", styles.PLAIN
    yield "Cut down", count_words(fitted.changes), styles.WARNING


def route_lines(fitted: Fitted, width: int) -> list[Line]:
    routes = Counter((job.job_class, job.partition, job.qos) for job in fitted.sleepers)
    rows = [
        (name or "none", f"{count:,}", partition or "default", qos or "default")
        for (name, partition, qos), count in sorted(routes.items())
    ]
    return [[], *_table(("CLASS", "JOBS", "PARTITION", "QOS"), rows, width)]


def schedule_lines(fitted: Fitted, tag: str, width: int) -> list[Line]:
    rows = [
        (
            f"{tag}-{number}",
            spell_duration(round(job.due)),
            *map(str, (job.nodes, job.cores)),
            format_size(job.memory) if job.memory else "-",
            *map(spell_duration, (job.seconds, job.walltime)),
            job.partition or "default",
        )
        for number, job in enumerate(fitted.sleepers, 1)
    ]
    titles = ("NAME", "AT", "NODES", "CORES", "MEMORY", "SLEEP", "LIMIT", "PARTITION")
    return [[], *_table(titles, rows, width)]


def sleeper_records(fitted: Fitted, tag: str) -> list[dict[str, object]]:
    return [
        {"name": f"{tag}-{number}", "class": job.job_class or None}
        | {key: value for key, value in job._asdict().items() if key != "job_class"}
        | {key: getattr(job, key) or None for key in ("memory", "partition", "qos")}
        for number, job in enumerate(fitted.sleepers, 1)
    ]


def progress_words(jobs: Sequence[Job], sent: int, total: int) -> str:
    return "; ".join(filter(None, [f"{sent:,} of {total:,} submitted", tally(jobs)]))


def progress_line(fraction: float, words: str) -> Line:
    return bar(fraction, _BAR, styles.GOOD) + span(f" {words}")
