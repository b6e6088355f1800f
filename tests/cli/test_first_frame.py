"""The grid that is drawn before Textual has loaded."""

import re
import signal
import sys
import termios

import pyte
import pytest

from tests.support.pilot import DEMO
from tests.support.terminal import Terminal

ENTERED, LEFT = b"\x1b[?1049h", b"\x1b[?1049l"
# Textual is held back until the test has seen the first frame.
PROGRAM = """
import pathlib, sys, time
from cluster_tui.cli import dashboard, main

def when_told(load=dashboard.load_textual):
    assert "textual" not in sys.modules
    while not pathlib.Path(sys.argv[1]).exists():
        time.sleep(0.01)
    load()

dashboard.load_textual = when_told
sys.exit(main.main(sys.argv[2:]))
"""


def opened(gate, *argv, **options):
    return Terminal([sys.executable, "-c", PROGRAM, gate, *DEMO, *argv], **options)


def grid_of(screen):
    """Returns the cells with their colours. The scrollbar comes later."""
    rows = [screen.buffer[y] for y in range(2, screen.lines - 3)]
    cells = (row[x] for row in rows for x in range(screen.columns - 1))
    return [(cell.bg, cell.reverse) if cell.data == " " else cell for cell in cells]


@pytest.mark.parametrize(
    ("size", "argv", "env"),
    [
        ((160, 45), (), {"COLORTERM": "truecolor"}),
        ((80, 24), ("--filter", "node:gpu0", "-p", "gpu"), {"COLORTERM": "", "COLORFGBG": "0;15"}),
    ],
)
def test_nothing_flickers_when_textual_takes_over(tmp_path, size, argv, env):
    with opened(tmp_path / "go", *argv, size=size, env=env) as terminal:
        terminal.wait_for(". free")
        terminal.wait_for(lambda _: terminal.screen.cursor.y == size[1] - 1)
        first, before = grid_of(terminal.screen), bytes(terminal.raw)
        (tmp_path / "go").touch()
        terminal.wait_for("q quit")
    assert terminal.raw.count(ENTERED) == 1
    stream = pyte.ByteStream(screen := pyte.Screen(*size))
    stream.feed(before)
    for piece in re.split(rb"(?=\x1b\[\d+;\d+H)", terminal.raw[len(before) :]):
        stream.feed(bytes(piece))
        assert grid_of(screen) == first


def test_keys_that_are_typed_meanwhile_are_not_shown_and_not_lost(tmp_path):
    with opened(tmp_path / "go") as terminal:
        terminal.wait_for(". free")
        terminal.send("/pretr\r2")
        (tmp_path / "go").touch()
        terminal.wait_for("pretrain")
        terminal.wait_for("s sort")
        assert b"/pretr" not in terminal.raw


def test_a_signal_meanwhile_leaves_the_terminal_as_it_was(tmp_path):
    with opened(tmp_path / "go") as terminal:
        terminal.wait_for(". free")
        terminal.child.kill(signal.SIGTERM)
        terminal.wait_for(lambda _: LEFT in terminal.raw)
        terminal.wait_for(lambda _: termios.tcgetattr(terminal.child.child_fd)[3] & termios.ECHO)
        (tmp_path / "go").touch()
        assert terminal.wait_for_exit() == 0


def test_ctrl_c_meanwhile_quits_and_restores_the_terminal(tmp_path):
    with opened(tmp_path / "go") as terminal:
        terminal.wait_for(". free")
        terminal.send("\x03")
        (tmp_path / "go").touch()
        assert terminal.wait_for_exit() == 0
        assert LEFT in terminal.raw
        modes = termios.tcgetattr(terminal.child.child_fd)
        assert modes[0] & termios.ICRNL
        assert modes[3] & termios.ECHO
