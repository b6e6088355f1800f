"""What jobs use and have used: live figures, past jobs and their cache, and advice."""
