"""What a speech detector must offer. It runs on the event loop for every frame of every call, so it must not block."""

from typing import NamedTuple, Protocol, runtime_checkable


class Frame(NamedTuple):
    """20 ms of the caller's line. Levels are dB above one sample step; speech on a phone line is near 64."""

    pcm: bytes  # 16-bit mono
    level_db: float  # of whatever stands out from the line's noise; 0 if nothing does, or if it is the agent's echo
    peak_db: float  # the highest recent level
    voice: float = 1.0  # the chance that it holds a near voice
    is_noisy: bool = False  # the room is loud, or has lately made sounds that were no voice


class SpeechDetection(Protocol):
    """One caller's frames, in order.

    It may also have `ignore_present_sound()`, which is called when what it took for speech has long had no words.
    """

    def is_speech(self, frame: Frame) -> bool: ...


@runtime_checkable
class SpeechDetector(Protocol):
    def open(self, rate: int) -> SpeechDetection:
        """Called once for each call, with its samples a second."""
