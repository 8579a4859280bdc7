"""Makes a noisy line easier for a recognizer: a Wiener filter, and for the phone band a fill above 4 kHz.

Recognizers are trained on noise that fills the spectrum, and take noise that stops at 4 kHz for speech.
"""

import numpy as np

from ..audio.pcm import WIDEBAND, Samples

HOP = 256
MIN_GAIN = 0.15
MEMORY = 0.95
_WINDOW = np.sqrt(np.hanning(2 * HOP + 1)[:-1]).astype(np.float32)
_HERTZ = np.fft.rfftfreq(2 * HOP, 1 / WIDEBAND)


class Denoiser:
    """For one utterance at 16 kHz. Its output is 16 ms late."""

    def __init__(self, band_centres: list[float], noise_per_hertz: list[float], phone_band: bool) -> None:
        self._noise = np.interp(_HERTZ, band_centres, noise_per_hertz) * HOP * WIDEBAND / 2 + 1
        self._fill = np.sqrt(self._noise) * MIN_GAIN * (_HERTZ > 3800) * phone_band
        self._clean = np.zeros(HOP + 1)
        self._pending = np.zeros(HOP, np.float32)
        self._overlap = np.zeros(HOP)
        self._random = np.random.default_rng(0)

    def __call__(self, samples: Samples) -> Samples:
        pending, done = np.concatenate([self._pending, samples]), [np.zeros(0)]
        while len(pending) >= 2 * HOP:
            spectrum = np.fft.rfft(pending[: 2 * HOP] * _WINDOW)
            ratio = np.abs(spectrum) ** 2 / self._noise
            speech = MEMORY * self._clean + (1 - MEMORY) * np.maximum(ratio - 1, 0)
            gain = np.maximum(speech / (1 + speech), MIN_GAIN)
            self._clean = gain * gain * ratio
            hiss = self._random.normal(size=2 * HOP + 2).view(complex) * self._fill
            frame = np.fft.irfft(spectrum * gain + hiss) * _WINDOW
            done.append(self._overlap + frame[:HOP])
            self._overlap, pending = frame[HOP:], pending[HOP:]
        self._pending = pending
        return np.concatenate(done).astype(np.float32)
