"""Resolves a spec to exact files."""
