"""Finding and importing an agent by its name."""
