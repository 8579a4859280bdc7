"""Passing a call from one agent to another. The line, the listener and the floor stay, and the session is new."""

import asyncio
import copy
import logging

from ringfence.api.actions import HandOff, Withdraw
from ringfence.common.tasks import Tasks
from ringfence.store.recordings import delete_recording
from ringfence.turns.control import CallControl
from ringfence.turns.session import Session

from .ending import HANDED_OFF
from .parts import Parts
from .recording import Recording

log = logging.getLogger("ringfence")
MAX_HAND_OFFS = 10  # or two agents could pass a caller back and forth for ever


class HandOffs:
    def __init__(self) -> None:
        self.count = 0
        self._work = Tasks()
        self._closed: list[Session] = []

    def target(self, call_id: str, parts: Parts, hand_off: HandOff) -> Parts | None:
        """The name is not logged, since a model may have taken it from the caller."""
        if hand_off.agent not in parts.agents:
            log.error("call %s: a hand-off named none of the agents here: %s", call_id, ", ".join(parts.agents))
        elif self.count >= MAX_HAND_OFFS:
            log.error("call %s: refused a hand-off, after %d of them", call_id, self.count)
        else:
            self.count += 1
            return parts.agents[hand_off.agent]
        return None

    async def close(self, session: Session, recording: Recording | None) -> None:
        """End an agent's part of the call. This goes on if the caller hangs up meanwhile."""
        self._closed.append(session)
        session.actions.control = CallControl()  # it has no more say in the call
        if recording:
            self._work.start(asyncio.to_thread(recording.save))
        await self._work.see_through(session.close(HANDED_OFF))

    def withdraw(self, withdrawal: Withdraw) -> None:
        """A number may have been begun with an earlier agent."""
        for session in self._closed:
            session.record.withdraw(withdrawal)

    def discard(self, session: Session, recording: Recording | None) -> None:
        """A part that never began, so that no hook runs and nothing is on record."""
        self._work.start(session.jobs.pool.close())
        if recording:
            recording.save()
            delete_recording(str(recording.path))

    async def finish(self, last: Session, reason: str) -> None:
        if last not in self._closed:
            await last.close(reason)
        await self._work.wait()


def carry_over(old: Session, new: Session, from_agent: str) -> None:
    new.state.clear()
    new.state.update(copy.deepcopy(old.state))
    if old.languages.current in new.languages.declared:
        new.languages.switch_to(old.languages.current)
    new.record.details["handed_from"] = from_agent
