"""The endpoints that place outbound calls, and say how they went."""

import time
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field

from ringfence.api.call import PHONE_NUMBER
from ringfence.api.party import Party, check_state

from ..common.http_bodies import documented, read_json
from ..transports.protocol import Busy, NotPlaced, Transport
from .context import ServerContext
from .routing import Routing, arrival
from .transports import LAST_TO_DIAL, NEEDED_TO_DIAL

HOLD_FOR_S = 50.0  # a request that waits for an outcome; proxies commonly give up at 60
DECIDED_WITHIN_S = 5.0  # for a SIP call that was answered late


class CallRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)
    to: Annotated[str, Field(examples=["+15550123"])]
    via: Annotated[str | None, Field(description="A transport, such as sip or twilio, if several can call out")] = None
    agent: Annotated[str | None, Field(description="Its name, number or path, if the server has several")] = None
    state: Annotated[dict[str, Any] | None, Field(description="What `call.state` begins as")] = None
    ring_for: Annotated[int, Field(ge=5, le=120, description="Seconds")] = 60
    wait: Annotated[bool, Field(description="Wait 50 s for the outcome, and answer 201 whatever it is")] = False


def calling_routes(context: ServerContext) -> APIRouter:
    routes = APIRouter(tags=["outbound"])

    @routes.post("/calls", status_code=201, openapi_extra=documented(CallRequest))
    async def place(request: Request) -> JSONResponse:
        """Call a number. Without `wait`, this answers once they do over SIP, and once a carrier has queued the call."""
        context.access.require_key(request)
        wanted, answer_by = await read_json(request, CallRequest), time.monotonic() + HOLD_FOR_S
        if not PHONE_NUMBER.fullmatch(wanted.to):
            raise HTTPException(400, "The number must be in E.164 form, such as +15550123.")
        if not wanted.to.startswith(context.settings.allow_dial):
            raise HTTPException(403, "That number has none of the prefixes in --allow-dial.")
        try:
            state = check_state(wanted.state)
        except ValueError as error:
            raise HTTPException(400, str(error)) from None
        transport = _chosen([each for each in context.transports if each.can_dial], wanted.via)
        if wanted.agent is not None:
            _turn_to(context.routing, wanted.agent)
        party = Party(caller=caller_id(wanted.agent), called=wanted.to, outbound=True, state=state)
        # It goes on if the request is dropped, so that every call that was placed has an outcome.
        if isinstance(dialled := await context.tasks.see_through(dial(transport, party, wanted.ring_for)), Busy):
            raise dialled
        call_id, why = dialled
        found = {"call_id": call_id, "via": transport.name, "outcome": why and why.outcome, "cause": why and str(why)}
        if not wanted.wait:
            return JSONResponse(found | {"detail": str(why)}, 502) if why else JSONResponse(found, 201)
        seconds = max(answer_by - time.monotonic(), DECIDED_WITHIN_S)
        return JSONResponse(await context.outcomes.look_up(call_id, seconds) or found, 201)

    def caller_id(agent: str | None) -> str | None:
        """So that whoever rings back reaches the same agent."""
        own = [key for key, engine in context.routing.numbers.items() if engine is context.engine]
        numbers = (agent if agent in own else "", *own, context.settings.caller_id)
        return next((each for each in numbers if PHONE_NUMBER.fullmatch(each)), None)

    async def dial(transport: Transport, party: Party, ring_for: int) -> tuple[str, NotPlaced | None] | Busy:
        call_id, why, started_at = party.call_id, None, time.time()
        try:
            call_id = await transport.dial(party, ring_for)
        except Busy as busy:
            return busy  # a task that raised it would be logged as a fault
        except NotPlaced as error:
            await context.outcomes.unanswered(context.runtime, party, why := error, started_at, transport.name)
        await context.outcomes.placed(call_id, transport.name)
        return call_id, why

    @routes.get("/outcomes/{call_id}", openapi_extra={"security": [{"key": []}]})
    async def outcome(request: Request, call_id: str, wait: bool = False) -> dict[str, Any]:
        """Of a call placed in the last day. It is null until it is known, for which `wait` waits up to 50 s."""
        context.access.require_key(request)
        if found := await context.outcomes.look_up(call_id, HOLD_FOR_S * wait):
            return found
        raise HTTPException(404, "No call with that id was placed in the last day.")

    return routes


def _turn_to(routing: Routing, agent: str) -> None:
    """The rest of the request is as if it had come to that agent's path, where a carrier then posts too."""
    known = {each.parts.runtime.agent.name: each for each in routing.engines} | routing.numbers | routing.paths
    if (engine := known.get(agent)) is None:
        raise HTTPException(400, f"`agent` must be one of {', '.join(known)}.")
    arrival.set(replace(arrival.get(), path=routing.path_of(engine), engine=engine))


def _chosen(able: list[Transport], via: str | None) -> Transport:
    matching = [each for each in able if via in (None, each.name)]
    matching = [each for each in matching if each.name not in LAST_TO_DIAL] or matching
    if len(matching) == 1:
        return matching[0]
    if able and via not in NEEDED_TO_DIAL:
        raise HTTPException(400, f"Say `via` {' or '.join(each.name for each in able)}.")
    raise HTTPException(
        400, f"Calling out needs {NEEDED_TO_DIAL.get(via or '') or '; or '.join(NEEDED_TO_DIAL.values())}."
    )
