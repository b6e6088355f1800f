"""The filter in force, and the saved ones."""
