"""The entry point: picks the command, and turns failures into a sentence and an exit code."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from io import TextIOWrapper

from cluster_tui.cli.arguments import parse_arguments
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.text import clean

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    # A poll makes 100,000 records and no cycles; with the default, collecting would stall the keys.
    gc.set_threshold(50_000, 20, 100)
    sys.setswitchinterval(0.001)  # keys and pipes wait this long for a parser, many times over
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    exit_code = 0
    try:
        command, arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        module = import_module(f"cluster_tui.cli.{command.replace(' ', '_')}")
        exit_code = module.run(arguments) or 0
        sys.stdout.flush()
    except ClusterTuiError as error:
        with suppress(OSError):
            sys.stdout.flush()
        print(f"cluster-tui: {clean(str(error))}", file=sys.stderr)
        return error.exit_code
    except OSError as error:
        # Python would try to flush once more on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # whose reader has all that it wants
            print(f"cluster-tui: {clean(str(error))}", file=sys.stderr)
            return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return exit_code
