"""Making tones, and finding them in a frame."""

from collections.abc import Sequence

import numpy as np

from .pcm import to_pcm, to_samples

AMPLITUDE = 7000  # of each frequency: -10 dBm0
BIN_HZ = 6.25
BAND_HZ = 90  # to either side, which holds a tone's energy in a windowed 20 ms
QUIETEST_RMS = 30
KEY_FREQUENCIES = {
    key: (low, high)
    for row, low in zip(("123A", "456B", "789C", "*0#D"), (697, 770, 852, 941), strict=True)
    for key, high in zip(row, (1209, 1336, 1477, 1633), strict=True)
}


def tone(frequencies: Sequence[float], seconds: float, rate: int, gain: float = 1.0) -> bytes:
    times = np.arange(round(seconds * rate)) / rate
    return to_pcm(gain * AMPLITUDE * np.sin(2 * np.pi * np.outer(frequencies, times)).sum(axis=0))


class Spectrum:
    def __init__(self, frame: bytes, rate: int) -> None:
        samples = to_samples(frame)
        self.is_audible = bool(samples.std() >= QUIETEST_RMS)
        windowed = (samples - samples.mean()) * np.hanning(len(samples))
        self._power = np.abs(np.fft.rfft(windowed, round(rate / BIN_HZ))) ** 2

    @property
    def peak_hz(self) -> float:
        return float(self._power.argmax() * BIN_HZ)

    def share_near(self, hz: float) -> float:
        """Of the frame's energy."""
        band = self._power[max(round((hz - BAND_HZ) / BIN_HZ), 0) : round((hz + BAND_HZ) / BIN_HZ) + 1]
        return float(band.sum() / (self._power.sum() or 1))
