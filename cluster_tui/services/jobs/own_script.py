"""A job script that the user wrote."""

import codecs
import hashlib
import os
import re
import shlex
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError
from cluster_tui.model.files import Piece
from cluster_tui.schedulers.submitter import Submitter, is_shell, leading_comments
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.transport.files import LocalFiles

_MAX_BYTES = 2**20
_ANY_DIRECTIVE = re.compile(r"^#(SBATCH|PBS|BSUB|OAR|\$) +-", re.MULTILINE)
_SHELL_SYNTAX = re.compile(r"[\n$`;|&<>*?(){}]")


class OwnScript(NamedTuple):
    path: str
    """This path finds the script again from any folder."""
    text: str
    """Bytes that are not UTF-8 are kept as surrogates, so they are sent as they came."""


async def read_script(session: JobSession, path: str) -> OwnScript:
    try:
        where, piece = await _read(session, path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return OwnScript(where, script_text(path, piece))


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="surrogateescape")).hexdigest()[:16]


def script_text(path: str, piece: Piece) -> str:
    if piece.size > _MAX_BYTES:
        raise InputError(f"{path} is larger than 1M; run a program as a command")
    if piece.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path} is saved as UTF-16, which no shell reads; save it as UTF-8")
    if b"\0" in piece.data:
        raise InputError(
            f"{path} is not a script, as it holds NUL bytes; run a program as a command"
        )
    text = piece.data.decode("utf-8-sig", errors="surrogateescape").replace("\r\n", "\n")
    if "\n" not in text:  # elsewhere a lone CR may be meant, as in a progress bar
        text = text.replace("\r", "\n")
    if not text.strip():
        raise InputError(f"{path} is empty")
    return text


async def read_cluster_script(session: JobSession, path: str) -> str:
    """Reads a script that a job on the cluster came from. Raises OSError if it is not there."""
    return script_text(path, await session.files.read(path, 0, _MAX_BYTES))


def script_words(text: str) -> tuple[str, str]:
    """Splits a text without shell syntax into what may be a script's path, and its arguments."""
    with suppress(ValueError):
        path, *arguments = shlex.split(text)
        if not _SHELL_SYNTAX.search(re.sub(r"'[^']*'", "", text)):
            return path, shlex.join(arguments)
    return "", ""


async def is_job_script(session: JobSession, path: str) -> bool:
    """A file with directives is one. So is a file with #!, unless it is typed like ./program."""
    if session.cluster.source.ssh and not re.search("[./]", path):  # spares a command for each key
        return False
    with suppress(InputError):
        script = (await read_script(session, path)).text
        is_a_program = path.startswith(("/", "./", "../", "~"))
        return bool(_ANY_DIRECTIVE.search(script)) or (script.startswith("#!") and not is_a_program)
    return False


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
    if first_line := re.match(r"\s*(?=#! *\S)", script):
        script = script[first_line.end() :]
    else:
        script = f"#!/bin/bash\n{script}"
    lines = []
    if moved and submitter.starts_at_home:
        lines.append(f"cd {shlex.quote(job.directory)} || exit")
    if job.array and re.search(r"\$\{?TASK_ID\b", re.sub("(?m)^#.*", "", script)):
        lines.append(f'export TASK_ID="{submitter.variables["a"]}"')
    if job.arguments and not submitter.takes_arguments:
        if not is_shell(script):
            raise InputError("this scheduler gives a script no arguments, and it is not a shell's")
        lines.append(f"set -- {shlex.join(job.script_arguments)}")
    if not is_shell(script) or all(line in script for line in lines):
        return script
    head = leading_comments(script)
    return "\n".join([*head, *lines, *script.split("\n")[len(head) :]])
