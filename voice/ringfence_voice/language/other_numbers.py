"""Spoken numbers as figures, in the languages other than English that `text2num` reads."""

import re

from text_to_num import alpha2digit

from ringfence.common.number_words import numbers_in_words, usual_spelling

ARTICLES = frozenset("ein eine un una une um uma een".split())


def other_with_figures(text: str, language: str, expecting_digits: bool) -> str:
    """A lone "one" or "two" stays a word in a sentence. Portuguese "meia" is a six only among digits."""
    numbers = numbers_in_words(text)
    numbers = numbers if len(numbers) > 2 or expecting_digits else []
    starts = {at for _, start, end in numbers for at in range(start, end)}
    among_digits = {start for start in starts if not text.endswith(" e ", 0, start)}  # "e meia" is half past
    text = re.sub(
        r"[^\W\d_]+",
        lambda word: (
            word[0] if word[0].lower() == "meia" and word.start() not in among_digits else usual_spelling(word[0])
        ),
        text,
    )
    word = text.strip(" .,!?¡¿").lower()
    if word.isalpha() and (expecting_digits or word not in ARTICLES):
        figures = str(alpha2digit(word, language, 0))
        return figures if figures.isdecimal() else text
    return str(alpha2digit(text, language))
