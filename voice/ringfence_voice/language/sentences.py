"""Cuts a stream of text into sentences, as early as is safe. Only an abbreviation makes it wait for the next word."""

import re
from functools import lru_cache
from typing import NamedTuple

from ringfence.common.words import SENTENCE_ENDS

from .wording import full_names, wording_of

MAX_CHARS = 240
MAX_LINK_CHARS = 2400
FIRST_CLAUSE_CHARS = 30  # a reply's first clause goes ahead alone if it is this long, and covers the wait for the rest
_TARGET = r"\((?:[^()\[\n]|\([^()\[\n]*+\)?)*+(?:\)|\Z)"
_LINK = rf"\[[^\[\]\n]*+(?:\]{_TARGET}|\]?\Z)|(?<!\S)https?://\S*+\Z"  # perhaps not yet whole
# A full stop counts only once a space follows it, since "$3." may go on "50".
_PLACES = re.compile(
    rf"""(?P<link>{_LINK})|(?P<end>[.!?…](?: ?»)?["'”’“)*_]*\s|[{SENTENCE_ENDS}\n])|(?P<clause>(?<!\d)[,;:][^\S\n])"""
)
_NEXT_WORD = re.compile(r"""[\s"“(*_¿¡]*([^\W\d_]*)(.?)""", re.DOTALL)
_DOTTED = re.compile(r"(?:[^\W\d_]{1,2}\.)+[^\W\d_]")  # as in "p.m" and "Ph.D"
_ALSO_WORDS = frozenset("may no mar sat set sun ter out max fig gen sen dom sex so do".split())
ENGLISH_UNITS = "fl ft hr hrs lb lbs mo oz yr".split()


class _Abbreviations(NamedTuple):
    before_names: frozenset[str]  # after these, a capital is no sign of a new sentence
    others: frozenset[str]
    dates: frozenset[str]  # names that follow the others with a capital
    openers: frozenset[str]


@lru_cache(64)
def _abbreviations(language: str) -> _Abbreviations:
    wording = wording_of(language) or wording_of("en")  # whose titles and months many languages share
    assert wording
    dates = full_names(wording.months) | full_names(wording.weekdays)
    units = ENGLISH_UNITS if wording.language == "en" else ()
    others = {
        *(form for form, name in dates.items() if form != name.lower() and len(form) > 1),
        *(each.rstrip(".") for each in wording.abbreviations if each.endswith(".")),
        *wording.before_numbers, *wording.after_names, *units, "rs", "sq", "mio", "mrd",
    }  # fmt: skip
    before_names = wording.leading_abbreviations.union(map(str.lower, wording.titles))
    return _Abbreviations(before_names, frozenset(map(str.lower, others)), frozenset(dates), wording.openers)


class Sentences:
    def __init__(self, language: str = "en") -> None:
        self.language = language
        self._text = ""
        self._begun = False

    def add(self, text: str) -> list[str]:
        sentences = []
        for start in range(0, len(text), MAX_LINK_CHARS):
            self._text += text[start : start + MAX_LINK_CHARS]
            while cut := self._cut():
                sentences.append(self._text[:cut].strip())
                self._text, self._begun = self._text[cut:], self._begun or bool(sentences[-1])
        return [sentence for sentence in sentences if sentence]

    def finish(self) -> list[str]:
        return self.add("\n")

    def _cut(self) -> int:
        """0 until more text has come."""
        limit = MAX_LINK_CHARS if self._text.lstrip().startswith(("[", "http")) else MAX_CHARS
        head, is_full = self._text[:limit], len(self._text) >= limit
        for place in _PLACES.finditer(head):
            if place["link"] and place.end() == len(head):
                return (place.start() if head[: place.start()].strip() else limit) if is_full else 0
            if place["clause"] and not self._begun and place.start() >= FIRST_CLAUSE_CHARS:
                return place.end()
            if place["end"] and (is_end := self._ends_sentence(place)) is not False:
                if is_end:
                    return place.end()
                break
        if not is_full:
            return 0
        # Between two words if possible, since a number's neighbours are part of how it is read.
        between_words = max((each.end() for each in re.finditer(r"[^\W\d] (?=[^\W\d])", head)), default=0)
        return max(head.rfind(", "), head.rfind("; ")) + 1 or between_words or head.rfind(" ") + 1 or limit

    def _ends_sentence(self, place: re.Match[str]) -> bool | None:
        """None if that depends on a word that is yet to come."""
        text, known = place.string, _abbreviations(self.language)
        if place[0][0] != "." or "\n" in place[0]:
            return True
        words = text[max(place.start() - 40, 0) : place.start()].split() or [""]
        last = re.split(r"[(*_\"'“/–-]", words[-1])[-1] if not words[-1].endswith(("'s", "'t", "'m")) else ""
        if len(words) == 1 and last.isdigit() and len(words[0].strip("(*_")) <= 3:  # the number of an item in a list
            return False
        short, wording = last.lstrip("0123456789:").lower(), wording_of(self.language)
        is_ordinal = bool(wording and wording.has_dotted_ordinals and re.fullmatch(r"[0-3]?\d(?:\.\d\d?)?", last))
        is_initial = len(last) == 1 and last.isupper()
        is_word = short in _ALSO_WORDS and (last.islower() or len(words) == 1 or short in ("may", "max"))
        leads_name = is_ordinal or is_initial or short in known.before_names
        if is_word or not (leads_name or short in known.others or _DOTTED.fullmatch(short)):
            return True
        following = _NEXT_WORD.match(text, place.end())
        assert following
        word, after = following.groups()
        if "\n" in following[0][: following.start(1) - following.start()]:
            return True
        if word[:1].islower() or (after and not word):
            return False
        if not after:
            return None
        if len(word) == 1 and after == ".":  # another initial
            return False
        is_name = word.lower() in known.dates or word.isupper() or word in ("Eastern", "Central", "Mountain", "Pacific")
        return (word.lower() in known.openers and (len(word) > 1 or after != ",")) or not (leads_name or is_name)


def sentences_in(text: str, language: str = "en") -> list[str]:
    return Sentences(language).add(text + "\n")
