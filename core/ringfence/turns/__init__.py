"""A turn, from the caller's words to the reply, on any channel."""
