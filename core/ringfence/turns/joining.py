"""Joining a turn to the one that it continues.

The chain runs again on the whole. So what a guard added to the first part is left out, since it will be added again.
What a guard removed stays removed, since in the longer text it might no longer be recognized.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import takewhile

from ..api.messages import TextMessage
from ..api.normal_form import AnswerReader, NormalForm
from .turn import Turn

MAX_JOINED_CHARS = 4000
MAX_ALTERNATIVES = 40
MAX_COMPARISONS = 250_000
_TOKEN = re.compile(r"\s*(?:\[[^\[\]]{1,60}\]|\w+|\S)")  # a placeholder in brackets is one word


def can_be_continued(turn: Turn) -> bool:
    return turn.phase == "open" and len(turn.transcript) <= MAX_JOINED_CHARS


def join_words(first: Turn, turn: Turn, reader: AnswerReader) -> None:
    """The caller's own words, which need not wait for the first part's guards."""
    second = turn.transcript
    whole = _read_as_one(first.transcript, second, reader)
    turn.joined, turn.transcript = True, whole.text
    before, after = first.input, turn.input
    alternatives = [_joined(each, second) for each in before.alternatives]
    alternatives += (_joined(first.transcript, each) for each in after.alternatives)
    turn.input = replace(
        after,
        words=f"{before.words} {after.words}".strip(),
        confidence=min(before.confidence, after.confidence),
        word_confidences=[*before.word_confidences, *after.word_confidences],
        alternatives=alternatives[-MAX_ALTERNATIVES:],
        value=whole.value,
    )


def join_messages(first: Turn, turn: Turn, reader: AnswerReader) -> None:
    opening = without_additions(first.exchange.checked.values())
    rest = "".join(each.text for each in turn.messages if each.type == "text")
    turn.messages = [TextMessage(_read_as_one(opening, rest, reader).text)]


def _read_as_one(first: str, second: str, reader: AnswerReader) -> NormalForm:
    return reader(first, second) or NormalForm(_joined(first, second))


def _joined(first: str, second: str) -> str:
    """Two halves of a dictated number close up, but "I want 2" and "5 dollar cards" do not."""
    is_one_number = first[-1:].isdigit() and (second.isdigit() or (first[-3:] + second[:3]).isdigit())
    return f"{first}{'' if is_one_number else ' '}{second}".strip()


def without_additions(versions: Iterable[str]) -> str:
    """The last version of a text, less the words that some version put in without taking any out."""
    tokens: list[str] = []
    added: list[bool] = []
    for index, text in enumerate(versions):
        changed = _TOKEN.findall(text)
        added = _added_words(tokens, added, changed) if index else [False] * len(changed)
        tokens = changed
    return "".join(token for token, is_added in zip(tokens, added, strict=True) if not is_added).strip()


def _added_words(before: list[str], was_added: list[bool], after: list[str]) -> list[bool]:
    old, new = ([token.strip().casefold() for token in tokens] for tokens in (before, after))
    head = _alike_for(old, new)
    tail = _alike_for(old[head:][::-1], new[head:][::-1])
    old, new, flags = old[head : len(old) - tail], new[head : len(new) - tail], was_added[head : len(old) - tail]
    middle = [False] * len(new)
    if len(old) * len(new) <= MAX_COMPARISONS:
        for change, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            replaced = [all(flags[start:end])] * (new_end - new_start)
            middle[new_start:new_end] = flags[start:end] if change == "equal" else replaced
    return was_added[:head] + middle + was_added[len(was_added) - tail :]


def _alike_for(first: list[str], second: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))
