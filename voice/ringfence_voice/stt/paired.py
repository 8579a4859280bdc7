"""A batch or remote recognizer, paired with a local one.

The local one gives the words by which a batch recognizer's pauses are judged. Beside a remote one, it also hears
whatever may be private, and takes over an utterance on which the service has failed.
"""

import logging
import threading
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Protocol

from ringfence.api.actions import Expect
from ringfence.common.words import plain_words

from ..audio.pcm import WIDEBAND, seconds_in
from ..common.engine_calls import Blocking, as_failure, is_remote, on_new_thread
from ..language.answers import written
from ..language.english.words import NOISE_WORDS
from .protocol import BatchRecognizer, Recognizer, Transcript

log = logging.getLogger("ringfence")
ENGINE_THREADS, SERVICE_THREADS = 32, 256  # where an engine does not say; a service's threads only wait
UNHEARD = Transcript("", 0.0)


class Screen(Protocol):
    """Says whether the present utterance may go to a remote recognizer."""

    def may_stream(self) -> bool:
        """As it is spoken, before anything is known of it."""

    def may_send(self, words: str | None) -> bool:
        """`words` are the local recognizer's, with numbers as figures, or None if there is no local recognizer."""


class NothingPrivate:
    """For audio that is no caller's."""

    def may_stream(self) -> bool:
        return True

    def may_send(self, words: str | None) -> bool:
        return True


def is_sent_once(recognizer: Recognizer) -> bool:
    return isinstance(recognizer, BatchRecognizer) and not recognizer.reads_every_pause


def name_of(recognizer: Recognizer) -> str:
    if not isinstance(recognizer, Paired):
        return type(recognizer).__name__
    return name_of(recognizer.chosen) + (f", with {name_of(recognizer.local)} beside it" if recognizer.local else "")


class Paired:
    def __init__(self, chosen: Recognizer, local: Recognizer | None, service_timeout: float) -> None:
        self.chosen, self.local, self._service_timeout = chosen, local, service_timeout
        self.language, self.remote, self.is_batch = chosen.language, is_remote(chosen), is_sent_once(chosen)
        self.timeout = service_timeout if self.remote else None
        self.threads = getattr(chosen, "threads", SERVICE_THREADS if self.remote else ENGINE_THREADS)
        self.local_threads = threading.Semaphore(getattr(local, "threads", ENGINE_THREADS))
        working = (chosen, local) if self.is_batch else (chosen,)
        if shares := [each.core_share for each in working if each and hasattr(each, "core_share")]:
            self.core_share = sum(shares)

    def with_engines(self, chosen: Recognizer, local: Recognizer | None) -> "Paired":
        return Paired(chosen, local, self._service_timeout)

    def open(self, phone_band: bool, screen: Screen | None = None) -> "PairedRecognition":
        return PairedRecognition(self, phone_band, screen if screen and self.remote else NothingPrivate())


