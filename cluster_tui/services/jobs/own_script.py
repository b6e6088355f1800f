"""A job script that the user wrote."""

import os
import re
import shlex

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError
from cluster_tui.model.files import Piece
from cluster_tui.schedulers.submitter import Submitter, is_shell, leading_comments
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.transport.files import LocalFiles

_MAX_BYTES = 2**20


async def read_script(session: JobSession, path: str) -> tuple[str, str]:
    """Returns a path that finds the script again from any folder, and the script's text."""
    try:
        where, piece = await _read(session, path)
        if piece.size > _MAX_BYTES or b"\0" in piece.data:
            raise InputError(
                f"{path} is not a UTF-8 script of up to 1M; run a program as a command"
            )
        text = piece.data.decode("utf-8-sig").replace("\r\n", "\n").strip()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not text:
        raise InputError(f"{path} is empty")
    return where, f"{text}\n" if re.match(r"#! *\S", text) else f"#!/bin/bash\n{text}\n"


async def _read(session: JobSession, path: str) -> tuple[str, Piece]:
    """Reads the file on this machine or, if it is not here and we use SSH, on the cluster."""
    try:
        piece = await LocalFiles().read(path, 0, _MAX_BYTES)
    except FileNotFoundError:
        if not session.cluster.source.ssh:
            raise
        return path, await session.files.read(path, 0, _MAX_BYTES)
    absolute = os.path.abspath(os.path.expanduser(path))  # noqa: ASYNC240, PTH100, PTH111
    return absolute if absolute.isprintable() else path, piece


def adapted(script: str, job: JobRequest, submitter: Submitter, *, moved: bool) -> str:
    """Adds to a user's own script only the lines that it cannot do without."""
    lines = []
    if moved and submitter.starts_at_home:
        lines.append(f"cd {shlex.quote(job.directory)} || exit")
    if job.array and re.search(r"\$\{?TASK_ID\b", re.sub("(?m)^#.*", "", script)):
        lines.append(f'export TASK_ID="{submitter.variables["a"]}"')
    if not is_shell(script) or all(line in script for line in lines):
        return script
    head = leading_comments(script)
    return "\n".join([*head, *lines, *script.split("\n")[len(head) :]])
