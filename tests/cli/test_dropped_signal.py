import signal
import subprocess
import sys

import pytest

PROGRAM = """
import signal, sys, threading
from cluster_tui.cli.terminal import signals

class Finalized:
    def __del__(self):
        signal.raise_signal(int(sys.argv[1]))

try:
    with signals.raising():
        Finalized()
        threading.Event().wait(20)
except signals.Stopped as stop:
    sys.exit(stop.exit_code)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_that_comes_during_a_finalizer_still_stops_the_command(number):
    child = subprocess.run(
        [sys.executable, "-c", PROGRAM, str(int(number))],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),  # nohup may have it ignored
    )
    assert (child.returncode, child.stderr) == (128 + number, "")
