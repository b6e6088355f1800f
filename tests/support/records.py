"""The records that a test has left in its state folder."""

import json
import os
from pathlib import Path


class Killed(Exception):
    """Stands for the death of the process, in the middle of a command."""


def records():
    return sorted(Path(os.environ["XDG_STATE_HOME"]).glob("cluster-tui/jobs/*/*.json"))


def edit(start, change):
    """`change` gets the JSON of the one record whose name starts so."""
    (path,) = (path for path in records() if path.name.startswith(start))
    change(record := json.loads(path.read_text()))
    path.unlink()
    path.with_name(path.name.replace(path.name.split("-")[1], str(record["time"]), 1)).write_text(
        json.dumps(record)
    )
