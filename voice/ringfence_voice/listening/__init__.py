"""From a caller's audio to utterances: speech detection, echo, noise and endpointing."""
