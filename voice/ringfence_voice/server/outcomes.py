"""How each outbound call went. It is kept in tickets, since any server may learn it, and any may be asked."""

import asyncio
import logging
import time
from typing import Any

from ringfence.api.party import Outcome, Party
from ringfence.runtime.runtime import Runtime
from ringfence.store import Store

from ..call.active_call import ActiveCall
from ..transports.protocol import PLACED_WITHIN_S, NotPlaced
from ..transports.tickets import Tickets

log = logging.getLogger("ringfence")
KEPT_FOR_S = 24 * 3600.0
LOST_AFTER_S = PLACED_WITHIN_S + 300
LOST = "The server that had the call stopped before it knew."


class Outcomes:
    def __init__(self, store: Store) -> None:
        self._placed, self._settled = Tickets(store, "placed call"), Tickets(store, "outcome")

    async def placed(self, call_id: str, via: str) -> None:
        await self._placed.issue(call_id, {"via": via, "at": time.time()}, KEPT_FOR_S)

    async def unanswered(self, runtime: Runtime, party: Party, why: NotPlaced, placed_at: float, via: str) -> None:
        runtime.record_unanswered(party, why.outcome, placed_at, via)
        await self._settle(party.call_id, why.outcome, str(why))

    async def _settle(self, call_id: str, outcome: Outcome, cause: str | None = None) -> None:
        log.info("call %s: placed, with the outcome %s", call_id, outcome)
        await self._settled.issue(call_id, {"outcome": outcome, "cause": cause}, KEPT_FOR_S)

    async def follow(self, call: ActiveCall) -> None:
        await self._settle(call.id, await asyncio.shield(call.gate.settled))

    async def look_up(self, call_id: str, wait: float) -> dict[str, Any] | None:
        """None if no such call was placed. Its outcome is None while that is not known."""
        if (placed := (await self._placed.peek(call_id)).get(call_id)) is None:
            return None
        if (known := (await self._settled.peek(call_id)).get(call_id)) is None:
            if time.time() - placed["at"] > LOST_AFTER_S:
                known = {"outcome": "failed", "cause": LOST}
            elif wait:
                known = await self._settled.wait_for(call_id, wait)
        return {"call_id": call_id, "via": placed["via"], "outcome": None, "cause": None} | (known or {})
