"""English words and numbers, as they are heard."""
