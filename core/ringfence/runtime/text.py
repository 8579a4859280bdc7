"""Text channels: a reply all at once, or as a stream of events. They fail open."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Literal

from ..api.call import VOICE, Input
from ..api.messages import ChatMessage, TextMessage, dump_message, parse_message, text_of
from ..api.party import Party, check_name
from ..api.reply import Reply
from ..common.errors import StoreError
from ..store import TURN_PATIENCE_S
from ..turns.turn import Turn

if TYPE_CHECKING:
    from ..turns.session import Session
    from .runtime import Runtime

log = logging.getLogger("ringfence")
NOT_ELIGIBLE = "User not eligible for agent response"
MAX_TEXT_CHARS = 100_000
MAX_PARTS = 32
MAX_MESSAGE_BYTES = 10 << 20
RECALLED_TURNS = 50
Event = tuple[Literal["text", "replace", "done"], dict[str, Any]]


class TooLarge(ValueError):
    pass


def reply_of(turn: Turn) -> Reply:
    if turn.outcome == "blocked":
        return Reply("preprocessor_blocked", turn.reply, turn.metadata, turn.versions)
    return Reply("failed" if turn.failed else "text", turn.reply, turn.metadata, turn.versions)


def text_turn(message: str | Sequence[ChatMessage | dict[str, str]]) -> Turn:
    """Raises ValueError or TypeError for what is not a message."""
    parts: Sequence[object] = [TextMessage(message)] if isinstance(message, str) else message
    if len(parts) > MAX_PARTS:
        raise TooLarge(f"a message may have at most {MAX_PARTS} parts")
    messages = [parse_message(part) for part in parts]
    if len(text := text_of(messages)) > MAX_TEXT_CHARS:
        raise TooLarge(f"a message may have at most {MAX_TEXT_CHARS:,} characters of text")
    if sum(len(value) for each in messages for value in dump_message(each).values()) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"a message and its files may take at most {MAX_MESSAGE_BYTES >> 20} MB")
    if not text.strip() and all(each.type == "text" for each in messages):
        raise ValueError("the message is empty")
    return Turn(messages, Input("typed", text))


def text_party(user_id: str | None, channel: str, thread: str) -> Party:
    """Raises ValueError for a name that cannot be used."""
    if check_name("channel", channel) == VOICE:
        raise ValueError(f"channel cannot be {VOICE!r}, which is for calls")
    if thread and user_id is None:
        raise ValueError("a thread belongs to a user, so it needs user_id")
    user_id = None if user_id is None else check_name("user_id", user_id)
    return Party(user_id=user_id, thread=thread and check_name("thread", thread))


@asynccontextmanager
async def conversation(runtime: "Runtime", party: Party, channel: str) -> AsyncIterator["Session"]:
    """A session that goes on from the user's earlier turns in this channel and thread, whichever server took them."""
    session, store = runtime.session(channel, party), runtime.store
    runtime.text_sessions += 1
    try:
        if party.user_id:
            try:
                wanted = {"user": party.user_id, "limit": RECALLED_TURNS, "channel": channel, "thread": party.thread}
                session.history.recall(await store.serve("history", wanted, TURN_PATIENCE_S))
                await session.jobs.recall_turn_times()
            except StoreError as error:
                log.error("call %s: answering without the earlier turns: %s", party.call_id, error)
        yield session
        await store.write_now(party)
    finally:
        runtime.text_sessions -= 1
        runtime.closing.start(session.close())


async def stream(session: "Session", turn: Turn) -> AsyncGenerator[Event, None]:
    """`text` adds to what is shown, `replace` takes its place, and `done` comes last."""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()
    running = asyncio.create_task(session.run(turn, pieces.put_nowait))
    running.add_done_callback(lambda _: pieces.put_nowait(None))
    shown = ""
    try:
        while (piece := await pieces.get()) is not None:
            shown += piece
            yield "text", {"text": piece}
        reply = reply_of(running.result())
    finally:
        running.cancel()
    final = reply.text or (NOT_ELIGIBLE if reply.type == "preprocessor_blocked" else "")
    if final != shown.strip():
        yield "replace" if shown else "text", {"text": final}
    yield "done", vars(reply) | {"text": final}
