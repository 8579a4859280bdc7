"""Whether English words make a whole request, by a logistic regression on how they end and begin.

benchmarks/train_completeness.py fits it, on PolyAI's BANKING77 and Restaurants-8k (CC BY 4.0) and CLINC150 (CC BY 3.0).
"""

import json
from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path

WEIGHTS_FILE = Path(__file__).with_name("completeness.json")
LONG_FROM = 7  # words


@cache
def _model() -> tuple[frozenset[str], dict[str, float]]:
    model = json.loads(WEIGHTS_FILE.read_bytes())
    return frozenset(model["words"].split()), model["weights"]


def features_of(words: Sequence[str], known: Container[str]) -> list[str]:
    """A word that is not `known` counts as any such word, which lets the model carry over to a new subject."""

    def token(word: str) -> str:
        return "#" if word[0].isdigit() else word if word in known else "?"

    third, second, last = ["^", "^", *map(token, words[-3:])][-3:]
    first, length = token(words[0]), min(len(words), LONG_FROM)
    return [
        f"length {length}",
        f"first {first} {length}",
        f"third {third}",
        f"second {second}",
        f"last {last}",
        f"last {second} {last}",
        f"last {third} {second} {last}",
        f"suffix {words[-1][-2:] if last == '?' else ''}",
    ]


def completeness(words: Sequence[str]) -> float:
    """The log of the odds that a request ends here, and not after a later word."""
    known, weights = _model()
    return sum(weights.get(feature, 0.0) for feature in features_of(words, known))
