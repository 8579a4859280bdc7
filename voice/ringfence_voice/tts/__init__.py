"""Text to speech: a protocol, and a file or folder for each engine."""
