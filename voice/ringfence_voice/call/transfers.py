"""Has the line make a transfer, and keeps the caller company during a warm one."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing
from typing import get_args

from ringfence.api.actions import Transfer, TransferFailure
from ringfence.common.failure import Failure
from ringfence.turns.session import Session

from ..language.sentences import sentences_in
from ..tts.voice import Voice
from .briefing import briefing_text
from .line import TRANSFER_WITHIN_S, Briefing, Clock, Line, TransferOutcome, WarmLine
from .ringback import ringing_back
from .speaker import Monitor

log = logging.getLogger("ringfence")
OUTCOMES = ("connected", "moved", *get_args(TransferFailure))


class Transfers:
    def __init__(self, session: Session, line: Line, clock: Clock, voice: Voice, monitors: Sequence[Monitor]) -> None:
        self._session, self._line, self._clock, self._voice, self._monitors = session, line, clock, voice, monitors

    async def make(self, transfer: Transfer) -> TransferOutcome:
        if (outcome := await self._try(transfer)) != "connected":
            cause = "the caller came back to another server process" if outcome == "moved" else outcome
            self._session.record.note(f"The transfer to {transfer.number} was not made: {cause}.")
        return outcome

    async def _try(self, transfer: Transfer) -> TransferOutcome:
        """Whatever the line does, this returns, so that the caller is not left in silence."""
        try:
            async with asyncio.timeout(None) as limit:
                overdue = self._clock.call_at(self._clock.time() + TRANSFER_WITHIN_S, lambda: limit.reschedule(0))
                try:
                    outcome = await self._ask_line(transfer)
                finally:
                    overdue.cancel()
        except Exception as error:
            if limit.expired():
                return "no_answer"
            log.error("call %s: a transfer broke down: %s", self._session.party.call_id, Failure.of(error).describe())
            return "failed"
        if isinstance(outcome, str):
            return outcome if outcome in OUTCOMES else "failed"
        return "connected" if outcome else "failed"

    async def _ask_line(self, transfer: Transfer) -> TransferOutcome | bool:
        if not transfer.warm:
            return await self._line.transfer(transfer.number)
        if not isinstance(self._line, WarmLine):
            log.info("call %s: this line has no warm transfers, so nobody is briefed", self._session.party.call_id)
            return await self._line.transfer(transfer.number)
        with ringing_back(self._line, self._clock, self._monitors):
            return await self._line.warm_transfer(transfer.number, await self._briefing(transfer))

    async def _briefing(self, transfer: Transfer) -> Briefing:
        sentences = sentences_in(await briefing_text(self._session, transfer), self._session.languages.first)
        try:
            return await self._render(sentences, locally=False)
        except Exception:
            if not self._voice.has_local:
                raise
            return await self._render(sentences, locally=True)

    async def _render(self, sentences: list[str], locally: bool) -> Briefing:
        audio = bytearray()
        for sentence in sentences:
            async with aclosing(self._voice.render(sentence, self._line.rate, locally)) as pieces:
                async for piece in pieces:
                    audio += piece
        return Briefing(" ".join(sentences), bytes(audio))
