"""The user's own pronunciations, and spelling."""

import re
from collections.abc import Iterable, Mapping

from ringfence.common.words import UNSPACED

from ..wording import Wording
from .finished import finished
from .markup import plain_characters

MARKS = {".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore", "+": "plus", "*": "star", "#": "pound"}
_TOKEN = re.compile(rf"[0-9]+(?:[.,][0-9]+)+|[^\W_{UNSPACED}]+|\S")
Key = tuple[str, ...]


class Lexicon:
    """An entry matches whole words, and the longest wins. One in capitals, such as US, matches no other case."""

    def __init__(self, pronounce: Mapping[str, str], spell: Iterable[str] = ()) -> None:
        self._exact: dict[Key, str | None] = {}  # None for what is spelled
        self._any_case: dict[Key, str | None] = {}
        self._lengths: dict[str, set[int]] = {}  # by the first token
        for written, spoken in (dict.fromkeys(spell) | dict(pronounce)).items():
            if key := tuple(_TOKEN.findall(plain_characters(written))):
                self._exact[key] = spoken
                if not written.isupper():
                    self._any_case[_folded(key)] = spoken
                self._lengths.setdefault(_folded(key)[0], set()).add(len(key))

    def apply(self, text: str, wording: Wording | None) -> str:
        tokens, parts, done = list(_TOKEN.finditer(text)) if self._exact else [], [], 0
        for index, token in enumerate(tokens):
            lengths = self._lengths.get(_folded([token[0]])[0], ()) if token.start() >= done else ()
            for length in sorted(lengths, reverse=True):
                run = tokens[index : index + length]
                key = tuple(each[0] for each in run)
                if key in self._exact or _folded(key) in self._any_case:
                    spoken = self._exact[key] if key in self._exact else self._any_case[_folded(key)]
                    spoken = spelled(text[token.start() : run[-1].end()], wording) if spoken is None else spoken
                    parts += [text[done : token.start()], finished(spoken)]
                    done = run[-1].end()
                    break
        return "".join([*parts, text[done:]])


def _folded(tokens: Iterable[str]) -> Key:
    return tuple(token.casefold().replace("’", "'") for token in tokens)


def spelled(text: str, wording: Wording | None) -> str:
    """The commas keep a voice from reading "A" as the word, or running letters together."""
    names = {mark: wording.words[name] for mark, name in MARKS.items()} if wording else {}
    return ", ".join(names.get(char, char.upper() if char != "ß" else char) for char in text if not char.isspace())
