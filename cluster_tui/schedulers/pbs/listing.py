"""PBS's listings, as text, XML or JSON, brought to one shape: a name and flat attributes."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.schedulers.documents import read_json, read_xml

# Other users' secrets can be there.
_PRIVATE = ("Variable_List", "Submit_arguments", "submit_args", "executable", "argument_list")
_HEADINGS = ("Job Id:", "Resv ID:")
_RULE_ZONE = re.compile(r"[ ,]PBS_TZID=([\w/+-]+)")  # all that a reservation's environment tells us
_ATTRIBUTE = re.compile(r"(\s*)([\w.\[\]-]+) =(?: (.*))?")
# What the released OpenPBS client writes for values that look like numbers, and is not JSON.
_BAD_NUMBER = re.compile(
    r'^(\s*"[^"]*":\s*)(-?(?:nan|inf\w*|\.\d\S*?|0\d\S*?|\d+\.|\d+e\d+))(,?\s*)$', re.I
)
_ESCAPE = re.compile(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})|\\')


class PbsObject(NamedTuple):
    name: str
    attributes: dict[str, str]


class ListingKind(NamedTuple):
    heading: str
    """The words before a name in the text form. Nodes have none."""
    json_key: str = ""
    xml_name: str = ""


NODES = ListingKind("", "nodes", "name")
JOBS = ListingKind("Job Id:", "Jobs", "Job_Id")
QUEUES = ListingKind("Queue:", "Queue")
SERVER = ListingKind("Server:", "Server")
RESERVATIONS = ListingKind("Resv ID:")


def peek(reply: Reply) -> tuple[str, Iterator[str]]:
    """Returns the first line that is not blank, and the lines from it on."""
    lines = iter(reply)
    first = next((line for line in lines if line.strip()), "")
    return first, chain([first] if first else [], lines)


def records(reply: Reply, kind: ListingKind) -> Iterable[PbsObject]:
    first, lines = peek(reply)
    if first.lstrip().startswith("<"):
        return [_from_xml(entry, kind) for entry in read_xml(lines, "Data")]
    if first.lstrip().startswith("{"):
        document = read_json(map(_as_json, lines))
        entries = document.get(kind.json_key, {} if "pbs_version" in document else None)
        others = {"nodes", "Jobs", "Queue"} - {kind.json_key}
        if not isinstance(entries, dict) or others & document.keys():
            raise UnreadableError(f"not PBS's JSON list of {kind.json_key.lower()}")
        return [PbsObject(name, dict(_flat(entry))) for name, entry in entries.items()]
    return _from_text(lines, kind)


def _as_json(line: str) -> str:
    """Mends a bad number, and drops a backslash that JSON forbids, as old releases put before ,."""
    line = _BAD_NUMBER.sub(r'\1"\2"\3', line)
    return _ESCAPE.sub(lambda escape: escape[0] if escape[1] else "", line)


def without_environments(reply: Reply) -> Iterator[str]:
    """Drops jobs' environments, which can hold newlines and so lines that look like anything.

    An environment lasts until a new attribute with the record's own indent, or until a heading
    after a blank line.
    """
    keys: set[str] = set()
    indent = ""
    inside = after_blank = False
    for line in reply:
        attribute = None if line.startswith("\t") else _ATTRIBUTE.fullmatch(line.rstrip("\n"))
        if line.startswith(_HEADINGS) and (after_blank or not inside):
            if inside:
                yield "\n"
            keys, inside = set(), False
        elif attribute and attribute[2] in _PRIVATE:
            indent, inside = indent if inside else attribute[1], True
            if not indent and (zone := _RULE_ZONE.search(line)):
                yield f"reserve_timezone = {zone[1]}\n"
        elif attribute and (not inside or (attribute[1] == indent and attribute[2] not in keys)):
            keys.add(attribute[2])
            inside = False
        if not inside:
            yield line
        elif not line.endswith("\n"):
            yield "\t"  # the text is cut off here, which the parser must get to know
        after_blank = line.strip(" ") == "\n"


def _from_text(lines: Iterator[str], kind: ListingKind) -> Iterator[PbsObject]:
    record = None
    key = line = ""
    inner_keys: set[str] = set()  # those that have had another after them
    last_keys: set[str] = set()
    for line in without_environments(lines) if kind.heading else lines:
        text = line.rstrip("\n")
        if text.startswith("\t") and record and kind.heading:  # wrapped, perhaps within a word
            if key:
                record.attributes[key] += text[1:]
            continue
        if not text.strip():
            continue
        attribute = _ATTRIBUTE.fullmatch(text)
        if record is None or (
            not attribute and not text[0].isspace() and text.startswith(kind.heading)
        ):
            if record:
                last_keys.add(key)
                yield record
            record, key = PbsObject(text.removeprefix(kind.heading).strip(), {}), ""
        elif attribute and attribute[2] not in record.attributes:
            inner_keys.add(key)
            key = attribute[2]
            record.attributes[key] = attribute[3] or ""
        else:
            key = ""
    # PBS ends every line. An editor may drop the last newline, but then the record is whole.
    unfinished = line == "\t" or (line.strip() and (not key or key in inner_keys - last_keys))
    if unfinished and not line.endswith("\n"):
        raise UnreadableError("the text is cut off, or is no listing of PBS")
    if record:
        yield record


def _from_xml(entry: Element, kind: ListingKind) -> PbsObject:
    attributes = {}
    for child in entry:
        for leaf in child if len(child) else [child]:
            key = child.tag if leaf is child else f"{child.tag}.{leaf.tag}"
            if key not in _PRIVATE:
                attributes[key] = (leaf.text or "").strip()
    return PbsObject(attributes.get(kind.xml_name, ""), attributes)


def _flat(entry: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in entry.items() if isinstance(entry, dict) else ():
        if isinstance(value, dict):
            if key not in _PRIVATE and not prefix:
                yield from _flat(value, f"{key}.")
        elif key not in _PRIVATE:
            yield (
                prefix + key,
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )
