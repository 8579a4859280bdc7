"""The endpoint that places outbound calls."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from ringfence.api.call import PHONE_NUMBER

from ..common.http_bodies import documented, read_json
from .context import NotPlaced, Site

CURES = {"sip": "--sip-port and --sip-server", "twilio": "TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN"}


class CallRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    to: Annotated[str, Field(examples=["+15550123"])]
    via: Annotated[Literal["sip", "twilio"] | None, Field(description="Needed only if both are set up")] = None


def calling_routes(site: Site) -> APIRouter:
    routes = APIRouter(tags=["outbound"])

    @routes.post("/calls", status_code=201, openapi_extra=documented(CallRequest))
    async def place(request: Request) -> dict[str, str]:
        """Call a number. Over SIP this answers once they do, and over Twilio once the call is queued."""
        site.access.require_key(request)
        wanted = await read_json(request, CallRequest)
        if not PHONE_NUMBER.fullmatch(wanted.to):
            raise HTTPException(400, "The number must be in E.164 form, such as +15550123.")
        if not wanted.to.startswith(site.settings.allow_dial):
            raise HTTPException(403, "That number has none of the prefixes in --allow-dial.")
        ways = [way for way in site.diallers if wanted.via in (None, way)]
        if len(ways) != 1:
            cure = CURES[wanted.via] if wanted.via else ", or ".join(CURES.values())
            raise HTTPException(400, "Say `via` sip or twilio." if ways else f"Calling out needs {cure}.")
        try:
            return {"call_id": await site.diallers[ways[0]](wanted.to), "via": ways[0]}
        except NotPlaced as error:
            raise HTTPException(502, str(error)) from None

    return routes
