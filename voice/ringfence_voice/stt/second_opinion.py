"""A second recognizer, asked only about an expected answer that the first has found hard."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace

from ringfence.api.actions import Expect

from ..common.engine_calls import Blocking, as_failure
from ..language.answers import digits_in, read_answer, value_of, written
from ..language.doubt import CONTESTED_BELOW, DOUBTFUL_BELOW, FEWEST_DIGITS
from ..language.english.spelling import has_example_words
from .protocol import Recognizer, Transcript, Word

log = logging.getLogger("ringfence")
SURE, UNSURE = 0.9, 0.6
LOAD_WAIT_S = 4.0


class SecondOpinion:
    """It is loaded at the first hard turn. A call waits for that only if there is nothing to download."""

    def __init__(
        self,
        load: Callable[[], Recognizer],
        is_local: Callable[[], bool] = lambda: True,
        language: str = "en",
        service_timeout: float | None = None,
    ) -> None:
        self.language, self.is_remote, self._timeout = language, service_timeout is not None, service_timeout
        self._load, self._is_local = load, is_local
        self._recognizer: Recognizer | None = None
        self._loading = threading.Thread(target=self._load_once, name="second recognizer", daemon=True)
        self._lock = threading.Lock()

    def prepare(self) -> None:
        with self._lock:
            if self._loading.ident is None:
                self._loading.start()

    def load_now(self) -> Recognizer:
        return self._load()

    def _load_once(self) -> None:
        try:
            self._recognizer = self._load()
        except Exception as error:
            log.warning("Hard answers will get no second opinion. %s", error)

    def review(self, first: Transcript, pcm: bytes, phone_band: bool, expect: Expect) -> Transcript:
        """`first` stands if there is no second opinion to be had."""
        self.prepare()
        self._loading.join(LOAD_WAIT_S if self._is_local() else 0)
        if not self._recognizer:
            return first
        try:
            recognition = Blocking(Blocking(self._recognizer, self._timeout).open(phone_band), self._timeout)
            try:
                recognition.feed(pcm)
                second = recognition.transcript(expect)
            finally:
                recognition.close()
        except Exception as error:
            log.error("the second recognizer failed: %s", as_failure(error).describe())
            return first
        return _weighed(first, second, expect, self.language)


def may_be_hard(expect: Expect) -> bool:
    return bool(expect.kind or expect.digits)


def is_hard(heard: Transcript, text: str, expect: Expect) -> bool:
    """`text` is the written form of what was heard. "B" and "D", or "fifty" and "sixty", are misheard confidently."""
    if not may_be_hard(expect):
        return False
    if expect.kind == "spelling" and _is_all_spelled(text) and has_example_words(heard.text):
        return _lowest(heard) < SURE
    answer = read_answer(expect, text)
    return bool(answer and not (answer.value and expect.is_number)) or _lowest(heard) < SURE


def _weighed(first: Transcript, second: Transcript, expect: Expect, language: str) -> Transcript:
    # The first's readings stay among the alternatives, since it knows the words that the guards listen for.
    others = (first.text, *first.alternatives)
    second = replace(second, text=second.text.rstrip("."), raw=first.raw or first.text, alternatives=others)
    ours, theirs = (written(each.text, language, expect) for each in (first, second))
    if expect.is_number:
        return _weighed_number(first, second, ours, theirs, expect)
    if expect.kind == "spelling" and _is_all_spelled(ours) and not _is_all_spelled(theirs):
        return first  # a word among the second's letters is a letter that it missed
    ours, theirs = _whole_answer(ours, expect), _whole_answer(theirs, expect)
    if ours == theirs:
        is_better = _lowest(first) < min(UNSURE, _lowest(second))
    elif expect.kind == "date":
        is_better = _lowest(second) >= max(DOUBTFUL_BELOW, min(_lowest(first), CONTESTED_BELOW) if ours else 0)
    else:
        is_better = _lowest(second) > _lowest(first) if ours and expect.kind == "email" else second.confidence > 0
    return replace(second, confidence=max(second.confidence, first.confidence)) if theirs and is_better else first


def _is_all_spelled(text: str) -> bool:
    return text.isupper()


def _whole_answer(text: str, expect: Expect) -> str:
    """What to compare. An ambiguous date has no value, but has its figures."""
    answer = read_answer(expect, text)
    return answer.value or digits_in(answer.text) if answer and answer.progress != "partial" else ""


def _weighed_number(first: Transcript, second: Transcript, ours: str, theirs: str, expect: Expect) -> Transcript:
    our_digits, their_digits = digits_in(ours), digits_in(theirs)
    is_whole, is_theirs_whole = value_of(ours, expect), value_of(theirs, expect)
    if our_digits and our_digits == their_digits:
        return _with_confidence(first, max(SURE, _lowest(first)))
    if is_theirs_whole and _lowest(second) >= (CONTESTED_BELOW if is_whole else DOUBTFUL_BELOW):
        return _with_confidence(second, max(CONTESTED_BELOW, _lowest(second)))
    is_unopposed = not is_theirs_whole and (is_whole or not their_digits) and _lowest(first) >= CONTESTED_BELOW
    if is_unopposed or max(len(our_digits), len(their_digits)) < FEWEST_DIGITS or not second.confidence:
        return first
    return _with_confidence(first if len(our_digits) >= len(their_digits) else second, 0.0)


def _lowest(heard: Transcript) -> float:
    return min((word.confidence for word in heard.words), default=heard.confidence)


def _with_confidence(heard: Transcript, confidence: float) -> Transcript:
    """For each word. The whole is at least clear enough to be speech."""
    words = heard.words or [Word(word) for word in heard.text.split()]
    each = [replace(word, confidence=confidence) for word in words]
    return replace(heard, words=each, confidence=max(confidence, DOUBTFUL_BELOW))
