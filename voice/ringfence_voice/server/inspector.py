"""Live and recent calls, for the operator. They are kept in memory, with only the words that the guards passed."""

import time
from collections import deque
from typing import Any

from fastapi import APIRouter, HTTPException, Request

from ringfence.api.party import Party

from ..call.line import Notice
from .access import Access

ENDED_CALLS = 50
TURNS = 100
SHOWN = ("turn", "passed", "reply", "outcome", "blockedBy", "metadata", "timings", "steps")


class Inspector:
    def __init__(self) -> None:
        self._calls: dict[str, dict[str, Any]] = {}
        self._turns: dict[str, deque[Notice]] = {}

    def watch(self, party: Party, notice: Notice) -> None:
        key = party.call_id
        if key not in self._calls:
            self._calls[key] = {"id": key, "caller": party.caller, "started": time.time(), "ended": None}
            self._calls[key] |= {"turns": 0, "failures": 0}
            self._turns[key] = deque(maxlen=TURNS)
        call = self._calls[key]
        if notice["type"] == "reply":
            call["turns"] += 1
            call["failures"] += notice["outcome"] == "failed"
            self._turns[key].append({name: notice[name] for name in SHOWN})
        elif notice["type"] == "ended":
            call["ended"] = notice["reason"]
            for old in [each for each in self._calls if self._calls[each]["ended"]][:-ENDED_CALLS]:
                del self._calls[old], self._turns[old]

    def routes(self, access: Access) -> APIRouter:
        routes = APIRouter(prefix="/inspector")

        @routes.get("/calls")
        async def calls(request: Request) -> list[dict[str, Any]]:
            access.require_key(request)
            return list(reversed(self._calls.values()))

        @routes.get("/calls/{call_id}")
        async def turns(request: Request, call_id: str) -> list[Notice]:
            access.require_key(request)
            if call_id not in self._turns:
                raise HTTPException(404, "That call is not among the recent ones.")
            return list(self._turns[call_id])

        return routes
