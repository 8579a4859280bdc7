"""Text that one rule has finished with, masked as private-use characters so that no later rule reads it again."""

import re

_FIRST = 0xF0000
MASKED = "\U000f0000-\U000ffffd"  # for a character class


def finished(text: str) -> str:
    return "".join(chr(_FIRST + ord(char)) if ord(char) < 0xFFFE and char != " " else char for char in text)


def unmasked(text: str) -> str:
    return re.sub(f"[{MASKED}]", lambda found: chr(ord(found[0]) - _FIRST), text)
