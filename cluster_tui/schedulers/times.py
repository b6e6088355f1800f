"""Times in commands. They are given in UTC, since in a client's zone an hour can come twice."""

from datetime import UTC, datetime

IN_UTC = {"TZ": "UTC"}


def in_utc(moment: int, form: str) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime(form)
