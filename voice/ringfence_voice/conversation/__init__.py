"""Who speaks when. Nothing here reads a clock or does I/O."""
