"""Writing to a terminal or a pipe, asking a question, and handling signals."""
