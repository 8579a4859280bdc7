"""How much a frame sounds like what the agent played, at each delay that an echo may have.

It compares the ripple of the two spectra, which is mostly the voice's harmonics. A line's loss, filters, codecs and
distortion leave that alone, and another voice does not share it for long, even when it says the same words.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...audio.pcm import FRAME_S, Samples
from .reference import Reference

STEP_S = FRAME_S / 2
# The first are negative, since our clock for the caller's audio may be that far out.
DELAYS_S = np.arange(-16, 301) * STEP_S
BINS = slice(8, 136)  # of 25 Hz
DEPTH = 1e-3  # of the strongest bin's power: what is weaker is lost in the line's noise
_NEARBY = np.exp(-0.5 * ((np.arange(128)[:, None] - np.arange(128)) / 4) ** 2)
_RIPPLE = (np.eye(128) - _NEARBY / _NEARBY.sum(axis=0)).astype(np.float32)


class Likeness:
    def __init__(self, reference: Reference, rate: int) -> None:
        self._reference = reference
        self._step = round(STEP_S * rate)
        self._taper = np.hanning(4 * self._step).astype(np.float32)
        self._ahead = round(-DELAYS_S[0] * rate)
        # The newest first, from row `_top` on. Rows are added above it, so that the rest seldom need moving.
        self._played = np.zeros((2 * len(DELAYS_S), 128), np.float32)
        self._top = self._position = 0
        self._version = -1

    def by_delay(self, heard: Samples, position: int) -> Samples:
        """From -1 to 1, for the last two frames of `heard`, which ends at `position`."""
        rows, (steps, rest) = len(DELAYS_S), divmod(position - self._position, self._step)
        is_current = self._version == self._reference.version and not rest and 0 <= steps < rows
        if count := steps if is_current else rows:
            if self._top < count:
                self._played[rows:], self._top = self._played[self._top : self._top + rows], rows
            self._top -= count
            played = self._reference.last((count + 3) * self._step, position + self._ahead)
            self._played[self._top : self._top + count] = (
                self._ripple(sliding_window_view(played, len(self._taper))[:: -self._step]) if played.any() else 0
            )
            self._position, self._version = position, self._reference.version
        return self._played[self._top : self._top + rows] @ self._ripple(heard[-len(self._taper) :])

    def _ripple(self, windows: Samples) -> Samples:
        power = np.abs(np.fft.rfft(windows * self._taper)[..., BINS]) ** 2
        ripple = np.log1p(power / (DEPTH * power.max(axis=-1, keepdims=True) + 1e3)) @ _RIPPLE
        return np.asarray(ripple / (np.sqrt(np.vecdot(ripple, ripple))[..., None] + 0.1), np.float32)
