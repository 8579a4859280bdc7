"""Decoding a short answer again, within a grammar of the choices that were expected."""

from collections.abc import Callable, Sequence

from ..protocol import Word

UNKNOWN = "[unk]"
SURE = 0.95


def corrected_choice(words: list[Word], choices: Sequence[str], read: Callable[[], list[Word]]) -> list[Word]:
    """A short, doubtful answer becomes a choice if it sounds clearly like one. Anything else stands."""
    said = f" {' '.join(word.text for word in words)} "
    longest = max(len(choice.split()) for choice in choices)
    if any(f" {choice} " in said for choice in choices) or len(words) > longest + 1:
        return words
    if all(word.confidence >= SURE for word in words):
        return words
    again = read()
    is_choice = " ".join(word.text for word in again) in choices
    return again if is_choice and all(word.confidence >= SURE for word in again) else words
