"""Text channels: a reply all at once, or as a stream of events."""

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, Literal

from ..api.call import VOICE
from ..api.messages import ChatMessage, TextMessage, dump_message, parse_message, text_of
from ..api.party import Party, check_name
from ..common.errors import StoreError
from ..store import HISTORY_PATIENCE_S, TURN_PATIENCE_S
from ..turns.reply_stream import ReplyStream
from ..turns.report import Words
from ..turns.session import Session
from ..turns.views import for_text_client
from .runtime import Runtime

if TYPE_CHECKING:
    from ..store.tables import Tables

log = logging.getLogger("ringfence")
NOT_ELIGIBLE = "User not eligible for agent response"
MAX_TEXT_CHARS = 100_000
MAX_PARTS = 32
MAX_MESSAGE_BYTES = 10 << 20
RECALLED_TURNS = 50
Event = tuple[Literal["text", "replace", "done"], dict[str, Any]]


class TooLarge(ValueError):
    pass


def text_messages(message: str | Sequence[ChatMessage | dict[str, str]]) -> list[ChatMessage]:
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
    return messages


def text_party(user_id: str | None, channel: str, thread: str) -> Party:
    """Raises ValueError for a name that cannot be used."""
    if check_name("channel", channel) == VOICE:
        raise ValueError(f"channel cannot be {VOICE!r}, which is for calls")
    if thread and user_id is None:
        raise ValueError("a thread belongs to a user, so it needs user_id")
    user_id = None if user_id is None else check_name("user_id", user_id)
    return Party(user_id=user_id, thread=thread and check_name("thread", thread))


@asynccontextmanager
async def conversation(runtime: Runtime, party: Party, channel: str) -> AsyncIterator[Session]:
    """A session that goes on from the user's earlier turns and state in this channel and thread, on any server."""
    session, store = runtime.session(channel, party), runtime.store

    def recall(tables: "Tables") -> tuple[list[tuple[str, Words]], dict[str, Any]]:
        store.unwritten.flush(HISTORY_PATIENCE_S)
        kept = tables.turns.with_words(party.identity, RECALLED_TURNS, channel, party.thread)
        state = tables.states.read(party.identity, channel, party.thread)
        return [(turn["key"], turn["words"]) for turn in kept], state

    runtime.text_sessions += 1
    try:
        if party.user_id:
            try:
                earlier, state = await store.run(recall, TURN_PATIENCE_S)
                session.history.recall(earlier)
                session.state.update(state)
                session.record.recalled(state)
                await session.jobs.recall_turn_times()
            except StoreError as error:
                log.error("call %s: going on without the earlier turns: %s", party.call_id, error)
                session.processing.has_lost_the_past = True
        yield session
        await store.write_now(party)
    finally:
        runtime.text_sessions -= 1
        runtime.closing.start(session.close())


async def stream(session: Session, messages: Sequence[ChatMessage]) -> AsyncGenerator[Event, None]:
    """`text` adds to what is shown, `replace` takes its place, and `done` comes last."""
    events: asyncio.Queue[Event | None] = asyncio.Queue()
    shown = ""

    def add(text: str) -> None:
        nonlocal shown
        shown += text
        events.put_nowait(("text", {"text": text}))

    def take_back(text: str) -> bool:
        nonlocal shown
        if text and shown.endswith(text):
            shown = shown.removesuffix(text)
            events.put_nowait(("replace", {"text": shown}))
        return True

    running = asyncio.create_task(session.take(messages, ReplyStream(add, take_back)))
    running.add_done_callback(lambda _: events.put_nowait(None))
    try:
        while event := await events.get():
            yield event
        reply = for_text_client(running.result())
    finally:
        running.cancel()
    final = reply.text or (NOT_ELIGIBLE if reply.type == "preprocessor_blocked" else "")
    if final != shown.strip():
        yield "replace" if shown else "text", {"text": final}
    yield "done", vars(reply) | {"text": final}
