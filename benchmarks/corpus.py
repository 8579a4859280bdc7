"""Plays a labelled set of recordings to the listener, as a phone line would carry them, faster than real time.

The set is a folder with a clips.jsonl whose rows have `file`, `kind`, `start` and `end` (the speech's bounds in
seconds) and `expect` (phrases that the transcript must hold).
"""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ringfence import Pacing
from ringfence.api.actions import Expect
from ringfence_voice.audio.files import read_audio
from ringfence_voice.audio.pcm import FRAME_S, PHONE_BAND, from_ulaw, size_of, to_pcm, to_samples, to_ulaw
from ringfence_voice.listening.detectors import Detectors
from ringfence_voice.listening.events import SpeechEnded
from ringfence_voice.listening.listener import Listener
from ringfence_voice.stt.vosk.engine import Vosk

SPEECH_RMS, HISS_RMS = 1640, 12
BEFORE_S, AFTER_S = 1.6, 3.0


@dataclass(frozen=True)
class Clip:
    path: Path
    kind: str
    start: float
    end: float
    expect: list[str]
    speed: float = 1.0

    @property
    def speaker(self) -> str:
        """AN4 names its files utterance-speaker-microphone. The other sets name no speakers."""
        parts = self.path.stem.split("-")
        return parts[1] if len(parts) == 3 else self.path.stem

    def at_speed(self, speed: float) -> "Clip":
        return replace(self, start=self.start / speed, end=self.end / speed, speed=speed)

    def on_the_phone(self) -> bytes:
        speech = to_samples(b"".join(read_audio(self.path, round(PHONE_BAND / self.speed))))
        speech *= SPEECH_RMS / speech[int(self.start * PHONE_BAND) : int(self.end * PHONE_BAND)].std()
        speech = np.pad(speech, (int(BEFORE_S * PHONE_BAND), int(AFTER_S * PHONE_BAND)))
        return from_ulaw(to_ulaw(to_pcm(speech + np.random.default_rng(len(speech)).normal(0, HISS_RMS, len(speech)))))


def load_clips(folder: Path) -> list[Clip]:
    rows = map(json.loads, (folder / "clips.jsonl").read_text().splitlines())
    return [Clip(folder / row["file"], row["kind"], row["start"], row["end"], row["expect"]) for row in rows]


class Hearing:
    """What the listener made of a clip. Times are from the end of the clip's speech."""

    def __init__(self, clip: Clip, detectors: Detectors | None = None) -> None:
        self._detectors = detectors or Detectors()
        self.now = -BEFORE_S - clip.end
        self.turns: list[tuple[float, SpeechEnded]] = []

    def listen(self, model: Path, pcm: bytes, expect: Expect) -> None:
        asyncio.run(self._listen(_vosk(model), pcm, expect))

    async def _listen(self, vosk: Vosk, pcm: bytes, expect: Expect) -> None:
        def on_end(heard: SpeechEnded) -> None:
            if heard.sound in ("words", "backchannel"):
                self.turns.append((self.now, heard))

        with ThreadPoolExecutor(1) as thread:
            listener = Listener(
                vosk,
                thread,
                PHONE_BAND,
                Pacing(),
                detectors=self._detectors,
                on_start=lambda: expect,
                on_end=on_end,
            )
            size = size_of(FRAME_S, PHONE_BAND)
            for offset in range(0, len(pcm), size):
                self.now += FRAME_S
                listener.feed(pcm[offset : offset + size], self.now)
                await listener.work.wait()
            await listener.close()


_vosk = cache(Vosk)


def for_each(work: Callable[..., Any], clips: list[Clip], **options: Any) -> list[Any]:
    with ProcessPoolExecutor() as pool:
        return list(pool.map(partial(work, **options), clips, chunksize=4))
