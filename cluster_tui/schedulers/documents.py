"""Replies in XML and JSON, which are read whole or not at all."""

import json
import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLParser

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.text import clean

# Schedulers pass these on from job names, though XML forbids them.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_WEB_PAGE = re.compile(r"\s*<(!doctype )?html", re.IGNORECASE)


def read_xml(reply: Reply, root: str) -> Element:
    """Returns the root element, which must have the tag `root`, or raises UnreadableError."""
    parser = XMLParser()
    started = False
    try:
        for line in reply:
            if not started and _WEB_PAGE.match(line):
                raise UnreadableError("the reply is a web page")
            if "<!DOCTYPE" in line or "<!ENTITY" in line:  # entities can expand without bound
                raise UnreadableError(f"not the XML of <{root}>: it has a document type")
            if not started:
                line = line.lstrip()  # nothing may come before the XML declaration
            if line:
                parser.feed(_CONTROL.sub("\ufffd", line))
                started = True
        if not started:
            raise UnreadableError("the reply is empty")
        document: Element = parser.close()
    except ParseError as error:
        raise UnreadableError(f"the XML is damaged or cut off: {error}") from error
    if document.tag != root:
        raise UnreadableError(f"not the XML of <{root}>, but of <{clean(document.tag[:40])}>")
    return document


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
