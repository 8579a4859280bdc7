"""Text as it is heard and spoken, with a folder for each language."""
