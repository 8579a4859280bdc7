"""A transfer by <Dial>. We close the stream, the carrier asks what is next, and a new stream comes if it fails.

Each of those requests may reach any server, so they meet in tickets. Meanwhile the call waits where it is.
"""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ringfence.api.call import PHONE_NUMBER
from ringfence.api.party import Party

from ...call.active_call import ActiveCall
from ...call.line import TRANSFER_WITHIN_S, Notice, TransferOutcome
from ..protocol import TransportContext, Unanswered
from .dialect import Leg
from .stream import Stream

if TYPE_CHECKING:
    from .transport import Carrier

RING_FOR_S = 30
WORD_WITHIN_S = RING_FOR_S + 15.0
BACK_WITHIN_S = 15.0


class CarrierLine:
    """Outlives its stream, when a transfer fails."""

    can_transfer = True
    call: ActiveCall

    def __init__(self, stream: Stream, party: Party, their_id: str, transfers: "Transfers") -> None:
        self.stream, self.party, self.their_id, self._transfers = stream, party, their_id, transfers
        self.rate = stream.rate

    def play(self, pcm: bytes) -> None:
        self.stream.play(pcm)

    def clear(self) -> None:
        self.stream.clear()

    def mark(self, played: Callable[[], None]) -> None:
        self.stream.mark(played)

    def send_keys(self, keys: str) -> bool:
        return self.stream.send_keys(keys)

    def notify(self, notice: Notice) -> None:
        """A phone line has nowhere to show text."""

    async def transfer(self, number: str) -> TransferOutcome:
        return await self._transfers.make(self, number)

    def end(self) -> None:
        self.stream.end()


@dataclass
class _Waiting:
    line: CarrierLine
    back: "asyncio.Future[Unanswered]" = field(default_factory=asyncio.Future)


class Transfers:
    def __init__(self, context: TransportContext, carrier: "Carrier") -> None:
        self._context, self._carrier = context, carrier
        self._wanted = context.tickets("transfer")  # by the carrier's id for the call; the others are by attempt
        self._saved, self._word = context.tickets("saved call"), context.tickets("transfer word")
        self._waiting: dict[str, _Waiting] = {}

    @property
    def any_waiting(self) -> bool:
        return bool(self._waiting)

    async def make(self, line: CarrierLine, number: str) -> TransferOutcome:
        attempt = secrets.token_urlsafe(24)
        saved = {"party": vars(line.party) | {"state": {}}, "call": line.call.save()}
        await self._saved.issue(attempt, saved, TRANSFER_WITHIN_S)
        wanted = {"number": number, "caller_id": self._caller_id(line.party), "attempt": attempt}
        await self._wanted.issue(line.their_id, wanted, TRANSFER_WITHIN_S)
        self._waiting[attempt] = waiting = _Waiting(line)
        line.stream.leave()
        following = asyncio.create_task(self._follow(attempt, line.their_id))
        try:
            either: list[asyncio.Future[Any]] = [waiting.back, following]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            following.cancel()
            del self._waiting[attempt]
        if waiting.back.done():
            return waiting.back.result()
        self._context.tasks.start(self._saved.redeem(attempt))  # it holds the conversation, so it is not left to expire
        if (outcome := following.result()) is None:
            line.call.hang_up()
        return outcome or "failed"

    async def _follow(self, attempt: str, their_id: str) -> TransferOutcome | None:
        """None if the caller has gone."""
        if (word := await self._word.wait_for(attempt, WORD_WITHIN_S)) is None:
            # A carrier that has dialled would have told us of a failure by now.
            return None if await self._wanted.redeem(their_id) else "connected"
        if word["is"] == "coming back":
            return "moved" if await self._word.wait_for(f"{attempt} moved", BACK_WITHIN_S) else None
        return "connected" if word["is"] == "connected" else None

    def _caller_id(self, party: Party) -> str | None:
        """The caller's own number if a network can show it: a call with a withheld or made-up one is refused."""
        ours = party.caller if party.outbound else party.called
        numbers = (party.caller, ours, self._carrier.caller_id)
        return next((each for each in numbers if PHONE_NUMBER.fullmatch(each or "")), None)

    async def leg_for(self, their_id: str, caller_is_there: bool) -> Leg | None:
        """Once the stream has closed: whom to dial, if anybody."""
        if (wanted := await self._wanted.redeem(their_id)) is None:
            return None
        if not caller_is_there:
            await self.tell(wanted["attempt"], "gone")
            return None
        urls = (f"{self._carrier.url}/transfer/{route}?attempt={wanted['attempt']}" for route in ("answered", "ended"))
        return Leg(wanted["number"], wanted["caller_id"], RING_FOR_S, *urls)

    async def tell(self, attempt: str, word: str) -> None:
        await self._word.issue(attempt, {"is": word}, TRANSFER_WITHIN_S)

    async def can_come_back(self, attempt: str) -> bool:
        return attempt in self._waiting or bool(await self._saved.peek(attempt))

    async def come_back(self, attempt: str, failure: Unanswered, stream: Stream, their_id: str) -> CarrierLine | None:
        """To the call itself if it waits in this process, and otherwise to one that goes on from what was saved."""
        if (waiting := self._waiting.get(attempt)) and not waiting.back.done() and not waiting.line.call.ended:
            waiting.line.stream = stream
            waiting.back.set_result(failure)
            self._context.tasks.start(self._saved.redeem(attempt))
            return waiting.line
        if (saved := await self._saved.redeem(attempt)) is None:
            return None
        line = CarrierLine(stream, party := Party(**saved["party"]), their_id, self)
        line.call = self._context.answer(self._context.take_slot_anyway(party.phone), line, party)
        line.call.resume(saved["call"], failure)
        self._context.tasks.start(self.tell(f"{attempt} moved", "moved"))
        return line
