"""Jobs as rows, as pages, and as words about how they ended."""
