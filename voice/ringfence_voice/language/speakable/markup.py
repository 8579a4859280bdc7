"""What is written for the eye alone."""

import html
import re
import unicodedata

from .finished import MASKED

_SAME_AS = str.maketrans(
    {"\u2212": "-", "\u2010": "-", "\u2011": "-", "\u2012": "–", "\u2044": "/", "\x1e": " ", "\x1f": " ", "\t": " "}
    | dict.fromkeys("\u00a0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\ufe0f\u20e3\u00ad\u200b\u2060\ufeff")
    | {char: " " + unicodedata.normalize("NFKC", char).replace("\u2044", "/") for char in "½⅓⅔¼¾⅛⅜⅝⅞"}
)
_MARKDOWN = (
    (r"(?m)^ *(?:#{1,6} |[-*+•] |>+(?![>=]| ?[$€£]?\d) ?)", ""),
    (r"[-=:]{3,}", " "),
    (r"\*+|`+|~~|(?<!\w)_+|(?<!_)_+(?!\w)", ""),
)
_JOINERS = "\u200c\u200d"  # which change how Persian and the Indic scripts are read


def plain_characters(text: str) -> str:
    text = re.sub(r"&#?\w{1,31};", _entity, re.sub(r"&(?:amp;)+(?=#?\w{1,31};)", "&", text))
    text = re.sub(f"[{MASKED}]", " ", unicodedata.normalize("NFC", text).translate(_SAME_AS))
    return re.sub(" {2,}", " ", re.sub(r"\\(?=[*#_$<>.-])", "", text))


def _entity(found: re.Match[str]) -> str:
    """Digits or plain letters that were written this way have got past the postprocessors, and are not spoken."""
    char = html.unescape(found[0])
    return " " if char.isdecimal() or (char.isascii() and char.isalnum()) else char


def without_links_and_tags(text: str) -> str:
    text = re.sub(r"```\w*", " ", text)
    text = re.sub(r"!?\[([^\[\]]*)\]\((?:[^()]|\([^()]*\)){0,2000}\)", r"\1", text)
    text = re.sub(r"<((?:https?://|[\w.+-]{1,200}@)[^\s<>]{1,2000})>", r"\1", text)
    return re.sub(r"</?[a-zA-Z][a-zA-Z0-9-]*(?: [^<>=]*=[^<>]*)? ?/?>", " ", text)


def without_markdown(text: str) -> str:
    for pattern, replacement in _MARKDOWN:
        text = re.sub(pattern, replacement, text)
    return text


def without_decoration(text: str) -> str:
    text = re.sub(r" ?\| ?", ", ", text.strip(" |"))
    return re.sub(f"[^a-zA-Z0-9 ,.{MASKED}]", lambda found: " " if _is_decoration(found) else found[0], text)


def _is_decoration(found: re.Match[str]) -> bool:
    if (char := found[0]) in _JOINERS:
        return unicodedata.category(found.string[found.start() - 1])[0] not in "LM"
    if char in "[]{}<>\\_#^~•":
        return True
    return char != "°" and unicodedata.category(char) in ("So", "Sk", "Cc", "Cf", "Cs", "Co", "Cn")
