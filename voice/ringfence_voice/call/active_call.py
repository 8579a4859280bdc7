"""A call as every transport sees it: what the caller does, and the ways in which it ends or comes back."""

import asyncio
import logging
from typing import Any

from ringfence.api.actions import EnterPrivately, HandOff, Say, Transfer, TransferFailure
from ringfence.turns.failed_transfer import note_failed_transfer, restore_session, save_session

from . import events as e
from .conductor import Conductor
from .ending import TRANSFERRED
from .hand_offs import carry_over
from .keypad import check_key
from .parts import Parts as Parts
from .recording import Recording

log = logging.getLogger("ringfence")
MAX_TYPED_CHARS = 4000


class ActiveCall(Conductor):
    """A transport calls `hear`, `lose`, `press`, `type` and `hang_up`, and awaits `run`."""

    async def run(self) -> str:
        """Hold the call until either side ends it. Returns the reason."""
        log.info("call %s: started", self.id)
        self.gate.start()
        recalling = asyncio.create_task(self.session.jobs.recall_turn_times())
        self._tell(e.TimePassed())
        try:
            await asyncio.shield(self.finished)
        finally:
            self.hang_up("server stopped")
            self._alarm.set(None)
            self._intake.close()
            recalling.cancel()
            await self.turns.cancel()
            await self.speaker.close()
            await self.listener.close()
            if self._recording:
                await asyncio.to_thread(self._recording.save)
            await self._hand_offs.finish(self.session, self.finished.result())
            log.info("call %s: ended (%s)", self.id, self.finished.result())
        return self.finished.result()

    def hear(self, pcm: bytes) -> None:
        if not (self.ended or self._intake.hear(pcm)):
            self.hang_up("audio was sent faster than real time")

    def lose(self, seconds: float) -> None:
        """So much of the caller's audio will never come. Call it before `hear` with what follows, or any filler."""
        self._intake.lose(seconds)

    def press(self, key: object) -> None:
        self._intake.press(check_key(key))

    def type(self, text: object) -> None:
        if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TYPED_CHARS):
            raise ValueError(f"typed text must have from 1 to {MAX_TYPED_CHARS} characters")
        self._from_caller(e.Typed(text.encode(errors="replace").decode().strip()))

    def note_typing(self) -> None:
        self._tell(e.Typing())

    def erase_key(self) -> None:
        self._tell(e.KeyErased())

    def hold(self, on: bool) -> None:
        if on != self._held:
            self._held = on
            self._tell(e.Held(on))

    def save(self) -> dict[str, Any]:
        """JSON for `resume`, from a line whose caller may come back from a transfer to another server process."""
        entries = self.floor.entries
        return save_session(self.session) | {
            "ending": self.floor.ending.save(),
            "private_entry": entries.private and vars(entries.private),
            "private_lengths": entries.spill.lengths,
            "agent": self.agent_name,
        }

    def resume(self, saved: dict[str, Any], failure: TransferFailure) -> None:
        """Go on from `save`, with no greeting or `on_call_start`. Call it straight after `answer`, with no await."""
        if saved["agent"] != self.agent_name and (parts := self._parts.agents.get(saved["agent"])):
            self._hand_offs.discard(self.session, self._take_recording())  # the call had been handed off
            self._change_to(parts)
        if saved["agent"] == self.agent_name:  # or its history has passed none of these guards
            restore_session(self.session, saved)
            self.floor.ending.restore(saved["ending"])
        self.floor.entries.spill.entered_elsewhere(saved["private_lengths"])
        self.gate.skip()
        self.session.record.begin()
        if due := saved["private_entry"]:
            self._tell(EnterPrivately(**due))
        self._come_back(failure)

    def dismiss(self) -> None:
        """Say goodbye, and then end."""
        if self.gate.is_open:
            self._tell(e.Dismissed())
        else:
            self.hang_up("server stopped")

    def _leave(self, end: e.End) -> None:
        match end:
            case e.End(_, Transfer() as transfer):
                self.turns.start(self._transfer(transfer))
            case e.End(hand_off=HandOff() as hand_off):
                self.turns.start(self._hand_off(hand_off))
            case e.End(reason):
                self.hang_up(reason)

    async def _hand_off(self, hand_off: HandOff) -> None:
        old, from_agent = self.session, self.agent_name
        if parts := self._hand_offs.target(self.id, self._parts, hand_off):
            log.info("call %s: handed off to %r", self.id, hand_off.agent)
            old.record.details["handed_to"] = hand_off.agent
            self.gate.skip()
            await self._hand_offs.close(old, self._take_recording())
            if self.ended:
                return
            self._change_to(parts)
            carry_over(old, self.session, from_agent)
        self._tell(e.HandedOff(self._agent.transfer_to) if parts else e.HandOffRefused())
        self._tell(e.Held(self._held))
        if not parts:
            self._driver.refuse_transfer()
            return
        if self._agent.greeting:
            self._driver.say(Say(self._agent.greeting), self.session.history.add_heard)
        await self.session.open(old.history if hand_off.history else None)
        await self.session.jobs.recall_turn_times()

    def _take_recording(self) -> Recording | None:
        recording, self._recording, self._audience.recording = self._recording, None, None
        del self._monitors[1:]
        return recording

    def _change_to(self, parts: Parts) -> None:
        details = self.session.record.details
        self._engage(parts, self.session.party)
        self.session.record.details |= {key: details[key] for key in details.keys() & {"transport"}}
        self._switch_language(parts.language)

    async def _transfer(self, transfer: Transfer) -> None:
        match outcome := await self._transfers.make(transfer):
            case "connected":
                self.hang_up(TRANSFERRED)
            case "moved":
                self.hang_up("moved after a failed transfer")
            case _:
                self._come_back(outcome)

    def _come_back(self, failure: TransferFailure) -> None:
        log.warning("call %s: the transfer was not made (%s)", self.id, failure)
        note_failed_transfer(self.session, failure)
        self._tell(e.TransferFailed())
        self._tell(e.Held(self._held))
