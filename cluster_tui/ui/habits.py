"""How the user likes the dashboard."""

from pathlib import Path
from typing import NamedTuple

from cluster_tui.services.preferences import Preferences
from cluster_tui.ui.keymap import Keymap


class Habits(NamedTuple):
    preferences: Preferences
    keymap: Keymap
    short_headers: bool
    file: Path
    """Where the user would set them."""
