"""Email addresses, written or spoken: "j smith forty two at example dot com"."""

import re
from collections.abc import Sequence
from itertools import groupby

from ringfence.api.normal_form import NormalForm

from .spelling import Piece, figures_in, pieces_of

SIGNS = {"dot": ".", "period": ".", "point": ".", "underscore": "_", "plus": "+", "at": "@"}
# The address begins after the last of these.
LEAD_INS = frozenset(
    "address email i'm is it it's its me okay please sure that's to try use was well yeah yes would".split()
)
LAST_LABELS = ("com", "edu", "gov", "net", "org")  # nothing more is likely to follow them
MISHEARD_LABELS = {"calm": "com", "come": "com", "comm": "com"}
MAX_WORDS_IN_A_ROW = 3
ADDRESS = re.compile(r"(?i)(?<![\w.+'-])[\w+'-]{1,64}(?:\.[\w+'-]{1,64}){0,8}@(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,24}\b")


def read_email_address(text: str) -> NormalForm | None:
    spoken = figures_in(_with_signs_as_words(text))
    pieces = pieces_of(spoken)
    is_written = len(ADDRESS.findall(text)) > 0 and not re.search(
        r"(?i)\b(dot|underscore)\b|\b\w[ ,-]+\w[ ,-]+\w@", text
    )
    if not is_written and (span := _address_in(pieces)):
        address = _written(span, spoken)
        if ADDRESS.fullmatch(address):
            text = spoken[: span[0].start] + address + spoken[span[-1].end :]
    if not (addresses := {each.lower() for each in ADDRESS.findall(text)}):
        is_begun = any(piece.kind == "letter" or piece.written in SIGNS for piece in pieces[-3:])
        return NormalForm(text) if is_begun else None
    address = addresses.pop()
    return NormalForm(
        text, None if addresses else address, "complete" if address.endswith(LAST_LABELS) else "may go on"
    )


def _with_signs_as_words(text: str) -> str:
    """A recognizer that punctuates writes some of the signs, and leaves others as words."""
    text = re.sub(r"(?i)\bat the rate( of)?\b|\bat sign\b|@", " at ", text)
    text = re.sub(r"(?i)\bunder score\b|_", " underscore ", text)
    text = re.sub(r"(?<=\w\w)-(?=\w\w)", " dash ", text)
    return " ".join(re.sub(r"(?<=\w)\.(?=\w\w)|(?<=\w\w)\.(?=\w)", " dot ", text).split())


def _address_in(pieces: Sequence[Piece]) -> Sequence[Piece]:
    words = [piece.written for piece in pieces]
    dots = [index for index, word in enumerate(words[:-1]) if SIGNS.get(word) == "."]
    if not (ats := [index for index, word in enumerate(words) if word == "at" and dots and index < dots[-1]]):
        return ()
    start = max((index + 1 for index in range(ats[-1]) if words[index] in LEAD_INS or index in ats), default=0)
    end = dots[-1] + 2
    while end < len(pieces) and pieces[end - 1].kind != "word" and pieces[end].kind in ("letter", "sound-alike"):
        end += 1
    span = pieces[start:end]
    rows = groupby(span, lambda piece: piece.kind == "word" and piece.written not in SIGNS)
    return () if any(are_words and len(list(row)) > MAX_WORDS_IN_A_ROW for are_words, row in rows) else span


def _written(span: Sequence[Piece], text: str) -> str:
    parts = []
    for index, piece in enumerate(span):
        neighbours = [*span[max(index - 1, 0) : index], *span[index + 1 : index + 2]]
        is_spelled = any(each.kind in ("letter", "code word", "sound-alike") for each in neighbours)
        is_word = piece.kind in ("code word", "sound-alike") and not is_spelled  # "mike at…"
        parts.append(text[piece.start : piece.end].lower() if is_word else SIGNS.get(piece.written, piece.written))
    return "".join([*parts[:-1], MISHEARD_LABELS.get(parts[-1], parts[-1])])
