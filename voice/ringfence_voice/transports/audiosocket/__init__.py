"""Calls from Asterisk."""
