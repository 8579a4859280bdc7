"""Paths to lay beside those of the general language model, for what an agent's callers are likely to say.

A grammar of those phrases alone would hear them in anything. Here each is only cheaper than it was, and a sentence
can pass between the general model and these at any word, all in one search. Costs are minus the logarithm of a
probability: a common word costs about 5 in the general model, and a rare one 13.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from .fst_files import NO_CONTEXT, START, Arc, LanguageModel

OPENING, ANYWHERE = "the start of an utterance", "after any word"
Steps = list[tuple[str, Sequence[str], float, str]]  # from a state, by any of these words, at a cost, to a state
END = -1
CONTEXT_WORDS, DISCOUNT = 2, 0.5
# The examples count as if they came with so many others, so that a few do not take over.
OTHER_SENTENCES, OTHER_WORDS = 200, 1000
ENTERING_COST, LEAVING_COST, ENDING_COST = 0.5, 1.0, 0.5
KEYWORD_COST, KEYWORD_LETTERS = 8.0, 10


class Paths:
    def __init__(self, general: LanguageModel) -> None:
        self.arcs: list[Arc] = []
        self.finals: list[float] = []
        self._general = general

    def _new_state(self, final: float = math.inf) -> int:
        self.finals.append(final)
        return len(self._general.finals) + len(self.finals) - 1

    def _leave(self, state: int, last_word: int, cost: float) -> None:
        self.arcs.append(Arc(state, 0, cost, self._general.after_word.get(last_word, NO_CONTEXT)))

    def add_examples(self, examples: Iterable[Sequence[str]]) -> None:
        """As a trigram model, so that callers can put their parts together in new ways."""
        follows: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        openings: Counter[int] = Counter()
        for example in examples:
            words = [*map(self._general.words.__getitem__, example), END]
            openings[words[0]] += 1
            for index, word in enumerate(words):
                for start in range(max(index - CONTEXT_WORDS, 0), index + 1):
                    follows[tuple(words[start:index])][word] += 1
        states = {
            context: self._new_state(_cost(counts[END] * DISCOUNT / counts.total()) if context else math.inf)
            for context, counts in follows.items()
        }
        for context, counts in follows.items():
            state, total = states[context], counts.total()
            for word in counts.keys() - {END}:
                target = states[(*context, word)[-CONTEXT_WORDS:]]
                cost = _cost((counts[word] - DISCOUNT) / total if context else counts[word] / (total + OTHER_WORDS))
                self.arcs.append(Arc(state, word, cost, target))
                if not context:
                    self.arcs.append(Arc(NO_CONTEXT, word, cost + ENTERING_COST, target))
            if context:
                unseen, ended = DISCOUNT * len(counts) / total, counts[END] / total
                self.arcs.append(Arc(state, 0, _cost(unseen), states[context[1:]]))
                self._leave(state, context[-1], _cost(unseen + ended / 2) + LEAVING_COST * (1 - ended))
        total = openings.total() + OTHER_SENTENCES
        self.arcs += (Arc(START, word, _cost(count / total), states[word,]) for word, count in openings.items())

    def add_keywords(self, phrases: Sequence[Sequence[str]]) -> None:
        """Each is cheap only as a whole, and a long one more so, since a short one sounds like many things."""
        for phrase in phrases:
            letters = min(sum(map(len, phrase)), KEYWORD_LETTERS)
            cost, state = KEYWORD_COST - letters / 2 + math.log(1 + len(phrases) / 10), NO_CONTEXT
            for word in (words := list(map(self._general.words.__getitem__, phrase))):
                self.arcs.append(Arc(state, word, cost, state := self._new_state()))
                cost = 1.0
            self.finals[-1] = ENDING_COST
            self._leave(state, words[-1], 0.0)

    def add_pattern(self, steps: Steps, exits: Mapping[str, float]) -> None:
        """`exits` are the states from which it may be left, with their costs."""
        states = {OPENING: START, ANYWHERE: NO_CONTEXT}
        for name in dict.fromkeys(after for *_, after in steps):
            states[name] = self._new_state(exits.get(name, math.inf) / 2)
        for before, words, cost, after in steps:
            known = filter(None, map(self._general.words.get, words))
            self.arcs += (Arc(states[before], word, cost, states[after]) for word in known)
        self.arcs += (Arc(states[name], 0, cost, NO_CONTEXT) for name, cost in exits.items())


def _cost(probability: float) -> float:
    return -math.log(probability) if probability > 0 else math.inf
