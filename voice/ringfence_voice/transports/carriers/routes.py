"""A carrier's webhooks. Each is signed, and is answered in XML."""

import logging
import secrets
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import APIRouter, HTTPException, Request, Response

from ringfence.api.party import Party

from ...common.http_bodies import read_body
from ..callers import identity_of
from ..protocol import Busy
from .dialect import OVER, UNANSWERED, Webhook, plain_id
from .stream_routes import stream_routes
from .transfers import Transfers

if TYPE_CHECKING:
    from .transport import Carrier

log = logging.getLogger("ringfence")
TOKEN_LIFE_S = 30.0
WILL_RETRY = "Ringfence-Will-Retry"  # from a proxy that tries another node on a 503


def carrier_routes(carrier: "Carrier") -> APIRouter:
    context, dialect, name, placing = carrier.context, carrier.dialect, carrier.name, carrier.placing
    routes = APIRouter(prefix=f"/{name}", tags=["carriers"])
    streams, transfers = context.tickets("stream"), Transfers(context, carrier)

    async def signed_form(request: Request, route: str) -> dict[str, str]:
        body = await read_body(request)
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        url = f"{carrier.url}/{route}" + (f"?{request.url.query}" if request.url.query else "")
        if not dialect.is_signed(Webhook(url, body, fields, request.headers)):
            log.warning(
                "refused a %s webhook: it is not signed for %s with %s", name, context.url, dialect.credential_name
            )
            problem = f"{dialect.signature_header} is wrong. Check {dialect.credential_name} and --public-url."
            raise HTTPException(403, problem)
        return dict(fields)

    def id_in(form: dict[str, str]) -> str:
        if not 0 < len(call_id := form.get(dialect.call_id_field, "")) <= 128:
            raise HTTPException(400, f"{dialect.call_id_field} is missing or malformed.")
        return plain_id(call_id)

    async def connect(form: dict[str, str], route: str, **ticket: Any) -> Response:
        response, token = Element("Response"), secrets.token_urlsafe(24)
        await streams.issue(token, ticket | {"their_id": id_in(form), "agent": context.agent.name}, TOKEN_LIFE_S)
        dialect.connect(response, f"ws{carrier.url.removeprefix('http')}/{route}", token, f"{carrier.url}/after")
        return _xml(response)

    @routes.post("/voice")
    async def answer(request: Request, placed: str = "") -> Response:
        call_id = id_in(form := await signed_form(request, "voice"))
        if dialect.status_in(form) in OVER:  # Plivo reports each hang-up here, unless it has another URL for that
            return _xml(Element("Response"))
        if placed:  # room has been held for it
            return await connect(form, "stream", placed=placed) if await placing.party_for(placed) else _hang_up()
        caller, called = (identity_of(dialect.number(form.get(field, ""))) for field in ("From", "To"))
        party = Party(call_id, caller, called, outbound=form.get("Direction") in ("outbound-api", "outbound"))
        try:
            context.reserve_slot(call_id, party.phone)
        except Busy as busy:
            if busy.reason == "draining" or (busy.reason == "full" and WILL_RETRY in request.headers):
                raise  # as a 503, on which a proxy tries another server, and the carrier its fallback URL
            dialect.refuse(response := Element("Response"))
            return _xml(response)
        return await connect(form, "stream", party=vars(party))

    @routes.post("/status")
    async def placed_call_ended(request: Request, placed: str = "") -> Response:
        form = await signed_form(request, "status")
        if (status := dialect.status_in(form)) in OVER:
            await placing.ended(placed, plain_id(form.get(dialect.call_id_field, "")), status)
        return _xml(Element("Response"))

    @routes.post("/after")
    async def after_stream(request: Request) -> Response:
        form = await signed_form(request, "after")
        if (leg := await transfers.leg_for(id_in(form), dialect.status_in(form) not in OVER)) is None:
            return _hang_up()
        dialect.transfer(response := Element("Response"), leg)
        return _xml(response)

    @routes.post("/transfer/answered")
    async def transfer_answered(request: Request, attempt: str = "") -> Response:
        if dialect.is_transfer_answered(await signed_form(request, "transfer/answered")):
            await transfers.tell(attempt, "connected")
        return _xml(Element("Response"))

    @routes.post("/transfer/ended")
    async def transfer_ended(request: Request, attempt: str = "") -> Response:
        form = await signed_form(request, "transfer/ended")
        if (status := form.get(dialect.transfer_status_field, "")) in ("completed", "answered"):
            await transfers.tell(attempt, "connected")
        elif dialect.status_in(form) in OVER:
            await transfers.tell(attempt, "gone")
        elif await transfers.can_come_back(attempt):
            await transfers.tell(attempt, "coming back")
            return await connect(form, "resume", attempt=attempt, failure=UNANSWERED.get(status, "failed"))
        return _hang_up()

    routes.include_router(stream_routes(carrier, streams, transfers))
    return routes


def _hang_up() -> Response:
    SubElement(response := Element("Response"), "Hangup")
    return _xml(response)


def _xml(response: Element) -> Response:
    return Response(tostring(response, "unicode"), media_type="text/xml")
