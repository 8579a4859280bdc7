"""Comparing text by its words."""

import re
import unicodedata


def plain_words(text: str) -> tuple[str, ...]:
    """Without case, accents, punctuation or invisible characters."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    if not letters.isascii():
        letters = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return tuple(re.findall(r"[^\W_]+", letters))
