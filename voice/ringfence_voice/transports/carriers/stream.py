"""A carrier's WebSocket with its audio, marks and keys. The carrier queues our audio and paces it."""

import asyncio
import base64
import json
import logging
import time
from collections import deque
from collections.abc import Callable

from fastapi import WebSocket, WebSocketDisconnect

from ...audio.jitter import LossCounter, Reorderer
from ...audio.pcm import FRAME_S, PHONE_BAND, seconds_in, size_of, to_ulaw
from ...call.active_call import ActiveCall
from ...call.keypad import check_key
from ...call.line import Alarm
from .decoding import decoder_for
from .dialect import Dialect, Message, StreamStart

log = logging.getLogger("ringfence")
MAX_AHEAD_S = 20.0  # of audio in the carrier's queue; Plivo's holds 40 s
MAX_UNSENT_MESSAGES = 2000
MESSAGE_BYTES = size_of(1.0, PHONE_BAND)
SHORTEST = size_of(FRAME_S, PHONE_BAND)  # that Telnyx takes
KEYS_SETTLE_S = 0.1


class Stream:
    rate = PHONE_BAND

    def __init__(self, socket: WebSocket, dialect: Dialect, start: StreamStart) -> None:
        self._socket, self._dialect, self._stream_id = socket, dialect, start.stream_id
        self._decode = decoder_for(start.encoding)
        self._outgoing: asyncio.Queue[str] = asyncio.Queue()
        self._held: deque[tuple[Message, float]] = deque()  # until the carrier has room; with their seconds of audio
        self._dry_at = 0.0
        self._room = Alarm(asyncio.get_running_loop(), self._send_held)
        self._is_left = False
        self._marks = 0
        self._played: Callable[[], None] | None = None
        self._order: Reorderer[tuple[int, bytes]] = Reorderer()
        self._losses = LossCounter()
        self._keys: list[tuple[str, str]] = []
        self._over = asyncio.Event()

    def play(self, pcm: bytes) -> None:
        starts = range(0, max(len(pcm) - SHORTEST + 1, 1), MESSAGE_BYTES)
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            piece = pcm[start:end].ljust(SHORTEST, b"\0")
            payload = base64.b64encode(to_ulaw(piece)).decode()
            self._queue(self._dialect.media(self._stream_id, payload), seconds_in(len(piece), self.rate))

    def clear(self) -> None:
        self._played = None  # pending marks may come back on a clear, as if they had played
        self._held.clear()
        self._dry_at = 0.0
        self._send(self._dialect.clear(self._stream_id))

    def mark(self, played: Callable[[], None]) -> None:
        self._marks += 1
        self._played = played
        self._queue(self._dialect.mark(self._stream_id, str(self._marks)))

    def send_keys(self, keys: str) -> bool:
        if message := self._dialect.keys(keys):
            self._queue(message)
        return message is not None

    def end(self) -> None:
        self._over.set()

    def leave(self) -> None:
        """End the stream, and not the call."""
        self._is_left = True
        self.end()

    def _queue(self, message: Message, seconds: float = 0.0) -> None:
        self._held.append((message, seconds))
        self._send_held()

    def _send_held(self) -> None:
        now = time.monotonic()
        while self._held and (ahead := self._dry_at - now) <= MAX_AHEAD_S:
            message, seconds = self._held.popleft()
            self._dry_at = now + max(ahead, 0) + seconds
            self._send(message)
        waits = self._held and not self._over.is_set()
        self._room.set(asyncio.get_running_loop().time() + self._dry_at - now - MAX_AHEAD_S if waits else None)

    def _send(self, message: Message) -> None:
        if self._outgoing.qsize() > MAX_UNSENT_MESSAGES:
            self._over.set()  # the far end has stopped reading
        else:
            self._outgoing.put_nowait(json.dumps(message))

    async def carry(self, call: ActiveCall) -> None:
        tasks = [asyncio.create_task(work) for work in (self._read(call), self._write(), self._over.wait())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            self.end()
            if not self._is_left:
                call.hang_up()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _write(self) -> None:
        try:
            while True:
                await self._socket.send_text(await self._outgoing.get())
        except RuntimeError:  # closed from the far end
            return

    async def _read(self, call: ActiveCall) -> None:
        while True:
            match message := await receive(self._socket):
                case {"event": "media", "media": media}:
                    if media.get("track", "inbound") == "inbound":
                        self._hear(call, media)
                case {"event": "dtmf", "dtmf": dtmf}:
                    self._press(call, check_key(dtmf["digit"]), str(message.get("occurred_at")))
                case {"event": "stop"}:
                    return
                case {"event": "error", "payload": {"code": int(code)}}:
                    log.warning("call %s: %s reported error %d", call.id, self._dialect.name, code)
                case _ if self._played and self._dialect.read_mark(message) == str(self._marks):
                    played, self._played = self._played, None
                    played()

    def _hear(self, call: ActiveCall, media: Message) -> None:
        try:
            packet = base64.b64decode(media["payload"], validate=True)
        except ValueError:
            raise ValueError("a media payload is not base64") from None
        if "chunk" not in media:
            call.hear(self._decode(packet))
            return
        chunk = int(media["chunk"]), packet
        for number, each in [chunk] if self._dialect.keeps_order else self._order.add(chunk[0], chunk):
            pcm = self._decode(each)
            if lost := self._losses.lost_before(number):
                call.lose(lost * (seconds_in(len(pcm), self.rate) or FRAME_S))
            call.hear(pcm)

    def _press(self, call: ActiveCall, key: str, moment: str) -> None:
        def press_in_order() -> None:
            keys, self._keys = self._keys, []
            for _, each in sorted(keys, key=lambda pressed: pressed[0]):
                call.press(each)

        if self._dialect.keeps_order:
            call.press(key)
            return
        if not self._keys:
            asyncio.get_running_loop().call_later(KEYS_SETTLE_S, press_in_order)
        self._keys.append((moment, key))


async def receive(socket: WebSocket) -> Message:
    received = await socket.receive()
    if received["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    try:
        message = json.loads(received.get("text") or "")
    except (ValueError, RecursionError):
        message = None
    if not isinstance(message, dict):
        raise ValueError("a message is not a JSON object")
    return message
