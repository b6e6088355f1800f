"""The command that finds and books a slot."""
