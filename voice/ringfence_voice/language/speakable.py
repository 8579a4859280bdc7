"""Written text as it should be read aloud."""

import re
import unicodedata

from .english.speakable import in_spoken_english

MARKDOWN = (
    (r"```\w*", " "),
    (r"!?\[([^\[\]]*)\]\([^()]*\)", r"\1"),
    (r"</?[a-zA-Z][a-zA-Z0-9]*(?: [^<>]*=[^<>]*)? ?/?>", " "),
    (r"(?m)^[ \t]*(?:#{1,6} |[-*+•] |>+ ?)", ""),
    (r"[-=:]{3,}", " "),
    (r"\*+|`+|~~|(?<!\w)_+|_+(?!\w)", ""),
)


def speakable(text: str, language: str) -> str:
    """Empty if nothing in the text can be spoken."""
    english = language == "en"
    if english:
        text = re.sub(r"(?<=\d) ?[*\u00d7] ?(?=\d)", " times ", text)
    for pattern, replacement in MARKDOWN:
        text = re.sub(pattern, replacement, text)
    if english:
        text = in_spoken_english(text)
    text = re.sub(r" ?\| ?", ", ", text.strip(" |"))
    text = "".join(" " if _is_decoration(char) else char for char in text)
    return " ".join(text.split()) if any(char.isalnum() for char in text) else ""


def _is_decoration(char: str) -> bool:
    if char in "[]{}<>\\_#^~\ufe0f\u20e3":
        return True
    return char != "°" and unicodedata.category(char) in ("So", "Sk", "Cc", "Cf", "Cs", "Co", "Cn")
