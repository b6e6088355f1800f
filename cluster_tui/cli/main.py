"""The entry point: picks the command, and turns failures into a sentence and an exit code."""

import gc
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

from cluster_tui.cli.flags.parsing import parse_arguments
from cluster_tui.cli.terminal import signals
from cluster_tui.cli.terminal.streams import guarded_streams, lost_result
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.text import clean

_INTERRUPTED = 130
_ENTRY_POINTS = {
    "dashboard": "dashboard:run",
    "status": "printouts.status:run",
    "nodes": "printouts.nodes:run",
    "jobs": "printouts.jobs:run",
    "usage": "printouts.usage:run",
    "limits": "printouts.limits:run",
    "why": "printouts.why:run",
    "plan": "planner.plan:run",
    "submit": "own_jobs.submit:run",
    "wait": "own_jobs.wait:run",
    "change": "own_jobs.change:run",
    "cancel": "own_jobs.actions:cancel",
    "hold": "own_jobs.actions:hold",
    "release": "own_jobs.actions:release",
    "resubmit": "own_jobs.resubmit:run",
    "show": "own_jobs.show:run",
    "shell": "own_jobs.shell:run",
    "history": "own_jobs.history:run",
    "log": "own_jobs.log:run",
    "workload prepare": "workloads.prepare:run",
    "workload simulate": "workloads.simulate:run",
    "workload run": "workloads.run:run",
    "workload forecast": "workloads.forecast:run",
    "capture": "capture:run",
    "doctor": "doctor:run",
    "completion": "completion:run",
}
"""The function of each command. Only the one that is run is imported."""


def main(argv: Sequence[str] | None = None) -> int:
    # A poll makes 100,000 records and no cycles; with the default, collecting would stall the keys.
    gc.set_threshold(50_000, 20, 100)
    sys.setswitchinterval(0.001)  # keys and pipes wait this long for a parser, many times over
    with guarded_streams(), signals.raising():
        try:
            return _run(sys.argv[1:] if argv is None else argv)
        except ClusterTuiError as error:
            _complain(str(error))
            return error.exit_code
        except BrokenPipeError:  # of bytes that were written past the guard
            return 0
        except OSError as error:
            _complain(str(error))
            return 1
        except KeyboardInterrupt as stop:
            return stop.exit_code if isinstance(stop, signals.Stopped) else _INTERRUPTED


def _run(argv: Sequence[str]) -> int:
    command, arguments = parse_arguments(argv)
    entry_point = resolve_name(f"cluster_tui.cli.{_ENTRY_POINTS[command]}")
    exit_code: int = entry_point(arguments) or 0
    if words := lost_result():
        _complain(words)
        return exit_code or 1
    return exit_code


def _complain(words: str) -> None:
    sys.stdout.flush()
    print(f"cluster-tui: {clean(words)}", file=sys.stderr)
