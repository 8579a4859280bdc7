"""Whether a transcript says what its label does, however either writes its numbers, spaces and punctuation."""

import re
from collections.abc import Sequence

from text_to_num import alpha2digit

from ringfence.common.words import plain_words

from ..language.english.numbers import OTHER_LANGUAGES, with_figures
from ..language.speakable import speakable


def is_transcript(heard: str, transcript: str, language: str) -> bool:
    return any(_pattern(transcript, language).fullmatch(form) for form in _heard_forms(heard, language))


def holds_phrases(heard: str, phrases: Sequence[str], language: str) -> bool:
    forms = _heard_forms(heard, language)

    def holds(phrase: str) -> bool:
        return any(map(_pattern(phrase, language).search, forms))

    run_together = " ".join(phrases)  # as two names are when they are spelled
    return all(map(holds, phrases)) or (not re.search(r"\d", _plain(run_together, language)) and holds(run_together))


def _heard_forms(heard: str, language: str) -> set[str]:
    """Its groups of digits stay as the guards got them."""
    return {_plain(heard, language), _plain(_symbols_in_words(heard, language), language)}


def _pattern(label: str, language: str) -> re.Pattern[str]:
    """A space matters only between digits: "3 5" is not "35"."""
    label = re.sub(r"[()]|(?<=[^\W\d])[-–](?=\w)", " ", label)
    texts = {label, _symbols_in_words(label, language)}
    forms = {_plain(with_figures(text, language), language) for text in texts} | {_plain(label, language)}
    if not re.search(r"[^\W\d]", whole_number := _plain(with_figures(label, language, True), language)):
        forms.add(whole_number)
    pieces = (re.findall(r"\d+(?: \d+)*|\S", form) for form in sorted(forms) if form)
    return re.compile(rf"(?<!\S)(?:{'|'.join(' ?'.join(map(re.escape, each)) for each in pieces)})(?!\S)")


def _symbols_in_words(text: str, language: str) -> str:
    return with_figures(speakable(text, language), language) if re.search(r"[$€£@]", text) else text


def _plain(text: str, language: str) -> str:
    if language == "en" or language in OTHER_LANGUAGES:
        text = alpha2digit(text, language, 0)
    return re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", " ".join(plain_words(text)))
