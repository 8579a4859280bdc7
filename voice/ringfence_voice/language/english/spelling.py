"""Words that are spelled out: "s m i t h", "B as in boy", "double L", "sierra mike". They are written in capitals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Literal

from text_to_num import alpha2digit

from ringfence.api.normal_form import NormalForm

from .number_words import NUMBER_WORDS, REPEATS

NATO = frozenset(
    """alfa alpha bravo charlie delta echo foxtrot golf hotel india juliet juliett kilo lima mike november oscar papa
    quebec romeo sierra tango uniform victor whiskey whisky xray yankee zulu""".split()
)
# What a recognizer writes for a letter's name. Each is also a word, or may be.
_NAMES = """a:ay,eh b:be,bee c:sea,see d:dee f:ef,eff g:gee h:aitch,haitch i:aye,eye j:jay k:kay l:el,elle m:em n:en
    o:oh,owe p:pea,pee q:cue,que,queue r:ar,are s:es,ess t:tea,tee u:you v:vee x:ex y:why z:zed,zee"""
LETTER_NAMES = {name: entry[0] for entry in _NAMES.split() for name in entry[2:].split(",")}
MARKS = {"space": " ", "hyphen": "-", "dash": "-", "apostrophe": "'"}
UNWRITTEN = frozenset("capital er lowercase uh um uppercase".split())
EXAMPLE_LINKS = (("as", "in"), ("as", "an"), ("like", "in"), ("as",), ("for",), ("like",))
MISHEARD_LETTERS = {"am": "m", "an": "n", "and": "n", "he": "e", "hey": "a", "in": "n", "the": "d", "we": "v"}
EASILY_CONFUSED = ("bcdegptvz", "fsx", "mn", "ajk")
AFTER_I = frozenset("am believe can do don't guess have mean need said think want was will would".split())
SHORTEST_WORD = 3
_CAPITALS = re.compile(r"\b(?=\d*[A-Z])(?:[A-Z]')?[A-Z\d]{2,}(?:-[A-Z]{2,})?\b")  # spelled already
_NUMBER = rf"\b(?:{'|'.join(sorted(NUMBER_WORDS))})\b"
_WORD = re.compile(rf"{_CAPITALS.pattern}|(?i:x[ -]ray)\b|[^\W\d_]+(?:'[^\W\d_]{{1,2}}\b)?|\d+")


@dataclass(frozen=True)
class Piece:
    """One or more words, and what they stand for if they are part of a spelling."""

    written: str
    kind: Literal["letter", "code word", "sound-alike", "figure", "mark", "word"]
    start: int
    end: int


def read_spelling(text: str) -> NormalForm | None:
    with_figures = figures_in(text)
    pieces = pieces_of(with_figures)
    runs = list(_runs(pieces))
    spelled = [run for run in runs if _is_spelling(run, run[0] is pieces[0], run[-1] is pieces[-1])]
    spelled = [run for run in runs if run in spelled or (spelled and len(run) > 1 and _count(run, "letter"))]
    said = [piece.written for piece in pieces if piece.kind == "word"]
    words = {(run[0].start, run[-1].end): _as_words(run, with_figures, said) for run in spelled}
    capitals = {each.span(): each[0] for each in _CAPITALS.finditer(with_figures) if each[0] != "OK"}
    if not (words or capitals):
        return None
    value = " ".join(word for _, word in sorted((words | capitals).items()))
    for (start, end), word in reversed(words.items()):
        with_figures = with_figures[:start] + word + with_figures[end:]
    return NormalForm(with_figures if words else text, value, "may go on")


def join_spelling(first: str, second: str) -> str:
    closes_up = re.search(r"\b[A-Z\d]+\.?$", first) and re.match(r"[A-Z\d]+\b(?!')", second)
    return first.rstrip(".") + second if closes_up else f"{first} {second}"


def is_spelling_word(word: str) -> bool:
    return word in LETTER_NAMES or word in NATO


def has_example_words(text: str) -> bool:
    """They are heard far more surely than bare letters."""
    return " as in " in text or NATO.issuperset(text.replace("x ray", "xray").split())


def figures_in(text: str) -> str:
    """Between two numbers, "oh" is no letter."""
    text = re.sub(rf"(?i)({_NUMBER},? )((?:oh,? )+)(?={_NUMBER})", lambda m: m[1] + "zero " * len(m[2].split()), text)
    return re.sub(rf"(?i){_NUMBER}(?:[ -]{_NUMBER})*", lambda said: str(alpha2digit(said[0], "en", 0)), text)


def pieces_of(text: str) -> list[Piece]:
    found = list(_WORD.finditer(text))
    words = [re.sub("[ -]", "", each[0].lower()) for each in found]
    pieces, at = [], 0
    while at < len(words):
        piece, size = _piece(words[at : at + 5])
        if _CAPITALS.fullmatch(found[at][0]):
            piece, size = Piece(found[at][0].lower(), "word", 0, 0), 1
        pieces.append(replace(piece, start=found[at].start(), end=found[at + size - 1].end()))
        at += size
    return [_as_name(piece, pieces[index + 1 :], text) for index, piece in enumerate(pieces)]


def _piece(words: Sequence[str]) -> tuple[Piece, int]:
    """What the first words stand for, and how many they are."""
    word, following = words[0], "".join(words[1:2])
    if word in REPEATS and following:
        repeated, size = _piece(words[1:])
        if word == "double" and repeated.written == "u":
            return Piece("w", "letter", 0, 0), size + 1
        if len(repeated.written) == 1 and repeated.kind not in ("mark", "word"):
            return Piece(repeated.written * REPEATS[word], "letter", 0, 0), size + 1
    if by_example := _by_example(words):
        return by_example
    letter = LETTER_NAMES.get(word, word)
    if word.isdigit():
        return Piece(word, "figure", 0, 0), 1
    if word in MARKS or word in UNWRITTEN:
        return Piece(MARKS.get(word, ""), "mark", 0, 0), 1
    if word in NATO:
        return Piece(word[0], "code word", 0, 0), 1
    if len(letter) > 1 or (word == "i" and following in AFTER_I):
        return Piece(word, "word", 0, 0), 1
    return Piece(letter, "letter" if word == letter and word not in "ai" else "sound-alike", 0, 0), 1


def _by_example(words: Sequence[str]) -> tuple[Piece, int] | None:
    """As in "b as in boy". The example is heard more surely than the letter, which is why it is given."""
    link = next((each for each in EXAMPLE_LINKS if tuple(words[1 : len(each) + 1]) == each), None)
    if not link or len(example := "".join(words[len(link) + 1 : len(link) + 2])) < 2 or not example.isalpha():
        return None
    letter, initial, size = LETTER_NAMES.get(words[0], words[0]), example[0], len(link) + 2
    if letter == initial or (len(letter) == 1 and any({letter, initial} <= set(each) for each in EASILY_CONFUSED)):
        return Piece(initial, "letter", 0, 0), size
    if link == ("as", "in") and len(letter) == 1 and letter.isalpha():  # "x as in extra"
        return Piece(initial if example in NATO else letter, "letter", 0, 0), size
    is_misheard = MISHEARD_LETTERS.get(letter) == initial or (link == ("as", "in") and len(letter) <= SHORTEST_WORD + 1)
    return (Piece(initial, "code word", 0, 0), size) if is_misheard else None


def _as_name(piece: Piece, following: Sequence[Piece], text: str) -> Piece:
    """In "Mike, M I K E", the first word is no letter."""
    word = text[piece.start : piece.end].lower()
    letters = "".join(each.written for each in following[: len(word) + 4])
    is_name = piece.kind in ("code word", "sound-alike") and len(word) > 2 and word in letters
    return replace(piece, written=word, kind="word") if is_name else piece


def _runs(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    for is_word, group in groupby(pieces, lambda piece: piece.kind == "word"):
        run = [] if is_word else list(group)
        while run and (run[-1].kind == "mark" or (_is_also_word(run[-1]) and run[-1] is not pieces[-1])):
            if run.pop() is pieces[-1]:
                pieces = pieces[:-1]
        while run and run[0].kind == "mark":
            del run[0]
        if run:
            yield run


def _is_also_word(piece: Piece) -> bool:
    """As in "s m i t h are you there"."""
    return piece.kind == "sound-alike" and piece.end - piece.start > 1


def _count(run: Sequence[Piece], kind: str) -> int:
    return sum(piece.kind == kind for piece in run)


def _is_spelling(run: Sequence[Piece], opens: bool, closes: bool) -> bool:
    """A few letters within a sentence are not: "a t shirt", "the u s office", "plan b"."""
    letters, code_words = _count(run, "letter"), _count(run, "code word")
    if letters + code_words >= 2 and (len(run) >= SHORTEST_WORD or closes):
        return True
    return letters > 0 and closes and (opens or len(run) > 1)


def _as_words(run: Sequence[Piece], text: str, said: Sequence[str]) -> str:
    """With a space where the recognizer's hyphens, or the names that were also said, show that a word ends."""
    groups = [run[0].written]
    for before, piece in pairwise(run):
        if text[before.end : piece.start] == "-":
            groups[-1] += piece.written
        else:
            groups.append(piece.written)
    letters = (" " if all(len(group) >= SHORTEST_WORD for group in groups) else "").join(groups)
    names = (f"{first} {last}" for first, last in pairwise(said) if first + last == letters)
    return next(names, letters).upper()
