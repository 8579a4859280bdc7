"""The endpoint that places outbound calls."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from ringfence.api.call import PHONE_NUMBER

from ..common.http_bodies import documented, read_json
from ..transports.protocol import NotPlaced, Transport
from .context import ServerContext
from .transports import NEEDED_TO_DIAL


class CallRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    to: Annotated[str, Field(examples=["+15550123"])]
    via: Annotated[str | None, Field(description="A transport, such as sip or twilio, if several can call out")] = None


def calling_routes(context: ServerContext) -> APIRouter:
    routes = APIRouter(tags=["outbound"])

    @routes.post("/calls", status_code=201, openapi_extra=documented(CallRequest))
    async def place(request: Request) -> dict[str, str]:
        """Call a number. Over SIP this answers once they do, and over Twilio once the call is queued."""
        context.access.require_key(request)
        wanted = await read_json(request, CallRequest)
        if not PHONE_NUMBER.fullmatch(wanted.to):
            raise HTTPException(400, "The number must be in E.164 form, such as +15550123.")
        if not wanted.to.startswith(context.settings.allow_dial):
            raise HTTPException(403, "That number has none of the prefixes in --allow-dial.")
        transport = _chosen([each for each in context.transports if each.can_dial], wanted.via)
        try:
            return {"call_id": await transport.dial(wanted.to), "via": transport.name}
        except NotPlaced as error:
            raise HTTPException(502, str(error)) from None

    return routes


def _chosen(able: list[Transport], via: str | None) -> Transport:
    matching = [each for each in able if via in (None, each.name)]
    if len(matching) == 1:
        return matching[0]
    if able and via not in NEEDED_TO_DIAL:
        raise HTTPException(400, f"Say `via` {' or '.join(each.name for each in able)}.")
    raise HTTPException(
        400, f"Calling out needs {NEEDED_TO_DIAL.get(via or '') or ', or '.join(NEEDED_TO_DIAL.values())}."
    )
