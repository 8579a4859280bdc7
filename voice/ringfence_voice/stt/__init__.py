"""Speech to text: a protocol, and a file or folder for each engine."""
