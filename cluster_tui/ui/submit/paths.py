"""Completing the last word of a field as a path."""

import posixpath
import time
from collections.abc import Sequence
from contextlib import suppress

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.files import Files

_LISTING_MAX_AGE = 10  # seconds


class PathCompleter:
    """Lists a folder once for all the letters of a name, as over SSH each listing is a command."""

    def __init__(self) -> None:
        self._listings: dict[Files, tuple[str, float, list[str]]] = {}

    async def completed(self, text: str, places: Sequence[Files]) -> str | None:
        """Completes as far as all fitting names agree, in the first of the places that has any."""
        folder, start = posixpath.split(text.rpartition(" ")[2])
        if not (folder or start):
            return None
        for files in places:
            names = [
                name
                for name in await self._names(files, folder or ".")
                if name.startswith(start) and (start or not name.startswith("."))
            ]
            if names:
                rest = posixpath.commonprefix(names).removeprefix(start)
                return text + rest if rest and rest.isprintable() and " " not in rest else None
        return None

    async def _names(self, files: Files, folder: str) -> list[str]:
        listed, listed_at, names = self._listings.get(files, ("", 0, []))
        if listed != folder or time.monotonic() - listed_at > _LISTING_MAX_AGE:
            names = []
            with suppress(ClusterTuiError):
                names = await files.names(folder)
            self._listings[files] = folder, time.monotonic(), names
        return names
