"""Getting a script to its job without showing it to other users.

Anyone can read a job's command, and the interface's own `script` key leaves a file that anyone
can read. So the script is uploaded to a folder that only its owner can enter.
"""

import base64
import json
import shlex
from collections.abc import Sequence

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import (
    DeclinedError,
    ForbiddenError,
    InputError,
    LoginError,
    SchedulerError,
    UnreachedError,
)

FOLDER = "~/.cluster-tui/scripts"
_LONGEST_IN_A_COMMAND = 80_000  # encoded, it must fit into one argument of 128 kB
_README = "cluster-tui keeps your jobs' scripts here. Those of ended jobs may be deleted.\n"
_NO_UPLOADS = "OAR 3's interface cannot write to your home"
_HOW_TO_ALLOW = (
    "In the job's command, other users could read it; to allow that, set "
    "allow_public_scripts = true in this cluster's table of the settings"
)


class Scripts:
    """Delivers scripts as private files, or inside the job's command where that is allowed."""

    def __init__(self, *, is_3: bool, may_be_public: bool) -> None:
        self._is_3 = is_3
        self._may_be_public = may_be_public

    def check(self, script: str) -> None:
        """Raises if it is certain that the script cannot be delivered."""
        if self._is_3:
            self._in_the_command(script, "", _NO_UPLOADS)

    async def deliver(self, run: Runner, script: str, name: str) -> str:
        """Returns a word for bash that names the script as a file, and that holds `name`."""
        if self._is_3:
            return self._in_the_command(script, name, _NO_UPLOADS)
        try:
            await self._upload(run, script, f"{FOLDER}/{name}")
        except (DeclinedError, ForbiddenError) as error:
            return self._in_the_command(script, name, str(error))
        except LoginError:
            raise
        except SchedulerError as error:
            raise UnreachedError(f"the script could not be uploaded: {error}") from error
        return f"{FOLDER}/{name}"

    async def _upload(self, run: Runner, script: str, path: str) -> None:
        make_private = Command(("POST", f"media/chmod/{FOLDER}"), stdin=json.dumps({"mode": "700"}))
        try:
            await run(make_private)
        except DeclinedError:  # only an upload makes the folder, and leaves it open to all
            await run(Command(("POST", f"media/force/{FOLDER}/README"), stdin=_README, file=True))
            await run(make_private)
        await run(Command(("POST", f"media/force/{path}"), stdin=script, file=True))
        # The interface reports success even if the disk is full.
        if "".join(await run(Command(("GET", f"media/{path}"), file=True))) != script:
            raise DeclinedError(f"it did not arrive whole in {FOLDER}; is your home full?")

    def _in_the_command(self, script: str, name: str, cause: str) -> str:
        if not self._may_be_public:
            raise InputError(
                f"the script cannot be sent as a private file: {cause}. {_HOW_TO_ALLOW}"
            )
        if len(script.encode()) > _LONGEST_IN_A_COMMAND:
            raise InputError(
                f"a job's command holds a script of up to {_LONGEST_IN_A_COMMAND:,} bytes"
            )
        return f"<(echo {base64.b64encode(script.encode()).decode()} | base64 -d; : {name})"


def launcher(interpreter: Sequence[str], file: str, tasks: Sequence[str] = ()) -> str:
    """Returns a line that starts the script from any login shell.

    `exec` lets signals reach the script itself. OAR counts tasks from 1, so other indexes are
    looked up in a table.
    """
    line = f"exec {shlex.join(interpreter)} {file}"
    if list(tasks) != [str(number) for number in range(1, len(tasks) + 1)]:
        line = f"t=(0 {' '.join(tasks)}); OAR_ARRAY_INDEX=${{t[OAR_ARRAY_INDEX]}} {line}"
    return f"exec bash -c {shlex.quote(line)}"
