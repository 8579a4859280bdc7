"""WHIP-style signalling: post an offer, get an answer, DELETE to end."""

import asyncio
import importlib
import secrets
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ringfence.api.party import Party, check_name

from ...common.addresses import is_loopback
from ...common.http_bodies import documented, read_body, read_json
from ..protocol import CallSlot, TransportContext
from .ice_servers import ice_configuration
from .ports import MediaPort
from .settings import WebRtcSettings

if TYPE_CHECKING:
    from .peer import WebRtcLine

LOOK_FOR_ENDS_S = 0.4
END_REQUEST_LIFE_S = 10.0


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    user_id: Annotated[str, AfterValidator(lambda name: check_name("it", name))] | None = None
    expires_in: Annotated[int, Field(ge=1, le=3600)] = 60


def webrtc_routes(context: TransportContext, settings: WebRtcSettings) -> APIRouter:
    routes = APIRouter(prefix="/webrtc", tags=["webrtc"])
    access = context.access
    lines: dict[str, WebRtcLine] = {}
    # A DELETE may reach another server than the call's, which then leaves word in the store.
    live, ends = context.tickets("call"), context.tickets("end")
    # aiortc is slow to import, and phone calls need not wait for it.
    importing = context.tasks.start(asyncio.to_thread(importlib.import_module, ".peer", __package__))

    @routes.post("/tokens", status_code=201, openapi_extra=documented(TokenRequest))
    async def mint_token(request: Request) -> dict[str, Any]:
        access.require_key(request)
        wanted, token = await read_json(request, TokenRequest), secrets.token_urlsafe(24)
        await access.tokens.issue(token, vars(Party(user_id=wanted.user_id)), wanted.expires_in)
        return {"token": token, "expires_in": wanted.expires_in}

    @routes.get("/config")
    async def config(request: Request) -> dict[str, Any]:
        await access.admit(request)
        return {
            "name": context.agent.name,
            "iceServers": ice_configuration(settings),
            "demo": context.is_demo,
            "operator": access.is_operator(request),
        }

    @routes.post("", status_code=201)
    async def offer(request: Request) -> Response:
        await access.admit(request)
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/sdp":
            raise HTTPException(415, "Send the offer as application/sdp.")
        sdp = (await read_body(request)).decode("utf-8-sig", errors="replace")
        await asyncio.shield(importing)
        from .peer import BadOffer, WebRtcLine

        address = request.client.host if request.client else None
        slot = context.take_slot(address)
        try:
            # The port comes first, so that no token is spent on a call that has none.
            with closing(MediaPort(settings, is_loopback(address or "") and "\no=mozilla" in sdp)) as port:
                party = await access.admit(request, spend=True)
                line, secret = WebRtcLine(settings, context.is_demo), secrets.token_urlsafe(24)
                answer = await line.negotiate(sdp, port)
        except BaseException as error:
            slot.release()
            if isinstance(error, BadOffer):
                raise HTTPException(400, f"Bad SDP offer: {error}.") from None
            raise
        lines[secret] = line
        listing = context.tasks.start(live.issue(secret, {}, context.agent.pacing.max_call + 60))
        context.tasks.start(carry(line, secret, party, slot, listing))
        await asyncio.shield(listing)
        return Response(answer, 201, {"Location": f"{urlsplit(context.url).path}/webrtc/{secret}"}, "application/sdp")

    async def carry(line: "WebRtcLine", secret: str, party: Party, slot: CallSlot, listing: asyncio.Task[None]) -> None:
        try:
            await line.carry(lambda: context.answer(slot, line, party))
        finally:
            slot.release()
            del lines[secret]
        await listing
        await live.redeem(secret)

    @routes.delete("/{secret}")
    async def hang_up(secret: str) -> Response:
        """Knowing the call's URL is the credential, since its token is spent."""
        if secret in lines:
            lines[secret].end()
        elif await live.peek(secret):
            await ends.issue(secret, {}, END_REQUEST_LIFE_S)
        else:
            raise HTTPException(404, "There is no such call.")
        return Response()

    async def look_for_ends() -> None:
        while True:
            await asyncio.sleep(LOOK_FOR_ENDS_S)
            for secret in (await ends.peek(*lines)).keys() & lines.keys():
                lines[secret].end()

    context.tasks.start(look_for_ends())
    return routes
