"""One module for each kind of line."""
