"""Interactive jobs: where to start one, and lending it the terminal."""