class PairedRecognition:
    def __init__(self, engines: Paired, phone_band: bool, screen: Screen) -> None:
        self._engines, self._phone_band, self._screen = engines, phone_band, screen
        self.is_batch = engines.is_batch
        self._chosen: Blocking | None = None
        self._local: Blocking | None = None
        self._expect = Expect()
        self._reset()
        self._ask_chosen("next_utterance")  # which opens it, so that a service connects before anybody speaks
        self._has_failed = False  # no utterance was lost by it
        if self.is_batch:
            self._catch_up_locally()

    def _reset(self) -> None:
        self._pcm = bytearray()
        self._sent = self._decoded = 0  # bytes given to the chosen recognizer, and to the local one
        self._parts: list[Transcript] = []
        self._local_words: Transcript | None = None
        self._local_count = 0  # of its words, at the last upload
        self._has_failed = self._has_gap = False

    def begin(self, expect: Expect) -> None:
        self._expect = expect
        self._ask_chosen("begin", expect)

    def feed(self, pcm: bytes) -> None:
        self._pcm += pcm
        if self.is_batch or self._has_failed or not self._screen.may_stream():
            self._catch_up_locally()
        else:
            self._send()

    def draft(self, expect: Expect) -> Transcript | None:
        """The local recognizer's words, if there is one."""
        self._catch_up_locally()
        if self._local and not self._local_words:
            with self._engines.local_threads:
                self._local_words = self._local.transcript(expect)
        return self._local_words

    @property
    def has_sent(self) -> bool:
        return self._sent > 0

    def transcript(self, expect: Expect) -> Transcript:
        if not self._has_failed and self._may_send(expect) and (heard := self._chosen_words(expect)):
            return heard
        return self.draft(expect) or UNHEARD

    def _may_send(self, expect: Expect) -> bool:
        if self._sent == len(self._pcm) or self._screen.may_stream():
            return True
        draft = self.draft(expect)
        language = (self._engines.local or self._engines).language
        return self._screen.may_send(written(draft.text, language, expect) if draft else None)

    def _chosen_words(self, expect: Expect) -> Transcript | None:
        """A batch recognizer is sent only what it has not yet had."""
        start = self._sent
        self._send()
        if not self.is_batch:
            return self._ask_chosen("transcript", expect)
        if start < self._sent and (part := self._ask_chosen("transcript", expect)):
            words_before, self._local_count = self._local_count, _count_words(self._local_words)
            self._has_gap |= self._engines.remote and not part.text.strip() and self._local_count > words_before
            offset = seconds_in(start, WIDEBAND)
            words = [replace(word, start=word.start + offset, end=word.end + offset) for word in part.words]
            self._parts.append(replace(part, words=words))
            self._ask_chosen("next_utterance")
        # With a part missing, the rest could pass for all that was said: "send fifty", without "no, fifteen".
        is_partial = self._has_gap and any(part.text.strip() for part in self._parts)
        return None if self._has_failed or is_partial else _joined(self._parts)

    def _send(self) -> None:
        if unsent := bytes(self._pcm[self._sent :]):
            self._sent = len(self._pcm)
            self._ask_chosen("feed", unsent)

    def _ask_chosen(self, method: str, *arguments: object) -> Transcript | None:
        """Once a service has failed, it is asked nothing more until the next utterance."""
        engines = self._engines
        if self._has_failed:
            return None
        try:
            if not self._chosen:
                opened = Blocking(engines.chosen, engines.timeout).open(self._phone_band)
                self._chosen = Blocking(opened, engines.timeout)
            answer = self._chosen.call_if_present(method, *arguments)
            if method == "transcript" and not (isinstance(answer, Transcript) and isinstance(answer.text, str)):
                raise TypeError("a recognizer must return a Transcript")
        except Exception as error:
            if not (engines.remote and engines.local):
                raise
            log.error("the recognizer failed, so the local one takes this turn: %s", as_failure(error).describe())
            self._has_failed = True
            self._close_chosen()
            return None
        return answer if isinstance(answer, Transcript) else None

    def _catch_up_locally(self) -> None:
        if not (local := self._engines.local):
            return
        with self._engines.local_threads:
            self._local = self._local or Blocking(Blocking(local).open(self._phone_band))
            if unread := bytes(self._pcm[self._decoded :]):
                if not self._decoded:
                    self._local.call_if_present("begin", self._expect)
                self._decoded, self._local_words = len(self._pcm), None
                self._local.feed(unread)

    def next_utterance(self) -> None:
        if self._local:
            with self._engines.local_threads:
                self._local.next_utterance()
        self._ask_chosen("next_utterance")
        self._reset()

    def _close_chosen(self) -> None:
        chosen, self._chosen = self._chosen, None
        if chosen and self._engines.remote:
            on_new_thread(chosen.close)  # nobody need wait for a service's goodbye
        elif chosen:
            chosen.close()

    def close(self) -> None:
        try:
            self._close_chosen()
        finally:
            if self._local:
                self._local.close()


def _count_words(heard: Transcript | None) -> int:
    return sum(word not in NOISE_WORDS for word in plain_words(heard.text)) if heard else 0


def _joined(parts: Sequence[Transcript]) -> Transcript:
    spoken = [part for part in parts if part.text.strip()]
    if len(spoken) < 2:
        return spoken[0] if spoken else UNHEARD
    texts = [part.text for part in spoken]
    others = [
        _sentence([*texts[:at], other, *texts[at + 1 :]])
        for at, part in enumerate(spoken)
        for other in part.alternatives
    ]
    return Transcript(
        _sentence(texts),
        fmean(part.confidence for part in spoken),
        words=[word for part in spoken for word in part.words],
        alternatives=others,
    )


def _sentence(texts: Sequence[str]) -> str:
    """A recognizer ends each part with a full stop, which would cut a number in two."""
    return " ".join([*(each.strip().rstrip(".…") for each in texts[:-1]), texts[-1].strip()])
