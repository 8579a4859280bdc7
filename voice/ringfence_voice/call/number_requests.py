"""Asking again for a number that is in doubt: by voice, then by keypad, and then no more."""

import re
from dataclasses import replace

from ringfence import Input
from ringfence.api.actions import Expect
from ringfence.api.call import UNCLEAR_NUMBER
from ringfence.common.digits import replace_spans

from ..language.answers import numbers_in
from ..language.doubt import is_number_in_doubt
from .events import SpeechEnded

PHRASES = ("repeat_number", "use_keypad")


class NumberRequests:
    def __init__(self) -> None:
        self._tries: list[list[str]] = []

    def is_in_doubt(self, heard: SpeechEnded, expect: Expect) -> bool:
        """Not if an earlier try was heard the same."""
        return numbers_in(heard.text) not in self._tries and is_number_in_doubt(heard.text, heard.input, expect)

    def ask_again(self, heard: SpeechEnded) -> str | None:
        """The phrase to say, or None once each has been said."""
        self._tries.append(numbers_in(heard.text))
        return PHRASES[len(self._tries) - 1] if len(self._tries) <= len(PHRASES) else None

    def clear(self) -> None:
        self._tries.clear()


def without_number(heard: SpeechEnded) -> SpeechEnded:
    text = replace_spans(heard.text, [each.span() for each in re.finditer("[0-9]+", heard.text)], UNCLEAR_NUMBER)
    return replace(heard, text=text, input=Input("spoken", text, heard.input.confidence))
