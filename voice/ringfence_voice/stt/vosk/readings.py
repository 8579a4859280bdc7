"""The best few readings of a stretch of speech, and how sure they make us of each word."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..protocol import Word

MAX_READINGS = 16
PLAUSIBLE_COST = 3.0  # a twentieth as likely as the best


@dataclass(frozen=True)
class Reading:
    words: list[Word]
    cost: float = 0.0  # above the best one's: minus the logarithm of how much less likely it is

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def between(readings: Sequence[Reading], start: float, end: float) -> list[Reading]:
    """Only their words in that time. Those that then read alike are kept once."""
    cut = (Reading([word for word in each.words if start <= word.middle < end], each.cost) for each in readings)
    distinct: dict[str, Reading] = {}
    for reading in cut:
        distinct.setdefault(reading.text, reading)
    return list(distinct.values())


def best_words(readings: Sequence[Reading]) -> list[Word]:
    """A word's confidence is the share of the probability that is with readings which have it there."""
    weights = [math.exp(-each.cost) for each in readings]

    def confidence(word: Word) -> float:
        agree = (any(_is_same(word, other) for other in each.words) for each in readings)
        return sum(weight for weight, agrees in zip(weights, agree, strict=True) if agrees) / sum(weights)

    return [replace(word, confidence=confidence(word)) for word in readings[0].words] if readings else []


def alternatives(stretches: Sequence[Sequence[Reading]]) -> list[str]:
    """The whole utterance with one stretch read in another plausible way, the likeliest first."""
    best = [readings[0].text for readings in stretches]
    others = sorted(
        (each.cost, " ".join(filter(None, [*best[:index], each.text, *best[index + 1 :]])))
        for index, readings in enumerate(stretches)
        for each in readings[1:]
        if each.cost < PLAUSIBLE_COST
    )
    return [text for _, text in others[: 2 * MAX_READINGS]]


def _is_same(word: Word, other: Word) -> bool:
    return word.text == other.text and other.start < word.end and word.start < other.end
