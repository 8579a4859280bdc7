"""Numbers in Spanish, French, German and Portuguese words, in a text whose language is not known."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Each language's words, by how they begin or end. `text2num` decides whether they really are numbers.
_WORDS = {
    "es": r"cero|un[oa]?|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez|once|doce|trece|catorce|quince|dieci\w+"
    r"|veint\w+|(?:trei|cuare|cincue|sese|sete|oche|nove)nta|cien|(?:dos|tres|cuatro|seis|sete|ocho|nove)?cient[oa]s?"
    r"|quinient[oa]s|mil|y",
    "fr": r"z[ée]ro|une?|deux|trois|quatre|cinq|six|sept|huit|neuf|dix|(?:on|dou|trei|quator|quin|sei)ze|vingts?|trente"
    r"|(?:quar|cinqu|soix|sept|huit|non)ante|cents?|mille|et",
    "de": r"null|eins|zwo|(?:zwei|drei|vier|fünf|fuenf|sechs|sieben|acht|neun|zehn|elf|zwölf)"
    r"|\w*(?:zehn|zig|ßig|ssig|hundert|tausend)\w*",
    "pt": r"zero|uma?|dois|duas|tr[êe]s|quatro|cinco|seis|meia|sete|oito|nove|dez|(?:on|do|tre|cator|quator|quin)ze"
    r"|dez[eao]\w+|vinte|(?:tri|quare|cinque|sesse|sete|oite|nove)nta|cem|cento"
    r"|(?:duz|trez|quatroc|quinh|seisc|setec|oitoc|novec)ent[oa]s|mil|e",
}
_WORD = {language: re.compile(words) for language, words in _WORDS.items()}
_ANY = re.compile("|".join(_WORDS.values()))
# These count only beside a plainer number word, or if several stand together and not all are English.
_ENGLISH = frozenset("cent cents elf mil null once seize six um zero".split())
_JOINERS = frozenset(("e", "et", "y"))
_ALSO_WORDS = _ENGLISH | _JOINERS | frozenset("dos meia sept uma un una une".split())
_SAME_AS = {
    "meia": "seis", "veintidos": "veintidós", "veintitres": "veintitrés", "veintiseis": "veintiséis",
    "veintiún": "veintiuno", "fuenf": "fünf",
}  # fmt: skip
MAX_WORD_CHARS = 80


class _Word(NamedTuple):
    written: str
    start: int
    end: int
    follows_mark: bool

    def text(self) -> str:
        return usual_spelling(self.written)

    def nt_separated(self, previous: object) -> bool:
        return self.follows_mark

    def not_a_number_part(self) -> bool:
        return False


def numbers_in_words(text: str) -> list[tuple[str, int, int]]:
    """The digits of each, with its start and end."""
    return [number for run in _runs(text) for number in _numbers(run)]


def usual_spelling(word: str) -> str:
    return _SAME_AS.get(word, word)


def _runs(text: str) -> Iterator[list[_Word]]:
    """Of words that may be numbers, with only punctuation between."""
    run: list[_Word] = []
    for found in re.finditer(r"[^\W\d_]+", text):
        if len(word := found[0].lower()) <= MAX_WORD_CHARS and _ANY.fullmatch(word):
            gap = text[run[-1].end : found.start()] if run else ""
            if re.search(r"\w", gap):
                yield run
                run = []
            run.append(_Word(word, *found.span(), gap not in (" ", "-")))
    yield run


def _numbers(run: list[_Word]) -> list[tuple[str, int, int]]:
    words = [each.written for each in run if each.written not in _JOINERS]
    if _ENGLISH.issuperset(words) or (len(words) < 3 and _ALSO_WORDS.issuperset(words)):
        return []
    from text_to_num import find_numbers

    language = max(_WORD, key=lambda each: sum(bool(_WORD[each].fullmatch(word.written)) for word in run))
    found = (each for each in find_numbers(run, language, 0) if each.text.isdecimal())
    return [(each.text, run[each.start].start, run[each.end - 1].end) for each in found]
