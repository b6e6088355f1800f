"""Settings, the choice of a source, and the poller."""
