"""English words, numbers and speakable forms."""
