"""The default recognizer."""
