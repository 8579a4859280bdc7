"""A Twilio media stream in real time: what the caller says, and when the agent is heard."""

import asyncio
import base64
import itertools
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import aiohttp
import numpy as np

from carrier import TWILIO, ring
from ringfence_voice.audio.pcm import FRAME_S, PHONE_BAND, from_ulaw, to_pcm, to_samples, to_ulaw

from ..corpus import BEFORE_S, HISS_RMS, Clip
from .systems import Server

FRAME = round(FRAME_S * PHONE_BAND)  # in bytes of μ-law
AUDIBLE_RMS = 150
DROPOUT_S = (0.03, 1.0)  # a longer gap is one between replies
ROOM_AFTER_S = 0.3


class Utterance(NamedTuple):
    clip: Clip
    frames: list[bytes]

    @classmethod
    def of(cls, clip: Clip) -> "Utterance":
        frames = _frames_of(to_ulaw(clip.on_the_phone()))
        return cls(clip, frames[round(BEFORE_S / FRAME_S) : round((BEFORE_S + clip.end + ROOM_AFTER_S) / FRAME_S)])


class Span(NamedTuple):
    start: float
    end: float


def _frames_of(ulaw: bytes) -> list[bytes]:
    return [ulaw[at : at + FRAME] for at in range(0, len(ulaw), FRAME)]


class Playback:
    """The carrier's buffer. It keeps the times at which the caller hears something."""

    def __init__(self) -> None:
        self.sounds: list[Span] = []
        self.dropouts = 0
        self.dry_at = 0.0

    def add(self, ulaw: bytes, now: float) -> None:
        for frame in _frames_of(ulaw):
            start = max(now, self.dry_at)
            end = start + len(frame) / PHONE_BAND
            if np.sqrt(np.mean(to_samples(from_ulaw(frame)) ** 2)) > AUDIBLE_RMS:
                was_sounding = bool(self.sounds) and self.sounds[-1].end == self.dry_at
                self.dropouts += was_sounding and DROPOUT_S[0] <= start - self.dry_at < DROPOUT_S[1]
                self.sounds.append(Span(start, end))
            self.dry_at = end

    def clear(self, now: float) -> None:
        self.sounds = [sound for sound in self.sounds if sound.start <= now]
        self.dry_at = now

    def between(self, start: float, end: float) -> list[Span]:
        later = itertools.takewhile(lambda sound: sound.start >= start, reversed(self.sounds))
        return sorted(sound for sound in later if sound.start <= end)


class Line:
    hiss = _frames_of(to_ulaw(to_pcm(np.random.default_rng(0).normal(0, HISS_RMS, PHONE_BAND))))

    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.playback = Playback()
        self.lag = 0.0  # the latest that a frame left
        self._socket = socket
        self._unsaid: deque[bytes] = deque()
        self._marks: deque[tuple[float, dict]] = deque()
        self._sent_until = time.monotonic()

    def say(self, utterance: Utterance) -> Span:
        """When its speech will start and end."""
        begins = self._sent_until + len(self._unsaid) * FRAME_S
        self._unsaid += utterance.frames
        return Span(begins + utterance.clip.start, begins + utterance.clip.end)

    def heard_since(self, start: float) -> list[Span]:
        return self.playback.between(start, time.monotonic())

    async def send(self) -> None:
        """A frame leaves when its last sample has been spoken."""
        for count, hiss in enumerate(itertools.cycle(self.hiss), 1):
            await asyncio.sleep(self._sent_until + FRAME_S - time.monotonic())
            self._sent_until += FRAME_S
            self.lag = max(self.lag, time.monotonic() - self._sent_until)
            payload = base64.b64encode(self._unsaid.popleft() if self._unsaid else hiss).decode()
            media = {"track": "inbound", "chunk": str(count), "payload": payload}
            await self._socket.send_json({"event": "media", "media": media})
            while self._marks and min(self._marks[0][0], self.playback.dry_at) <= time.monotonic():
                await self._socket.send_json(self._marks.popleft()[1])

    async def receive(self) -> None:
        async for text in self._socket:
            match message := text.json():
                case {"event": "media"}:
                    self.playback.add(base64.b64decode(message["media"]["payload"]), time.monotonic())
                case {"event": "mark"}:
                    self._marks.append((self.playback.dry_at, message))
                case {"event": "clear"}:
                    self.playback.clear(time.monotonic())


@asynccontextmanager
async def dial(server: Server) -> AsyncIterator[Line]:
    """If the server hangs up, the line is silent from then on."""
    async with aiohttp.ClientSession() as http:
        url, call_id, token = await ring(http, server)
        async with http.ws_connect(url) as socket:
            await socket.send_json({"event": "connected"})
            await socket.send_json({"event": "start", "start": TWILIO.start(call_id, token)})
            line = Line(socket)
            tasks = [asyncio.create_task(work) for work in (line.send(), line.receive())]
            try:
                yield line
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
