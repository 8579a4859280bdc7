"""Runs one turn of a call through the session, and hands its reply to the speaker."""

import asyncio
import logging
import time
from collections.abc import Callable

from ringfence.api.agent import AgentConfig
from ringfence.common.failure import Failure
from ringfence.turns.session import Session

from ..language.sentences import Sentences, sentences_in
from . import events as e
from .line import Notice
from .reports import SpokenTurn
from .speaker import Sentence

log = logging.getLogger("ringfence")


class Responder:
    def __init__(
        self,
        spoken: SpokenTurn,
        agent: AgentConfig,
        session: Session,
        *,
        say: Callable[[list[Sentence]], None],
        tell: Callable[[e.Event], None],
        notify: Callable[[Notice], None],
    ) -> None:
        self._spoken, self._agent, self._session = spoken, agent, session
        self._say, self._tell, self._notify = say, tell, notify
        self._sentences = Sentences()
        self._streamed = False
        self._voice_failed = False
        self._audible = asyncio.Event()

    async def respond(self, command: e.Answer | e.AnswerPrivately) -> None:
        spoken, turn = self._spoken, self._spoken.turn
        try:
            await self._run(command)
            if turn.failed:
                self._speak([turn.reply], apology=True)
            else:
                self._speak(self._sentences.finish() if self._streamed else sentences_in(turn.reply))
            if spoken.text_ready_at:
                await self._audible.wait()
            if self._voice_failed and not turn.failed:
                turn.fail(self._agent.phrases.apology, failedSynthesis=True)
        finally:
            self._notify(spoken.report())
            self._tell(e.TurnFinished(spoken.number, turn.failed))

    async def _run(self, command: e.Answer | e.AnswerPrivately) -> None:
        turn = self._spoken.turn
        try:
            if isinstance(command, e.Answer) and command.lost:
                turn.fail(self._agent.phrases.apology, failedRecognition=True)
            elif isinstance(command, e.Answer):
                await self._session.run(turn, self._stream, continues=command.continues)
            else:
                await self._session.run_private(turn, command.handler, command.digits)
        except Exception as error:  # a fault of our own must not leave the caller in silence
            log.error("a turn broke down: %s", Failure.of(error).describe())
            turn.fail(self._agent.phrases.apology)

    def _stream(self, text: str) -> None:
        self._streamed = True
        self._speak(self._sentences.add(text))

    def _speak(self, texts: list[str], apology: bool = False) -> None:
        if not texts or self._voice_failed:
            return
        self._spoken.text_ready_at = self._spoken.text_ready_at or time.perf_counter()
        sentences = [Sentence(text, self._spoken.interruptible, apology, self._rendered) for text in texts]
        # A block's response may quote what was blocked, so the model is not told of it.
        if self._spoken.turn.outcome in ("pending", "answered"):
            for sentence in sentences:
                sentence.on_heard = self._session.history.add_heard
        self._say(sentences)

    def _rendered(self, succeeded: bool) -> None:
        self._voice_failed = self._voice_failed or not succeeded
        if not self._audible.is_set():
            self._spoken.audio_ready_at = time.perf_counter()
            self._audible.set()
            self._tell(e.ReplyStarted(self._spoken.number))
