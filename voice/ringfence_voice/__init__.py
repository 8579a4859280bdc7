"""Calls: speech in, a Ringfence turn, speech out."""
