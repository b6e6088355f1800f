"""Replies in XML and JSON, which are read whole or not at all."""

import json
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.text import clean

# Schedulers pass these on from job names, though XML forbids them.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LINES_A_PIECE = 500
_WEB_PAGE = re.compile(r"\s*<(!doctype )?html", re.IGNORECASE)


def read_xml(reply: Reply, root: str) -> Element:
    """Returns the root element, which must have the tag `root`, or raises UnreadableError."""
    *_, document = _growing(reply, root)
    return document


def xml_children(reply: Reply, root: str) -> Iterator[Element]:
    """Yields the root's children, and keeps none, since a tree takes much memory."""
    for document in _growing(reply, root):
        yield from _take_finished(document)
    yield from document


def xml_grandchildren(reply: Reply, root: str, *, needs: str) -> Iterator[Element]:
    """Works like `xml_children`, one level down. The root must have a child of the tag `needs`."""
    for document in _growing(reply, root):
        for section in document:
            yield from _take_finished(section)
            if section is not document[-1]:
                yield from section
                section.clear()
    if document.find(needs) is None:
        raise UnreadableError(f"the <{root}> has no {needs}")
    yield from document[-1]


def _take_finished(parent: Element) -> list[Element]:
    finished = parent[:-1]  # the last may still be growing
    del parent[:-1]
    return finished


def _growing(reply: Reply, root: str) -> Iterator[Element]:
    """Yields the root element whenever more has been read into it, and last when it is whole."""
    parser: XMLPullParser[Element] = XMLPullParser(["start"])
    document = None
    try:
        for piece in chain(_pieces(reply, root), [None]):
            if piece is None:
                parser.close()
            else:
                parser.feed(piece)
            for *_, element in parser.read_events():
                if document is None and isinstance(element, Element):
                    document = element
            if document is None:
                continue
            if document.tag != root:
                tag = clean(document.tag[:40])
                raise UnreadableError(f"not the XML of <{root}>, but of <{tag}>")
            yield document
    except ParseError as error:
        raise UnreadableError(f"the XML is damaged or cut off: {error}") from error


def _pieces(reply: Reply, root: str) -> Iterator[str]:
    lines = dropwhile(lambda line: not line.strip(), reply)
    piece = "".join(islice(lines, _LINES_A_PIECE)).lstrip()  # the XML declaration must come first
    if not piece:
        raise UnreadableError("the reply is empty")
    if _WEB_PAGE.match(piece):
        raise UnreadableError("the reply is a web page")
    while piece:
        if "<!DOCTYPE" in piece or "<!ENTITY" in piece:  # entities can expand without bound
            raise UnreadableError(f"not the XML of <{root}>: it has a document type")
        yield _CONTROL.sub("\ufffd", piece)
        piece = "".join(islice(lines, _LINES_A_PIECE))


def read_json(reply: Reply) -> dict[str, Any]:
    """Returns the JSON object that the reply holds, or raises UnreadableError."""
    text = "".join(reply)
    if not text.strip():
        raise UnreadableError("the reply is empty")
    if text.lstrip().startswith("<"):
        raise UnreadableError("the reply is a web page or XML, not JSON")
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        raise UnreadableError(f"the JSON is damaged or cut off: {error}") from error
    if not isinstance(document, dict):
        raise UnreadableError("the JSON is not an object")
    return document
