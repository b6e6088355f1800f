"""Runners: the ways to get the reply to a command."""
