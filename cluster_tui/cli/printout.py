"""What the printouts share: one poll, and writing its result."""

import asyncio
import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Collection, Iterable
from dataclasses import replace
from io import TextIOWrapper

from cluster_tui.cli.wiring import gnodes_query, source_choice
from cluster_tui.model.errors import InputError, NotInstalledError, suggestion
from cluster_tui.model.query import parse_filter
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection, select
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.render.absence import why_empty
from cluster_tui.render.documents import Document
from cluster_tui.render.line import Line, plain
from cluster_tui.render.table import UNBOUNDED
from cluster_tui.services.collector import Collector
from cluster_tui.services.source import Origin


class Printout:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self.search = gnodes_query(arguments)
        self.filter = replace(self.search, terms=parse_filter(arguments.filter))
        self.query = replace(self.search, terms=self.search.terms + self.filter.terms)
        choice = source_choice(arguments)
        try:
            self._collector = Collector(choice.named() or asyncio.run(choice.detect()))
        except NotInstalledError as error:
            raise NotInstalledError(f"{error}; try --demo, or --replay DIR") from error

    @property
    def scheduler_title(self) -> str:
        return self._collector.source.scheduler.title

    def now(self) -> float:
        return self._collector.now()

    def collect(self, needed: Collection[Part]) -> Snapshot:
        """Only what the result is made of: the job list costs the controller 30 node lists."""
        parts = {*needed, Part.ABOUT}
        if Part.JOBS in parts and self.query.needs_memberships:
            parts.add(Part.GROUPS)
        parts -= self._collector.snapshot.readings.keys()
        return asyncio.run(self._collector.collect(parts, needed))

    def select(self, needed: Collection[Part]) -> tuple[Selection, SearchIndex]:
        snapshot = self.collect(needed)
        known = snapshot.partition_by_name
        for name in self.query.partitions:
            if known and name not in known:
                raise InputError(f"there is no partition {name}; {suggestion(name, known)}")
        if self._collector.source.origin is Origin.DEMO:
            self.remark("this is a simulated demo")
        for notice in snapshot.notices:
            self.remark(notice)
        index = SearchIndex(snapshot)
        return select(index, self.query), index

    def remark(self, words: str) -> None:
        print(f"cluster-tui: {words}", file=sys.stderr)

    def explain_empty(self, selection: Selection, part: Part) -> None:
        if selection.snapshot.has(part):  # otherwise a notice has said why
            self.remark(why_empty(selection, part))

    def screen_width(self) -> int:
        return max(20, shutil.get_terminal_size().columns)

    def table_width(self) -> int:
        """Nothing is cut or left out for a pipe, unless COLUMNS asks."""
        return self.screen_width() if sys.stdout.isatty() or "COLUMNS" in os.environ else UNBOUNDED

    def write_json(self, document: Document) -> None:
        print(json.dumps(document))

    def write(self, lines: Iterable[Line]) -> None:
        if isinstance(sys.stdout, TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        form = _colored if self._wants_color() else plain
        sys.stdout.writelines(form(line).rstrip() + "\n" for line in lines)

    def _wants_color(self) -> bool:
        if self._arguments.color != "auto":
            return bool(self._arguments.color == "always")
        shunned = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
        return sys.stdout.isatty() and not shunned


def _colored(line: Line) -> str:
    return "".join(style.render(text) if style else text for text, style, _ in line)
