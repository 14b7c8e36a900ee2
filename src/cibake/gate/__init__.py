"""Runs the suites, or a user's job, in a booted machine."""
