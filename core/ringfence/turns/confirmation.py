"""A tool call that waits for the user's yes. Only the very next turn can give it."""

import time
from dataclasses import dataclass, field

from ..api.call import Input
from ..api.confirmation import Question
from ..api.tools import ToolCall
from ..common.words import plain_words
from .consent import is_clear_yes, says_no

YES_KEY = "1"
MIN_CONFIDENCE = 0.5
ANSWER_WITHIN_S = 600.0


@dataclass
class Confirmation:
    call: ToolCall
    by: str  # which of the agent's models made it
    question: Question
    echoes: list[str]  # the question's words that a yes may repeat
    turn_id: str
    at: float = field(default_factory=time.time)
    is_void: bool = False

    def is_read_out_by(self, reply: str) -> bool:
        """A postprocessor may have changed an argument, or dropped it, or added a question of its own."""
        if "?" in reply.rpartition(self.question["text"])[2] and self.question["text"] in reply:
            return False
        values, spaced = self.question["values"] or [self.question["text"]], _spaced(reply)
        return all(_spaced(value) in spaced for value in values if plain_words(value))

    def is_given_by(self, own_words: str, passed: str, input: Input, language: str) -> bool:
        """Both as the user put it and as the guards left it, so that a guard can refuse a yes but cannot make one."""
        if time.time() > self.at + ANSWER_WITHIN_S:
            return False
        if input.source == "keyed":
            return own_words == passed == YES_KEY
        if not all(is_clear_yes(each, language, self.echoes) for each in (own_words, passed)):
            return False
        confidence = min([input.confidence, *(each for _, each in input.word_confidences)])
        return confidence >= MIN_CONFIDENCE and not any(says_no(each, language) for each in input.alternatives)


def _spaced(text: str) -> str:
    return f" {' '.join(plain_words(text))} "
