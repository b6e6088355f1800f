"""The entry point: picks the command, and turns failures into a sentence and an exit code."""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module

from cluster_tui.cli import signals
from cluster_tui.cli.arguments import parse_arguments
from cluster_tui.cli.streams import guarded_streams, lost_result
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.text import clean

_INTERRUPTED = 130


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
    module = import_module(f"cluster_tui.cli.{command.replace(' ', '_')}")
    exit_code: int = module.run(arguments) or 0
    if words := lost_result():
        _complain(words)
        return exit_code or 1
    return exit_code


def _complain(words: str) -> None:
    sys.stdout.flush()
    print(f"cluster-tui: {clean(words)}", file=sys.stderr)
