"""Phrases that came after the graph was built, such as this caller's name, or those of a guard that was just deployed.

Where some of the words heard look like one, that stretch is decoded again with only those words and the phrases
to choose from.
"""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from ..protocol import Word

ALIKE = 0.5
MIN_LETTERS, MAX_WORDS = 5, 5  # a shorter one sounds like too many things
MAX_TRIES, MAX_RIVALS, MAX_COMPARISONS = 2, 20, 6000
MARGIN_S = 0.1
ODDS = 200  # in the phrase's favour, much as the graph would have given it
ReadWithin = Callable[[Sequence[str], float, float], list[Word]]  # a grammar, from, to


class _Resemblance(NamedTuple):
    likeness: float
    start: int
    end: int
    phrase: list[str]


def with_late_phrases(words: list[Word], phrases: Sequence[Sequence[str]], read: ReadWithin) -> list[Word]:
    heard, settled, missing = words, set[Word](), []
    for phrase in map(list, phrases):
        settled.update(found := _find(phrase, words))
        if not found and len(phrase) <= MAX_WORDS and sum(map(len, phrase)) >= MIN_LETTERS:
            missing.append(phrase)
    for _, start, end, phrase in sorted(_resemblances(heard, missing, settled), reverse=True)[:MAX_TRIES]:
        before, after = heard[max(start - 1, 0) : start], heard[end : end + 1]
        around = [*before, *heard[start:end], *after]
        rivals = [phrase, *(each for each in missing if each is not phrase)][:MAX_RIVALS]  # spelling is only a hint
        wanted = [" ".join([*_texts(before), *each, *_texts(after)]) for each in rivals]
        grammar = [" ".join(_texts(around)), *wanted * ODDS]
        again = read(grammar, max(around[0].start - MARGIN_S, 0), around[-1].end + MARGIN_S)
        if found := max((_find(each, again) for each in rivals), key=len):
            replaced = {word for word in words if found[0].start <= word.middle < found[-1].end}
            if replaced.isdisjoint(settled):
                words = sorted(
                    [*(word for word in words if word not in replaced), *found], key=lambda word: word.middle
                )
                settled.update(found)
    return words


def _find(phrase: list[str], words: list[Word]) -> list[Word]:
    texts = _texts(words)
    start = next((index for index in range(len(texts)) if texts[index : index + len(phrase)] == phrase), len(texts))
    return words[start : start + len(phrase)]


def _resemblances(words: list[Word], phrases: list[list[str]], settled: set[Word]) -> list[_Resemblance]:
    """For each phrase, the words that are spelt most like it, if any are."""
    found, matcher, texts = [], SequenceMatcher[str](autojunk=False), _texts(words)
    for phrase in phrases[: MAX_COMPARISONS // (3 * len(words))]:
        matcher.set_seq2("".join(phrase))
        best = _Resemblance(ALIKE, 0, 0, phrase)
        for size in range(max(len(phrase) - 1, 1), len(phrase) + 3):
            for start in range(len(words) - size + 1):
                matcher.set_seq1("".join(texts[start : start + size]))
                if matcher.quick_ratio() >= best.likeness and settled.isdisjoint(words[start : start + size]):
                    best = max(best, _Resemblance(matcher.ratio(), start, start + size, phrase))
        if best.end:
            found.append(best)
    return found


def _texts(words: Sequence[Word]) -> list[str]:
    return [word.text for word in words]
