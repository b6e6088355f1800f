"""Other people's text, made safe to show and easy to sort."""

import re
import sys

_DIGITS = re.compile(r"[0-9]+")


def clean(text: str) -> str:
    """Replaces each character that could drive a terminal or break a line with U+FFFD."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else "\ufffd" for char in text)


def natural_key(text: str) -> str:
    """Sorts n2 before n10."""
    if text.isdigit():
        return text.zfill(12)
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def word(text: str) -> str:
    """Cleans and interns a name that many records share."""
    return sys.intern(clean(text))
