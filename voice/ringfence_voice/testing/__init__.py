"""Calls placed by tests: the real engine on a simulated line. Nothing that serves calls imports this package."""
