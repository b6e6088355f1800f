"""PBS's listings, as text, XML or JSON, brought to one shape: a name and flat attributes."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.schedulers.documents import read_json, read_xml

_PRIVATE = "Variable_List"  # other users' environments: never kept, so never shown
_ATTRIBUTE = re.compile(r"\s*([\w.\[\]-]+) =(?: (.*))?")
# What the released OpenPBS client writes for values that look like numbers, and is not JSON.
_BAD_NUMBER = re.compile(
    r'^(\s*"[^"]*":\s*)(-?(?:nan|inf\w*|\.\d\S*?|0\d\S*?|\d+\.|\d+e\d+))(,?\s*)$', re.I
)


class Record(NamedTuple):
    name: str
    attributes: dict[str, str]


class Kind(NamedTuple):
    heading: str
    """What stands before the name in text; nothing for nodes."""
    json_key: str = ""
    xml_name: str = ""


NODES = Kind("", "nodes", "name")
JOBS = Kind("Job Id:", "Jobs", "Job_Id")
QUEUES = Kind("Queue:", "Queue")
SERVER = Kind("Server:", "Server")
RESERVATIONS = Kind("Resv ID:")


def peek(reply: Reply) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and the lines from it on."""
    lines = iter(reply)
    first = next((line for line in lines if line.strip()), "")
    return first, chain([first] if first else [], lines)


def records(reply: Reply, kind: Kind) -> Iterable[Record]:
    first, lines = peek(reply)
    if first.lstrip().startswith("<"):
        return [_from_xml(entry, kind) for entry in read_xml(lines, "Data")]
    if first.lstrip().startswith("{"):
        document = read_json(_BAD_NUMBER.sub(r'\1"\2"\3', line) for line in lines)
        entries = document.get(kind.json_key, {} if "pbs_version" in document else None)
        others = {"nodes", "Jobs", "Queue"} - {kind.json_key}
        if not isinstance(entries, dict) or others & document.keys():
            raise UnreadableError(f"not PBS's JSON list of {kind.json_key.lower()}")
        return [Record(name, dict(_flat(entry))) for name, entry in entries.items()]
    return _from_text(lines, kind)


def _from_text(lines: Iterator[str], kind: Kind) -> Iterator[Record]:
    """A job's environment can hold raw newlines, and so lines that look like a new record.

    While one is open, only a heading after a blank line ends the record; and the first value of a
    key stands.
    """
    record = None
    key = ""
    after_blank = in_environment = False
    for line in lines:
        line = line.rstrip("\n")
        if line.startswith("\t") and record and kind.heading:  # wrapped, perhaps within a word
            if key:
                record.attributes[key] += line[1:]
            continue
        if not line.strip():
            after_blank = True
            continue
        key = ""
        attribute = _ATTRIBUTE.fullmatch(line)
        heading = not attribute and not line[0].isspace() and line.startswith(kind.heading)
        if record is None or (heading and (after_blank or not in_environment)):
            if record:
                yield record
            record = Record(line.removeprefix(kind.heading).strip(), {})
            in_environment = False
        elif attribute and attribute[1] == _PRIVATE:
            in_environment = True
        elif attribute and attribute[1] not in record.attributes:
            key = attribute[1]
            record.attributes[key] = attribute[2] or ""
        after_blank = False
    if record:
        yield record


def _from_xml(entry: Element, kind: Kind) -> Record:
    attributes = {}
    for child in entry:
        for leaf in child if len(child) else [child]:
            key = child.tag if leaf is child else f"{child.tag}.{leaf.tag}"
            attributes[key] = (leaf.text or "").strip()
    attributes.pop(_PRIVATE, None)
    return Record(attributes.get(kind.xml_name, ""), attributes)


def _flat(entry: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in entry.items() if isinstance(entry, dict) else ():
        if isinstance(value, dict):
            if key != _PRIVATE and not prefix:
                yield from _flat(value, f"{key}.")
        elif key != _PRIVATE:
            yield (
                prefix + key,
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )
