"""Deciding when a pause ends the caller's turn."""
