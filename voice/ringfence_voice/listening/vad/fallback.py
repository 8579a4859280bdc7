"""A call must not go deaf because its speech detector failed."""

import logging

import numpy as np

from .energy import EnergyDetector
from .protocol import Frame, SpeechDetector

log = logging.getLogger("ringfence")


class DetectionWithFallback:
    """Once the chosen detector has failed, the default one serves the rest of the call."""

    def __init__(self, detector: SpeechDetector, rate: int) -> None:
        self._rate = rate
        try:
            self._detection = detector.open(rate)
        except Exception:
            self._fall_back()

    def is_speech(self, frame: Frame) -> bool:
        try:
            answer: object = self._detection.is_speech(frame)
            if isinstance(answer, (bool, np.bool_)):
                return bool(answer)
            log.error("is_speech must return True or False, not a %s", type(answer).__name__)
            raise TypeError
        except Exception:
            self._fall_back()
            return self._detection.is_speech(frame)

    def ignore_present_sound(self) -> None:
        try:
            if ignore := getattr(self._detection, "ignore_present_sound", None):
                ignore()
        except Exception:
            self._fall_back()

    def _fall_back(self) -> None:
        log.exception("the speech detector failed, so the default one serves the rest of this call")
        self._detection = EnergyDetector().open(self._rate)
