"""Text channels over HTTP."""

import json
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from ringfence import ChatMessage, Reply
from ringfence.api.party import Party
from ringfence.runtime.text import MAX_MESSAGE_BYTES, TooLarge, conversation, stream, text_messages, text_party
from ringfence.turns.views import for_text_client

from ..common.http_bodies import documented, read_json
from ..transports.protocol import Busy
from .context import ServerContext

MAX_TURNS_AT_ONCE = 100  # each has a process
PARTS = (
    'Text, or a list of parts: {"type": "text", "text"}, {"type": "image", "image", "mediaType"} and '
    '{"type": "file", "data", "mediaType"}, whose image or data is a URL or base64.'
)
EVENTS = (
    "Server-sent events, each with a JSON object that has `text`. `text` adds to the reply, `replace` takes the "
    "place of all of it, and `done` comes last with the fields of /chat/generate."
)


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")
    message: Annotated[str | list[dict[str, str]], Field(description=PARTS, examples=["Where is order 123456?"])]
    user_id: Annotated[str | None, Field(description="Whose data and history to use", examples=["u7"])] = None
    channel: str = "web"
    thread: Annotated[str, Field(description="Keeps a user's conversations apart")] = ""


def chat_routes(context: ServerContext) -> APIRouter:
    routes = APIRouter(prefix="/chat", tags=["text"])

    async def admit(request: Request) -> tuple[Party, str, list[ChatMessage]]:
        context.access.require_key(request)
        wanted = await read_json(request, ChatRequest, MAX_MESSAGE_BYTES + (1 << 20))
        try:
            party, messages = text_party(wanted.user_id, wanted.channel, wanted.thread), text_messages(wanted.message)
        except (ValueError, TypeError) as error:
            raise HTTPException(413 if isinstance(error, TooLarge) else 400, f"Bad request: {error}.") from None
        if context.admission.draining:
            raise Busy("draining")
        if sum(each.text_sessions + len(each.closing) for each in context.runtimes) >= MAX_TURNS_AT_ONCE:
            raise HTTPException(503, "Too many turns are under way.", {"Retry-After": "1"})
        return party, wanted.channel, messages

    @routes.post("/generate", response_model=Reply, openapi_extra=documented(ChatRequest))
    async def generate(request: Request) -> Response:
        """Take one turn, and answer when the whole reply has passed the postprocessors."""
        party, channel, messages = await admit(request)
        async with conversation(context.runtime, party, channel) as session:
            return Response(
                json.dumps(vars(for_text_client(await session.take(messages)))), media_type="application/json"
            )

    events: dict[int | str, dict[str, Any]] = {200: {"description": EVENTS, "content": {"text/event-stream": {}}}}

    @routes.post("/stream", response_class=StreamingResponse, responses=events, openapi_extra=documented(ChatRequest))
    async def stream_reply(request: Request) -> StreamingResponse:
        """Take one turn, and send the model's words as they come, unless a required postprocessor holds them."""
        runtime, (party, channel, messages) = context.runtime, await admit(request)

        async def encoded() -> AsyncIterator[str]:
            async with conversation(runtime, party, channel) as session, aclosing(stream(session, messages)) as each:
                async for event, body in each:
                    if event == "done":
                        await runtime.store.write_now(party)  # before the client can send its next message
                    yield f"event: {event}\ndata: {json.dumps(body)}\n\n"

        headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(encoded(), media_type="text/event-stream", headers=headers)

    return routes
