"""Cuts a stream of text into sentences, as early as is safe."""

import re

ABBREVIATIONS = frozenset("approx ave dept dr e.g etc i.e inc jr ltd mr mrs ms mt prof rd sr st vs a.m p.m u.s".split())
MAX_CHARS = 240
FIRST_CLAUSE_CHARS = (
    30  # a reply's first clause goes ahead alone if it is this long, and so covers the wait for the rest
)
_CLAUSE = re.compile(r"(?<!\d)[,;:]\s")
# A full stop counts only once a space follows it, since "$3." may go on "50".
_BOUNDARY = re.compile(r"""[.!?…]["'”’)*_]*\s|[\u3002\uff01\uff1f\n]""")


class Sentences:
    def __init__(self) -> None:
        self._text = ""
        self._begun = False

    def add(self, text: str) -> list[str]:
        self._text += text
        sentences = []
        while cut := self._cut():
            sentences.append(self._text[:cut].strip())
            self._text, self._begun = self._text[cut:], self._begun or bool(sentences[-1])
        return [sentence for sentence in sentences if sentence]

    def finish(self) -> list[str]:
        return self.add("\n")

    def _cut(self) -> int:
        clause = None if self._begun else _CLAUSE.search(self._text, FIRST_CLAUSE_CHARS, MAX_CHARS)
        for boundary in _BOUNDARY.finditer(self._text, 0, clause.end() if clause else MAX_CHARS):
            words = self._text[: boundary.start()].split() or [""]
            last = words[-1].lstrip("(*_\"'")
            is_initial = len(last) == 1 and last.isupper()
            is_item_number = len(words) == 1 and last.isdigit()
            if (
                "\n" in boundary[0]
                or boundary[0][0] != "."
                or not (last.lower() in ABBREVIATIONS or is_initial or is_item_number)
            ):
                return boundary.end()
        if clause:
            return clause.end()
        if len(self._text) < MAX_CHARS:
            return 0
        head = self._text[:MAX_CHARS]
        return max(head.rfind(", "), head.rfind("; ")) + 1 or head.rfind(" ") + 1 or MAX_CHARS


def sentences_in(text: str) -> list[str]:
    return Sentences().add(text + "\n")
