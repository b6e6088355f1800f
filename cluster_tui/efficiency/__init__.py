"""How well jobs use what they hold, and what to ask for next time. It runs no command."""
