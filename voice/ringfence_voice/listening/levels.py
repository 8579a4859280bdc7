"""How far a frame stands above the line's own noise, in the bands that speech uses, in dB above one sample step."""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from ..audio.pcm import FRAME_S

BAND_EDGES_HZ = (100, 400, 700, 1000, 1400, 1900, 2500, 3100, 3800)
SIBILANT_BOOST = 3.0  # a phone line leaves little of an "s", and that little is in the top bands
FLOOR_TO_MEAN = 1.8
PEAK_DECAY_DB = 0.06
NOISE_BLOCK_FRAMES, NOISE_BLOCKS = 15, 5  # the noise is the quietest moment of the last 1.5 s


class LevelMeter:
    def __init__(self, rate: int) -> None:
        size = round(rate * FRAME_S)
        self._window = np.hanning(size + 2)[1:-1].astype(np.float32)
        self._window *= math.sqrt(2 / size / float(np.sum(self._window**2)))
        hertz, edges = np.fft.rfftfreq(size, 1 / rate), np.array(BAND_EDGES_HZ)[:, None]
        # Doubled, to sum the squares of a spectrum's real and imaginary parts in one step.
        self._bands = ((hertz >= edges[:-1]) & (hertz < edges[1:])).repeat(2, axis=1).astype(np.float32)
        self._smoothed: list[float] = []
        self._block: list[float] = []
        self._noise: list[float] = []
        self._blocks: deque[list[float]] = deque(maxlen=NOISE_BLOCKS)
        self._frames = 0
        self.peak_db = 0.0

    @property
    def noise_db(self) -> float:
        return decibels(FLOOR_TO_MEAN * sum(self._noise))

    @property
    def noise(self) -> tuple[list[float], list[float]]:
        """Each band's middle, and the noise's power there for each hertz."""
        bands = list(pairwise(BAND_EDGES_HZ))
        density = [FLOOR_TO_MEAN * power / (high - low) for (low, high), power in zip(bands, self._noise, strict=True)]
        return [(low + high) / 2 for low, high in bands], density

    def level(self, frame: bytes) -> float:
        """The level of whatever stands out from the noise, or 0 if nothing does."""
        spectrum = np.fft.rfft(np.frombuffer(frame, np.int16) * self._window).view(np.float32)
        powers: list[float] = (self._bands @ (spectrum * spectrum)).tolist()
        self._track_noise(powers)
        excess = [
            power - 3 * noise if power > 5 * noise else 0 for power, noise in zip(powers, self._noise, strict=True)
        ]
        return (
            decibels(sum(excess) + SIBILANT_BOOST * sum(excess[-2:])) if sum(excess) > 0.6 * sum(self._noise) else 0.0
        )

    def track_peak(self, level: float) -> float:
        self.peak_db = max(self.peak_db - PEAK_DECAY_DB, level)
        return self.peak_db

    def _track_noise(self, powers: list[float]) -> None:
        # It falls quickly, so that the short gaps in fluent speech still show the noise.
        smoothed = [
            min(0.6 * old + 0.4 * new, 5 * new) for old, new in zip(self._smoothed or powers, powers, strict=True)
        ]
        self._smoothed = smoothed
        self._block = list(map(min, self._block or smoothed, smoothed))
        self._noise = list(map(min, self._noise or smoothed, smoothed))
        self._frames += 1
        if self._frames % NOISE_BLOCK_FRAMES == 0:
            self._blocks.append(self._block)
            self._block = []
            self._noise = [min(band) for band in zip(*self._blocks, strict=True)]


def decibels(power: float) -> float:
    return 10 * math.log10(power + 1)
