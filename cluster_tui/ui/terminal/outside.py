"""Handing the terminal to another program: ssh for its prompts, the user's editor, a shell."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from textual.app import App, SuspendNotSupported

from cluster_tui.model.errors import InputError, SchedulerError
from cluster_tui.transport.ssh import SshRunner


@contextmanager
def _ctrl_c_left_to_child() -> Iterator[None]:
    handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def log_in(app: App[None], ssh: SshRunner) -> None:
    """Lets ssh prompt on the terminal. A failure is not raised; the next poll reports it."""
    with (
        suppress(SuspendNotSupported),
        app.suspend(),
        suppress(SchedulerError),
        _ctrl_c_left_to_child(),
    ):
        ssh.log_in()


def edit(app: App[None], text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        with tempfile.TemporaryDirectory(prefix="cluster-tui-") as folder:
            (path := Path(folder, "job.sh")).write_text(text, "utf-8", "surrogateescape")
            with app.suspend(), _ctrl_c_left_to_child():
                status = subprocess.call(["/bin/sh", "-c", f'{editor} "$1"', "sh", path])
            edited = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except (OSError, SuspendNotSupported) as error:
        raise InputError(f"cannot open an editor: {error}") from error
    if status and edited == text:
        raise InputError(f"the editor {editor} ended with exit code {status}; see $EDITOR")
    return edited


@contextmanager
def suspended(app: App[None]) -> Iterator[None]:
    """The app may go on polling meanwhile, and draws nothing."""
    try:
        with app.batch_update(), app.suspend():
            yield
    except SuspendNotSupported:
        raise InputError("this terminal cannot be handed over") from None
