"""Follows one turn of a call from the session to the speaker, and holds it until its reply is heard or dropped."""

import asyncio
import time
from collections.abc import Callable

from ringfence.api.actions import Transfer
from ringfence.common.failure import Failure
from ringfence.turns.jobs import Job
from ringfence.turns.reply_stream import ReplyStream
from ringfence.turns.report import TurnReport
from ringfence.turns.session import Session
from ringfence.turns.turn import Turn
from ringfence.versions.processor_chain import PRE

from ..language.sentences import Sentences, sentences_in
from . import events as e
from .speaker import Sentence

STAGES = {"preprocessor": "preprocessors", "model": "model", "tool": "tools", "postprocessor": "postprocessors"}


class Responder:
    def __init__(
        self,
        number: int,
        turn: Turn,
        session: Session,
        *,
        say: Callable[[list[Sentence]], None],
        silence: Callable[[], object],
        tell: Callable[[e.Event], None],
        show: Callable[[int, TurnReport], None],
    ) -> None:
        self.number, self.turn = number, turn
        self.interruptible, self.committed = True, asyncio.Event()
        self.pause_s = self.recognition_s = 0.0
        self._session = session
        self._say, self._silence, self._tell, self._show = say, silence, tell, show
        self._sentences: Sentences | None = None  # of a reply that streams
        self._unspoken = ""  # what has streamed since the last sentence
        self._unheard: list[Sentence] = []
        self._was_cut = self._voice_failed = False
        self._text_at: float | None = None
        self._audio_at: float | None = None
        self._audible = asyncio.Event()
        turn.hold()

    async def respond(self) -> None:
        turn = self.turn
        await self._session.answer(turn, ReplyStream(self._stream, self._take_back, self._stop))
        if turn.on_failure:
            self._speak(sentences_in(turn.reply, turn.language))
            if number := turn.on_failure.transfer:  # only now: if this turn is cut off sooner, the next owes it too
                self._session.actions.take(Job(PRE, "on_failure", turn), Transfer(number))
        elif turn.failed:
            self._speak([turn.reply])
        else:
            self._speak(self._sentences.finish() if self._sentences else sentences_in(turn.reply, turn.language))
        if self._text_at:
            await self._audible.wait()

    def settle(self, task: asyncio.Task[None]) -> None:
        """When `respond` has ended, which it may do before it starts."""
        self._was_cut |= task.cancelled()
        self.turn.timings = self._timings()
        self._show(self.number, self.turn.report())
        self._tell(e.TurnSettled(self.number, self.turn.failed))
        self._release()

    def protect_apology(self) -> None:
        """While the turn is open, the next one can take over its failure. After that, it must be heard out."""
        if self.turn.failed and self.turn.phase == "committed":
            for sentence in self._unheard:
                sentence.interruptible = sentence.interruptible and not (sentence.is_apology or self.turn.on_failure)

    def _stream(self, text: str) -> None:
        self._sentences = self._sentences or Sentences()
        self._sentences.language = self.turn.language
        self._unspoken += text
        self._speak(self._sentences.add(text))

    def _take_back(self, text: str) -> bool:
        """Only what has not yet made a sentence."""
        was_unspoken, self._unspoken = self._unspoken.endswith(text), ""
        buffered, self._sentences = self._sentences.finish() if self._sentences else [], Sentences()
        self._speak([each for each in buffered if each not in text])
        return was_unspoken

    def _stop(self) -> None:
        self._silence()
        if not self._audible.is_set():
            self._text_at = None

    def _speak(self, texts: list[str]) -> None:
        if not texts or self._voice_failed:
            return
        self._unspoken = ""
        self._text_at, turn = self._text_at or time.perf_counter(), self.turn
        is_apology = turn.failed and not turn.on_failure  # whose sound is kept ready
        sentences = [
            Sentence(text, turn.language, self.interruptible, is_apology, self._rendered, self._over) for text in texts
        ]
        for _ in sentences:
            turn.hold()
        self._unheard += sentences
        self.protect_apology()
        self._say(sentences)

    def _rendered(self, failure: Failure | None) -> None:
        if failure and not self._voice_failed:
            self._voice_failed = True
            self.turn.add_step("voice", "voice", "failed", self._text_at or self.turn.began, failure=failure)
            self.turn.fail(self.turn.phrases.apology, failedSynthesis=True)
            self.protect_apology()
        if not self._audible.is_set():
            self._audio_at = time.perf_counter()
            self._audible.set()
            self._tell(e.ReplyStarted(self.number))

    def _over(self, sentence: Sentence, heard: str) -> None:
        self._unheard.remove(sentence)
        self._was_cut |= heard != sentence.text
        # A block's response may quote what was blocked, so the model is not told of it.
        if heard and not sentence.is_apology and self.turn.outcome != "blocked":
            self.turn.exchange.add_heard(heard)
        self._release()

    def _release(self) -> None:
        self.turn.heard_out = not (self._was_cut or self._unheard)
        self.turn.release()

    def _timings(self) -> dict[str, float]:
        """In milliseconds. Recognition overlaps the pause, so it is not a further part of the wait."""
        audio_at = self._audio_at or time.perf_counter()
        timings = {"pause": self.pause_s * 1000, "recognition": self.recognition_s * 1000}
        for kind, stage in STAGES.items():
            timings[stage] = sum(step.duration for step in self.turn.steps if step.kind == kind)
        timings["synthesis"] = (audio_at - (self._text_at or audio_at)) * 1000
        timings["wait"] = timings["pause"] + (audio_at - self.turn.began) * 1000
        return {name: round(value, 1) for name, value in timings.items()}
