"""Sound: 16-bit mono PCM everywhere, in frames of 20 ms."""
