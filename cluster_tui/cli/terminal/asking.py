"""Showing what is about to change the cluster, and asking."""

import sys
from collections.abc import Iterable
from contextlib import suppress

from cluster_tui.cli.terminal import signals
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, fit, span
from cluster_tui.render.plan.bookings import Fact

_LABEL_WIDTH = 15


def fact_lines(facts: Iterable[Fact]) -> list[Line]:
    """Returns a line for each fact. Lines are never wrapped, so that a command can be copied."""
    return [
        fit(span(f" {label}", styles.FAINT), _LABEL_WIDTH) + span(value, style)
        for label, value, style in facts
        if value
    ]


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def agreed(question: str) -> bool:
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    with suppress(EOFError, UnicodeError), signals.raising():  # input() blocks any running loop
        return input().strip().lower() in ("y", "yes")
    return False
