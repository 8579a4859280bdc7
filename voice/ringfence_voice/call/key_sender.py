"""Sends the agent's keys, as events or as tones, and keeps their echo from being taken for the caller."""

import math
import re
from functools import partial

from ..audio.pcm import FRAME_S, size_of
from ..audio.tones import KEY_FREQUENCIES, Spectrum, tone
from .line import KEY_GAP_S, KEY_S, Clock, KeyLine, Line
from .speaker import Sentence

PAUSE_S = 0.5
ECHO_WITHIN_S = 1.2
TONES_SHARE = 0.6  # of a frame's energy


class KeySender:
    def __init__(self, line: Line, clock: Clock) -> None:
        self._line, self._clock = line, clock
        self._echo_until: dict[str, float] = {}  # by key

    def sentences_for(self, keys: str, language: str) -> list[Sentence]:
        """They wait their turn among what is said. No monitor hears them, so a PIN stays out of the recording."""
        return [
            Sentence(
                "",
                language,
                interruptible=False,
                send_instead=partial(self._send, run.strip("w")),
                audio=bytearray(size_of(len(run) * (PAUSE_S if "w" in run else KEY_S + KEY_GAP_S), self._line.rate)),
                complete=True,
            )
            for run in re.findall("w+|[^w]+", keys)
        ]

    def _send(self, keys: str) -> None:
        line, now = self._line, self._clock.time()
        for count, key in enumerate(keys, 1):
            self._echo_until[key] = now + count * (KEY_S + KEY_GAP_S) + ECHO_WITHIN_S
        if keys and not (isinstance(line, KeyLine) and line.send_keys(keys)):
            gap = bytes(size_of(KEY_GAP_S, line.rate))
            line.play(b"".join(tone(KEY_FREQUENCIES[key], KEY_S, line.rate) + gap for key in keys))

    def is_own(self, key: str) -> bool:
        """A gateway may hear the echo of our tone, and report it as a key."""
        return self._clock.time() < self._echo_until.get(key, -math.inf)

    def without_own_tones(self, pcm: bytes) -> bytes:
        if not (keys := [key for key in self._echo_until if self.is_own(key)]):
            return pcm
        size = size_of(FRAME_S, self._line.rate)
        frames = (pcm[offset : offset + size] for offset in range(0, len(pcm), size))
        return b"".join(bytes(len(frame)) if self._holds_tone(frame, keys) else frame for frame in frames)

    def _holds_tone(self, frame: bytes, keys: list[str]) -> bool:
        if len(frame) % 2:
            return False
        spectrum = Spectrum(frame, self._line.rate)
        shares = ([spectrum.share_near(hz) for hz in KEY_FREQUENCIES[key]] for key in keys)
        return any(sum(pair) > TONES_SHARE and min(pair) > 0.1 for pair in shares)
