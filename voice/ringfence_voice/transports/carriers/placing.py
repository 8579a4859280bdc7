"""A call that a carrier has been asked for, until it is answered or is over. Any server may hear which."""

import asyncio
import secrets
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ringfence.api.party import Party

from ..protocol import PLACED_WITHIN_S, CallSlot, NotPlaced, TransportContext
from .dialect import UNANSWERED, Leg

if TYPE_CHECKING:
    from .transport import Carrier

SET_UP_S = 30.0  # for which room is held, beyond the ringing


class Placing:
    """Each call has a ticket, whose token is in its webhooks' URLs. Whoever redeems it reports the outcome."""

    def __init__(self, context: TransportContext, carrier: "Carrier") -> None:
        self._context, self._carrier, self._tickets = context, carrier, context.tickets("placed")

    async def dial(self, party: Party, ring_for: int) -> str:
        carrier, token = self._carrier, secrets.token_urlsafe(24)
        if not (party.caller and party.called):
            raise NotPlaced(f"{carrier.title} needs --caller-id, one of the account's numbers.")
        urls = (f"{carrier.url}/{route}?placed={token}" for route in ("voice", "status"))
        room = self._context.reserve_slot(party.call_id, seconds=ring_for + SET_UP_S)
        await self._tickets.issue(token, {"party": vars(party), "at": time.time()}, PLACED_WITHIN_S + SET_UP_S)
        try:
            their_id = await carrier.request_call(Leg(party.called, party.caller, ring_for, *urls)) or ""
        except Exception:
            room.release()
            await self._tickets.redeem(token)
            raise
        self._context.tasks.start(self._follow(token, their_id, room, ring_for + SET_UP_S))
        return self._named(party, their_id).call_id

    async def party_for(self, token: str) -> Party | None:
        """As it was given to `dial`, so its id is that of the room that is held for it."""
        ticket = (await self._tickets.peek(token)).get(token)
        return Party(**ticket["party"]) if ticket else None

    async def answered(self, token: str, their_id: str) -> Party | None:
        ticket = await self._tickets.redeem(token)
        return self._named(Party(**ticket["party"]), their_id) if ticket else None

    async def ended(self, token: str, their_id: str, status: str) -> None:
        title = self._carrier.title
        if outcome := UNANSWERED.get(status):
            why = NotPlaced(f"{title} gave the call's status as {status}.", outcome)
        else:
            why = NotPlaced(f"It was answered, but ended before a server took {title}'s audio stream.")
        await self._report(token, their_id, why)

    async def _follow(self, token: str, their_id: str, room: CallSlot, held_for: float) -> None:
        is_known = await self._tickets.wait_until_gone(token, held_for)
        room.release()
        if not is_known:
            await asyncio.sleep(PLACED_WITHIN_S - held_for)
            why = NotPlaced(f"{self._carrier.title} never said how the call went. Check --public-url.")
            await self._report(token, their_id, why)

    async def _report(self, token: str, their_id: str, why: NotPlaced) -> None:
        if ticket := await self._tickets.redeem(token):
            await self._context.report_unanswered(self._named(Party(**ticket["party"]), their_id), why, ticket["at"])

    def _named(self, party: Party, their_id: str) -> Party:
        return replace(party, call_id=their_id) if self._carrier.names_calls else party
