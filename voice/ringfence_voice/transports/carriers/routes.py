"""A carrier's two webhooks and its stream."""

import asyncio
import contextlib
import logging
import re
import secrets
from urllib.parse import parse_qsl
from xml.etree.ElementTree import Element, SubElement, tostring

from fastapi import APIRouter, HTTPException, Request, Response, WebSocket, WebSocketDisconnect
from fastapi.websockets import WebSocketState

from ringfence.api.party import Party

from ...call.active_call import ActiveCall
from ...common.http_bodies import read_body
from ..callers import identity_of
from ..protocol import Busy, TransportContext
from ..tickets import party_in
from .dialect import Dialect, Webhook
from .stream import StreamLine, receive

log = logging.getLogger("ringfence")
TOKEN_LIFE_S = 30.0
START_WITHIN_S = 5.0
CLOSE_WITHIN_S = 2.0


def carrier_routes(context: TransportContext, dialect: Dialect) -> APIRouter:
    name = dialect.name
    routes = APIRouter(prefix=f"/{name}", tags=["carriers"])
    streams, transfers = context.tickets("stream"), context.tickets("transfer")

    async def signed_form(request: Request) -> tuple[str, dict[str, str]]:
        body = await read_body(request)
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        url = context.url + request.url.path + (f"?{request.url.query}" if request.url.query else "")
        if not dialect.is_signed(Webhook(url, body, fields, request.headers)):
            log.warning(
                "refused a %s webhook: it is not signed for %s with %s", name, context.url, dialect.credential_name
            )
            problem = f"{dialect.signature_header} is wrong. Check {dialect.credential_name} and --public-url."
            raise HTTPException(403, problem)
        form = dict(fields)
        if not 0 < len(call_id := form.get(dialect.call_id_field, "")) <= 128:
            raise HTTPException(400, f"{dialect.call_id_field} is missing or malformed.")
        return _plain(call_id), form

    @routes.post("/voice")
    async def answer(request: Request) -> Response:
        (call_id, form), response = await signed_form(request), Element("Response")
        caller, called = (identity_of(dialect.number(form.get(field, ""))) for field in ("From", "To"))
        party = Party(call_id, caller, called, outbound=form.get("Direction") in ("outbound-api", "outbound"))
        try:
            context.reserve_slot(call_id, party.phone)
        except Busy as busy:
            if busy.reason == "draining":
                raise  # as a 503, on which a proxy tries another server, and the carrier its fallback URL
            dialect.refuse(response)
        else:
            await streams.issue(token := secrets.token_urlsafe(24), vars(party), TOKEN_LIFE_S)
            stream_url = f"ws{context.url.removeprefix('http')}/{name}/stream"
            dialect.connect(response, stream_url, token, f"{context.url}/{name}/after")
        return _xml(response)

    @routes.post("/after")
    async def after_stream(request: Request) -> Response:
        (call_id, _), response = await signed_form(request), Element("Response")
        if transfer := await transfers.redeem(call_id):
            dialect.transfer(response, transfer["number"])
        else:
            SubElement(response, "Hangup")
        return _xml(response)

    @routes.websocket("/stream/{token}" if dialect.token_in_path else "/stream")
    async def stream(socket: WebSocket) -> None:
        code, reason = 1000, ""
        try:
            with context.starting_stream():
                line, call = await begin(socket)
            await line.carry(call)
        except WebSocketDisconnect:
            return
        except Busy:
            if socket.application_state is WebSocketState.CONNECTING:  # so a proxy can still try elsewhere
                await socket.send_denial_response(Response(status_code=503))
                return
            code, reason = 1013, "the server is full"
        except (TimeoutError, PermissionError, ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            known = {TimeoutError: "no start message came", KeyError: f"a message lacks {error}"}
            code, reason = 1008, known.get(type(error)) or str(error)
            log.warning("closed a %s stream: %s", name, reason)
        with contextlib.suppress(RuntimeError, WebSocketDisconnect, TimeoutError):
            await asyncio.wait_for(socket.close(code, reason[:100]), CLOSE_WITHIN_S)

    async def begin(socket: WebSocket) -> tuple[StreamLine, ActiveCall]:
        await socket.accept()
        async with asyncio.timeout(START_WITHIN_S):
            while (message := await receive(socket)).get("event") != "start":
                pass
        start = dialect.read_start(message)
        party = party_in(await streams.redeem(start.token or socket.path_params.get("token", "")))
        if party is None or (start.call_id is not None and _plain(start.call_id) != party.call_id):
            raise PermissionError("the stream's token is missing, used, expired or another call's")
        line = StreamLine(socket, dialect, start, lambda to: transfers.issue(party.call_id, {"number": to}, 60))
        return line, context.answer(context.take_slot(party.phone, party.call_id), line, party)

    return routes


def _plain(call_id: str) -> str:
    """It goes into logs and the names of recordings."""
    return re.sub(r"[^\w-]", "_", call_id, flags=re.ASCII)


def _xml(response: Element) -> Response:
    return Response(tostring(response, "unicode"), media_type="text/xml")
