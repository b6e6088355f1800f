"""The command line. Each command imports only what it needs, when it runs."""
