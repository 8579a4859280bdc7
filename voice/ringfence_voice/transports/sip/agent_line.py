"""The SIP call that the agent is on, and passing its caller to a person."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import Awaitable, Callable

from ringfence.api.call import PHONE_NUMBER
from ringfence.api.party import Party

from ...audio.dtmf import ToneDetector
from ...audio.pcm import resample, seconds_in, size_of, to_pcm, to_samples
from ...call.line import Alarm, Briefing, Notice, TransferOutcome
from ...call.ringback import ringing_back
from ..protocol import Busy, CallSlot, NotPlaced, TransportContext
from .dialog import Dialog
from .line import NO_SLOT, SipLine
from .outbound import outcome_of

log = logging.getLogger("ringfence")
RING_FOR_S = 30.0
BRIDGE_FOR_S = 4 * 3600.0
PICKING_UP_S = 0.7  # in which a phone gets to an ear
BRIEFINGS, DECIDE_WITHIN_S = 2, 5.0
Dial = Callable[[str, str | None, float], Awaitable[SipLine]]  # a number, our own, and how long to ring


class AgentLine(SipLine):
    can_transfer = True

    def __init__(
        self, context: TransportContext, dialog: Dialog, slot: CallSlot, udp: socket.socket, dial: Dial | None
    ) -> None:
        super().__init__(context, dialog, slot, udp)
        self._context, self._dial = context, dial
        self._person: SipLine | None = None  # to be joined to the caller when the agent leaves
        self._time_limit = Alarm(self._loop, lambda: self.stop("time limit"))

    def begin(self, party: Party) -> None:
        self._call_id = party.call_id
        own_number = (party.caller if party.outbound else self.dialog.settings.caller_id or party.called) or ""
        self._caller_id = own_number if PHONE_NUMBER.fullmatch(own_number) else None
        # The slot stays ours, since a bridged call outlasts the agent's part in it.
        call = self._context.answer(NO_SLOT, self, party)
        self.on_hold, self.on_end = call.hold, call.hang_up
        self.listen(call.hear, call.press, call.lose)

    def notify(self, notice: Notice) -> None:
        """A phone line has nowhere to show text."""

    async def transfer(self, number: str) -> TransferOutcome:
        if (code := await self.referral.make(number)) is not None:
            return "connected" if code < 300 else outcome_of(code)
        if not self._dial:
            log.warning("call %s: the far end refused to transfer it. With --sip-server, we would", self._call_id)
            return "failed"
        log.info("call %s: the far end refused to transfer it, so it is being bridged", self._call_id)
        with ringing_back(self, self._loop):
            return await self._connect(self._dial, number, None)

    async def warm_transfer(self, number: str, briefing: Briefing) -> TransferOutcome:
        if not self._dial:
            log.warning("call %s: a warm transfer needs --sip-server, so nobody is briefed", self._call_id)
            return await self.transfer(number)
        return await self._connect(self._dial, number, briefing)

    async def _connect(self, dial: Dial, number: str, briefing: Briefing | None) -> TransferOutcome:
        try:
            line = await dial(number, self._caller_id, RING_FOR_S)
        except (NotPlaced, Busy) as error:
            log.warning("call %s: its transfer was not answered. %s", self._call_id, error)
            return error.outcome if isinstance(error, NotPlaced) else "failed"
        try:
            if (briefing and not await self._is_accepted(line, briefing)) or line.over or self.over:
                return "declined"
            self._person = line
            return "connected"
        finally:
            if self._person is not line:
                line.hang_up()

    async def _is_accepted(self, line: SipLine, briefing: Briefing) -> bool:
        """A key is asked for since a voicemail presses none. What the person says meanwhile goes nowhere."""
        decided, tones = asyncio.Event(), ToneDetector(line.rate)

        def take(keys: str) -> None:
            if briefing.accept_key in keys:
                decided.set()

        line.on_end = lambda reason: decided.set()
        line.listen(lambda pcm: take(tones.hear(pcm)[1]), take)
        speech = to_pcm(resample(to_samples(briefing.audio), self.rate, line.rate))
        audio = bytes(size_of(PICKING_UP_S, line.rate)) + speech
        for _ in range(BRIEFINGS):
            line.play(audio)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(decided.wait(), seconds_in(len(audio), line.rate) + DECIDE_WITHIN_S)
                return not line.over
        return False

    def end(self) -> None:
        """The agent has left."""
        person, self._person = self._person, None
        if person and not (person.over or self.over):
            self.bridge_to(person)
            person.bridge_to(self)
            self._time_limit.set(self._loop.time() + BRIDGE_FOR_S)
            return
        self.hang_up()
        if person:
            person.hang_up()

    def release(self, gone: bool = True) -> None:
        self._time_limit.set(None)
        super().release(gone)
