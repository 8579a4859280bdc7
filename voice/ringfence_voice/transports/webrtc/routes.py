"""WHIP-style signalling: post an offer, get an answer, DELETE to end."""

import asyncio
import importlib
import secrets
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ringfence.party import Party, check_name

from ...server.bodies import documented, read_body, read_json
from ...server.site import Site

if TYPE_CHECKING:
    from .peer import WebRtcLine


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    user_id: Annotated[str, AfterValidator(lambda name: check_name("it", name))] | None = None
    expires_in: Annotated[int, Field(ge=1, le=3600)] = 60


def webrtc_routes(site: Site) -> APIRouter:
    routes = APIRouter(prefix="/webrtc")
    access = site.access
    lines: dict[str, WebRtcLine] = {}
    # aiortc is slow to import, and phone calls need not wait for it.
    importing = site.tasks.start(asyncio.to_thread(importlib.import_module, ".peer", __package__))

    @routes.post("/tokens", status_code=201, openapi_extra=documented(TokenRequest))
    async def mint_token(request: Request) -> dict[str, Any]:
        access.require_key(request)
        wanted = await read_json(request, TokenRequest)
        token = access.tokens.issue(Party(user_id=wanted.user_id), wanted.expires_in)
        return {"token": token, "expires_in": wanted.expires_in}

    @routes.get("/config")
    async def config(request: Request) -> dict[str, Any]:
        access.admit(request)
        return {
            "name": site.engine.parts.runtime.agent.name,
            "iceServers": site.settings.ice_configuration,
            "demo": site.is_demo,
            "operator": access.is_operator(request),
        }

    @routes.post("", status_code=201)
    async def offer(request: Request) -> Response:
        access.admit(request)
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/sdp":
            raise HTTPException(415, "Send the offer as application/sdp.")
        sdp = (await read_body(request)).decode("utf-8-sig", errors="replace")
        await asyncio.shield(importing)
        from .peer import BadOffer, WebRtcLine

        if site.is_full:
            raise HTTPException(503, "All lines are busy.", {"Retry-After": "5"})
        party = access.admit(request, spend=True)
        line, secret = WebRtcLine(site.settings, site.is_demo), secrets.token_urlsafe(24)
        site.connecting.add(line)
        try:
            answer = await line.negotiate(sdp)
        except BadOffer as error:
            site.connecting.discard(line)
            raise HTTPException(400, f"Bad SDP offer: {error}.") from None
        lines[secret] = line
        site.tasks.start(carry(line, secret, party))
        return Response(answer, 201, {"Location": f"{site.prefix}/webrtc/{secret}"}, "application/sdp")

    async def carry(line: "WebRtcLine", secret: str, party: Party) -> None:
        try:
            await line.carry(site.engine, party)
        finally:
            site.connecting.discard(line)
            del lines[secret]

    @routes.delete("/{secret}")
    async def hang_up(secret: str) -> Response:
        """Knowing the call's URL is the credential, since its token is spent."""
        if secret not in lines:
            raise HTTPException(404, "There is no such call.")
        lines[secret].end()
        return Response()

    return routes
