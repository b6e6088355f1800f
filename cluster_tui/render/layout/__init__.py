"""Lines, styles, pages and tables, from which every view is built."""
