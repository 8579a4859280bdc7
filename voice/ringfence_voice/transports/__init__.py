"""The ways in which calls arrive: a protocol, and a folder for each."""
