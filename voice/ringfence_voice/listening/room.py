"""Measures each frame against the caller's surroundings, and says whether those are noisy.

A room is noisy if its steady noise is loud, or for a while after sound that held no voice.
"""

from .levels import LevelMeter
from .vad.energy import QUIETEST_SPEECH_DB
from .vad.protocol import Frame
from .voice_model import VoiceModel

NOISY_ABOVE_DB = 44.0
NO_VOICE_BELOW = 0.2
CLUTTER_RANGE_DB = 32.0  # further below the loudest sound, none is taken for speech anyway
CLUTTER_FRAMES = 20  # more than a cough or a breath
NOISY_FRAMES = 250
IDLE_FRAMES = 15  # after so much silence on a quiet line, the voice model rests


class Room:
    def __init__(self, rate: int) -> None:
        self.meter = LevelMeter(rate)
        self._voice = VoiceModel(rate)
        self._clutter = 0.0
        self._noisy_for = self._silent = 0

    @property
    def is_noisy(self) -> bool:
        return self._noisy_for > 0 or self.meter.noise_db > NOISY_ABOVE_DB

    def forget_clutter(self) -> None:
        """There were words in it, so it was a voice that the model does not know."""
        self._clutter = self._noisy_for = 0

    def describe(self, pcm: bytes, level_db: float) -> Frame:
        peak_db = self.meter.track_peak(level_db)
        self._silent = 0 if level_db > QUIETEST_SPEECH_DB else self._silent + 1
        voice = self._voice.chance(pcm) if self.is_noisy or self._silent < IDLE_FRAMES else 0.0
        is_clutter = voice < NO_VOICE_BELOW and level_db > max(QUIETEST_SPEECH_DB, peak_db - CLUTTER_RANGE_DB)
        self._clutter = min(self._clutter + 1, CLUTTER_FRAMES) if is_clutter else max(self._clutter - 0.1, 0)
        self._noisy_for = NOISY_FRAMES if self._clutter >= CLUTTER_FRAMES else self._noisy_for - 1
        return Frame(pcm, level_db, peak_db, voice, self.is_noisy)
