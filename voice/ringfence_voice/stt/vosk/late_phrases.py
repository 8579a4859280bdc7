"""Phrases that came after the graph was built, such as this caller's name, or those of a guard that was just deployed.

Where some of the words heard look like one, that stretch is decoded again with only the two to choose from.
"""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from ..protocol import Word

ALIKE = 0.5
MAX_PHRASE_WORDS, MAX_TRIES, MAX_COMPARISONS = 5, 3, 20_000
MARGIN_S = 0.1
ReadWithin = Callable[[Sequence[str], float, float], list[Word]]  # a grammar, from, to


def with_late_phrases(words: list[Word], phrases: Sequence[Sequence[str]], read: ReadWithin) -> list[Word]:
    texts, replaced = [word.text for word in words], set[int]()
    changes: dict[int, tuple[int, list[Word]]] = {}
    for _, start, end, phrase in sorted(_resemblances(texts, phrases), reverse=True)[:MAX_TRIES]:
        if replaced.isdisjoint(range(start, end)):
            before, after = words[max(start - 1, 0) : start], words[end : end + 1]
            around = [*before, *words[start:end], *after]
            as_heard, wanted = _text(around), " ".join([_text(before), *phrase, _text(after)]).strip()
            again = read([as_heard, wanted], max(around[0].start - MARGIN_S, 0), around[-1].end + MARGIN_S)
            if _text(again) == wanted:
                changes[start] = (end, again[len(before) : len(again) - len(after)])
                replaced.update(range(start, end))
    for start, (end, heard) in sorted(changes.items(), reverse=True):
        words = [*words[:start], *heard, *words[end:]]
    return words


def _resemblances(texts: list[str], phrases: Sequence[Sequence[str]]) -> list[tuple[float, int, int, Sequence[str]]]:
    """For each phrase that was not heard, the words that are spelt most like it."""
    said, found, matcher = f" {' '.join(texts)} ", [], SequenceMatcher(autojunk=False)
    for phrase in phrases[: MAX_COMPARISONS // (3 * len(texts))]:
        if len(phrase) <= MAX_PHRASE_WORDS and f" {' '.join(phrase)} " not in said:
            matcher.set_seq2("".join(phrase))
            best = (ALIKE, 0, 0, phrase)
            for size in range(max(len(phrase) - 1, 1), len(phrase) + 3):
                for start in range(len(texts) - size + 1):
                    matcher.set_seq1("".join(texts[start : start + size]))
                    if matcher.quick_ratio() >= best[0] and (likeness := matcher.ratio()) >= best[0]:
                        best = (likeness, start, start + size, phrase)
            found += [best] * bool(best[2])
    return found


def _text(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)
