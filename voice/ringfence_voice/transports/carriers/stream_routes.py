"""Takes a carrier's WebSocket, by the token from its webhook, to a new call or to one that is back from a transfer."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from fastapi import APIRouter, Response, WebSocket, WebSocketDisconnect
from fastapi.websockets import WebSocketState

from ringfence.api.party import Party

from ..protocol import Busy
from ..tickets import Tickets
from .dialect import plain_id
from .stream import Stream, receive
from .transfers import CarrierLine, Transfers

if TYPE_CHECKING:
    from .transport import Carrier

log = logging.getLogger("ringfence")
START_WITHIN_S = 5.0
CLOSE_WITHIN_S = 2.0
CALL_IS_OVER = "the stream's call is over"


def stream_routes(carrier: "Carrier", tokens: Tickets, transfers: Transfers) -> APIRouter:
    context, dialect, placing = carrier.context, carrier.dialect, carrier.placing
    routes, token_path = APIRouter(), "/{token}" if dialect.token_in_path else ""

    @routes.websocket(f"/stream{token_path}")
    async def stream(socket: WebSocket) -> None:
        await _serve(socket, begin, carrier.name)

    @routes.websocket(f"/resume{token_path}")
    async def resume(socket: WebSocket) -> None:
        await _serve(socket, come_back, carrier.name)

    async def admit(socket: WebSocket) -> tuple[Stream, dict[str, Any]]:
        await socket.accept()
        async with asyncio.timeout(START_WITHIN_S):
            while (message := await receive(socket)).get("event") != "start":
                pass
        start = dialect.read_start(message)
        ticket = await tokens.redeem(start.token or socket.path_params.get("token", ""))
        if ticket is None or (start.call_id is not None and plain_id(start.call_id) != ticket["their_id"]):
            raise PermissionError("the stream's token is missing, used, expired or another call's")
        if ticket["agent"] != context.agent.name:
            raise PermissionError("the stream's token is another agent's")
        return Stream(socket, dialect, start), ticket

    async def begin(socket: WebSocket) -> CarrierLine:
        with context.starting_stream():
            stream, ticket = await admit(socket)
            placed, their_id = ticket.get("placed"), ticket["their_id"]
            if (party := await placing.party_for(placed) if placed else Party(**ticket["party"])) is None:
                raise PermissionError(CALL_IS_OVER)
            slot = context.take_slot(None if placed else party.phone, party.call_id)
            if placed and (party := await placing.answered(placed, their_id)) is None:
                slot.release()
                raise PermissionError(CALL_IS_OVER)
            line = CarrierLine(stream, party, their_id, transfers)
            line.call = context.answer(slot, line, party)
            return line

    async def come_back(socket: WebSocket) -> CarrierLine:
        if context.draining and not transfers.any_waiting:
            raise Busy("draining")
        stream, ticket = await admit(socket)
        if line := await transfers.come_back(ticket["attempt"], ticket["failure"], stream, ticket["their_id"]):
            return line
        raise PermissionError(CALL_IS_OVER)

    return routes


async def _serve(socket: WebSocket, find_line: Callable[[WebSocket], Awaitable[CarrierLine]], name: str) -> None:
    code, reason = 1000, ""
    try:
        line = await find_line(socket)
        await line.stream.carry(line.call)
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
