"""The default speech detector: is this frame well above the line's own noise, or in a noisy room, is it a voice?

In a quiet room it is quick to say yes, so that the agent pauses at once. The recognizer decides if there were words.
"""

from collections import deque

from .protocol import Frame, SpeechDetection

QUIETEST_SPEECH_DB = 31.0
SPEECH_RANGE_DB = 32.0  # further below the caller's loudest is breath and room
BACKGROUND_GONE_DB = 14.0
VOICE_BEGINS, VOICE_GOES_ON = 0.8, 0.5


class EnergyDetector:
    def open(self, rate: int) -> SpeechDetection:
        return _EnergyDetection()


class _EnergyDetection:
    def __init__(self) -> None:
        self._background_db = 0.0
        self._recent: deque[float] = deque(maxlen=100)
        self._is_voice = False

    def is_speech(self, frame: Frame) -> bool:
        self._recent.append(frame.level_db)
        if self._background_db and max(self._recent) < self._background_db - BACKGROUND_GONE_DB:
            self._background_db = 0.0
        self._is_voice = (
            frame.voice > VOICE_GOES_ON if self._is_voice else frame.voice > VOICE_BEGINS and frame.level_db > 0
        )
        if frame.is_noisy:
            return self._is_voice and frame.level_db >= self._background_db
        return frame.level_db > max(QUIETEST_SPEECH_DB, frame.peak_db - SPEECH_RANGE_DB, self._background_db)

    def ignore_present_sound(self) -> None:
        """Until it stops, only something louder is speech."""
        self._background_db = max(self._recent, default=0.0) + 3
