"""The Textual widgets, themes and driver that put views on a terminal."""
