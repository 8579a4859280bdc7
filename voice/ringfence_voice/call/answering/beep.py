"""Finds a recorder's beep: one steady, pure tone. A voice has harmonics, and its pitch moves."""

from ...audio.pcm import FRAME_S, size_of
from ...audio.tones import Spectrum

LOWEST_HZ, HIGHEST_HZ = 400, 2600
RINGING_BELOW_HZ, RINGING_S = 500, 0.8  # a low tone that lasts so long is ringback
PURITY = 0.85
DRIFT_HZ = 7
SHORTEST_S = 0.12


class BeepFinder:
    def __init__(self, rate: int) -> None:
        self._rate, self._size = rate, size_of(FRAME_S, rate)
        self._partial = b""
        self._hz, self._frames = 0.0, 0

    def feed(self, pcm: bytes) -> bool:
        """Whether a beep ended in this audio."""
        pcm, size = self._partial + pcm, self._size
        whole = len(pcm) - len(pcm) % size
        self._partial = pcm[whole:]
        return sum(self._step(pcm[offset : offset + size]) for offset in range(0, whole, size)) > 0

    def _step(self, frame: bytes) -> bool:
        spectrum = Spectrum(frame, self._rate)
        hz = spectrum.peak_hz
        is_tone = spectrum.is_audible and LOWEST_HZ <= hz <= HIGHEST_HZ and spectrum.share_near(hz) >= PURITY
        if is_tone and self._frames and abs(hz - self._hz) <= DRIFT_HZ:
            self._frames += 1
            return False
        seconds, was_low = self._frames * FRAME_S, self._hz < RINGING_BELOW_HZ
        self._hz, self._frames = hz, int(is_tone)
        # A high voice can hold one low harmonic for a moment.
        return 2 * SHORTEST_S <= seconds < RINGING_S if was_low else seconds >= SHORTEST_S
