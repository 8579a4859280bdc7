"""The default voice."""
