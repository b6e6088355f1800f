"""The Submit view, with its form, presets and questions."""
