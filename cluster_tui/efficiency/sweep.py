"""How the tasks of an array went: their failures by cause and by node, and their extremes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.model.job import FAILURES, Job, JobState


class Sweep(NamedTuple):
    by_cause: dict[str, list[Job]]
    """Has the failed tasks, the commonest cause first."""
    by_node: list[tuple[str, int, int]]
    """Each node on which a task failed comes with its failures and with all of its tasks."""
    peak_memory: int | None
    longest: float | None

    @classmethod
    def of(cls, tasks: Sequence[Job], now: float) -> "Sweep":
        by_cause = defaultdict(list)
        for task in tasks:
            if task.state in FAILURES:
                by_cause[cause_of(task)].append(task)
        ran = Counter(task.host for task in tasks)
        failed = Counter(task.host for task in tasks if task.state in FAILURES and task.host)
        return cls(
            dict(sorted(by_cause.items(), key=lambda item: -len(item[1]))),
            [(node, count, ran[node]) for node, count in failed.most_common()],
            max((task.use.peak_memory or 0 for task in tasks if task.use), default=0) or None,
            max(filter(None, (task.time_used(now) for task in tasks)), default=None),
        )


def cause_of(task: Job) -> str:
    """Words the cause without the figures in which the tasks differ."""
    if task.ran_out_of_memory:
        return "out of memory"
    if task.state is JobState.FAILED and task.exit_code and not task.explanation:
        return f"exit code {task.exit_code}"
    return task.explanation or task.state_word
