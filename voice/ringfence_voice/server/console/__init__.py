"""The operator's console: a page of its own, which reads the record of calls."""
