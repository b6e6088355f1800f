"""What all views are built on. They are plain Python, shown one at a time by one widget."""
