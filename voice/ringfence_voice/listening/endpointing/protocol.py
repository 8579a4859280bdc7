"""What a turn detector must offer. It may block: it runs on the recognizer's threads, several calls at a time."""

import math
import re
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from ringfence.api.actions import Expect

from .prosody import Contour


@dataclass(frozen=True)
class Pause:
    """The evidence at a pause in an utterance."""

    text: str  # the utterance so far, with its numbers as figures
    confidence: float
    language: str
    expect: Expect
    pcm: bytes  # the utterance's last 4 s at most, with the pause so far: 16-bit mono
    rate: int
    contour: Contour  # of `pcm`
    signal_to_noise_db: float
    voice_seconds: float = math.inf  # how much of the utterance the voice model was sure of
    earlier_pauses: tuple[float, ...] = ()  # in this call, the latest after which the caller went on, in seconds

    @property
    def words(self) -> list[str]:
        return re.findall(r"[\w']+", self.text.lower())


@runtime_checkable
class TurnDetector(Protocol):
    """It may also have `may_end_quickly(contour, expect)`. If that is false, a short pause is not read at all."""

    def endpointing_delay(self, pause: Pause) -> float:
        """Seconds of silence, from the last speech, that end the turn. Asked at each pause after words."""
