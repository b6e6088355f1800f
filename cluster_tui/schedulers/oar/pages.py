"""OAR's lists, which come in pages."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, MissingError, NotFoundError, UnreadableError
from cluster_tui.model.query import Parsed
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.parsing import parse_each, run_and_parse

T = TypeVar("T")
_MOST_PAGES = 5_000
_COMMAND = re.compile(r'("(?:command|initial_request)"\s*:\s*)"(?:[^"\\]|\\.)*+"?', re.DOTALL)


class PagedList(NamedTuple):
    """Says where one list is in OAR 2 and in OAR 3, and how many items to ask for at a time."""

    noun: str
    path_2: str
    path_3: str
    page_size: int


RESOURCE_PAGES = PagedList("resource", "resources/details.json?", "resources?detailed=true&", 2_000)
# No states are named: the default is the active ones, and OAR 3 would then look among old jobs.
JOB_PAGES = PagedList("job", "jobs/details.json?", "jobs?details=true&", 200)


class _Page(NamedTuple):
    parsed: Parsed[Any]
    ids: frozenset[str]
    size: int
    total: int


async def read_pages(
    run: Runner, kind: PagedList, parse: Callable[[Mapping[str, Any], float], T], *, is_3: bool
) -> Parsed[T]:
    """Reads all pages of a list.

    The offsets are counted here: OAR 3 has no links, and those of Grid'5000 lack its prefix.
    """
    path = kind.path_3 if is_3 else kind.path_2
    pages: list[_Page] = []
    seen: set[str] = set()
    offset = 0
    for number in range(1, _MOST_PAGES):
        saved_as = f"{kind.noun}s.json" if number == 1 else f"{kind.noun}s-{number}.json"
        address = f"{path}limit={kind.page_size}&offset={offset}"
        command = Command(("GET", address), saved_as, censor=_without_commands)
        try:
            page = await run_and_parse(run, command, partial(_page, noun=kind.noun, parse=parse))
        except (MissingError, NotFoundError):
            if not pages:
                raise
            break  # the list has shrunk, or only its start was saved
        pages.append(page)
        offset += page.size
        if offset >= page.total or page.ids <= seen:
            break
        seen |= page.ids
    notices = [notice for page in pages for notice in page.parsed.notices][:1]
    if offset < pages[-1].total:
        notices.append(f"only {offset:,} of {pages[-1].total:,} {kind.noun}s were listed")
    records = tuple(record for page in pages for record in page.parsed.records)
    return Parsed(records, tuple(notices), pages[0].parsed.written_at)


def _without_commands(reply: Reply) -> Reply:
    """Blanks the jobs' commands, which can hold secrets. It works on damaged JSON too."""
    return [_COMMAND.sub(r'\1""', "".join(reply))]


def _page(reply: Reply, noun: str, parse: Callable[[Mapping[str, Any], float], T]) -> _Page:
    document = read_json(reply)
    items, total = document.get("items"), document.get("total")
    if not isinstance(items, list):
        raise UnreadableError(f"not OAR's list of {noun}s: it has no items")
    written_at = None
    with suppress(*BAD_RECORD):
        written_at = numbers.epoch(float(document.get("api_timestamp") or 0))

    def name(item: Any) -> str:
        return f"id {item.get('id') if isinstance(item, dict) else None}"

    now = written_at or time.time()
    parsed = parse_each(items, lambda item: parse(item, now), noun, name)
    size = len(items)
    total = int(total) if str(total).isdecimal() and total else size
    return _Page(replace(parsed, written_at=written_at), frozenset(map(name, items)), size, total)
