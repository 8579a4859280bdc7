"""Predicts the echo from what was played: a partitioned frequency-domain Kalman filter.

It learns slowly from frames that it cannot explain, so a caller who talks over the echo does not spoil it.
"""

import numpy as np

from ...audio.pcm import Samples
from .reference import Reference

PARTITIONS = 6  # of a frame each: how long a room may ring
DRIFT = 0.01  # how much of the path is expected to change in a frame
SLIP_FRAMES = 8  # how far a jitter buffer may move the echo at once


class LinearFilter:
    """Positions and `delay`, at which the filter begins, are in samples."""

    def __init__(self, reference: Reference, frame: int, delay: int, power_gain: float) -> None:
        self.delay = delay
        self._reference, self._frame = reference, frame
        self._path = np.zeros((PARTITIONS, frame + 1), np.complex64)
        self._doubt = np.outer(power_gain * 0.4 ** np.arange(PARTITIONS), np.ones(frame + 1)).astype(np.float32)
        self._unexplained = np.zeros(frame + 1, np.float32)
        self._played = self._path.copy()

    def predict(self, position: int) -> Samples:
        """The echo in the frame that ends at `position`."""
        size = self._frame
        played = self._reference.last((PARTITIONS + 1) * size, position - self.delay).reshape(-1, size)
        self._played[:] = np.fft.rfft(np.hstack([played[:-1], played[1:]])[::-1])
        return np.asarray(np.fft.irfft((self._path * self._played).sum(axis=0))[size:], np.float32)

    def learn(self, error: Samples) -> None:
        """From what the last prediction left."""
        spectrum = np.fft.rfft(np.concatenate([np.zeros_like(error), error]))
        self._unexplained += 0.5 * (np.abs(spectrum) ** 2 - self._unexplained)
        expected = self._doubt * np.abs(self._played) ** 2
        total = expected.sum(axis=0) + 2 * self._unexplained + 1e3
        change = np.fft.irfft(self._doubt / total * self._played.conj() * spectrum)[:, : self._frame]
        self._path += np.fft.rfft(change, 2 * self._frame)
        self._doubt *= 1 - DRIFT - 0.25 * expected / total
        self._doubt += DRIFT * np.abs(self._path) ** 2

    def realign(self, heard: Samples, position: int) -> bool:
        """Follow the echo if it has moved, as it does whenever the line starts to play again."""
        reach, taps = SLIP_FRAMES * self._frame, np.fft.irfft(self._path)[:, : self._frame].ravel()
        played = self._reference.last(len(taps) + len(heard) + 2 * reach, position - self.delay + reach)
        size = 1 << len(played).bit_length()
        spectrum = np.fft.rfft(played, size) * np.fft.rfft(taps, size)
        echo = np.fft.irfft(spectrum)[len(taps) : len(played)].astype(float)
        shared = np.fft.irfft(spectrum * np.fft.rfft(heard, size).conj())[len(taps) :][: 2 * reach + 1]
        energy, heard_energy = np.r_[0, np.cumsum(echo * echo)], float(heard @ heard)
        errors = heard_energy - 2 * shared + energy[len(heard) :] - energy[: -len(heard)]
        best = int(np.argmin(errors))
        has_moved = bool(errors[best] < min(0.3 * heard_energy, 0.6 * errors[reach])) and best != reach
        self.delay += (reach - best) * has_moved
        return has_moved
