"""Mixing a file's channels into one. A standard downmix drops some channels, and cancels those in opposite phase."""

from collections.abc import Iterable

import numpy as np

from .pcm import Samples

OPPOSITE_PHASE = -0.5  # a correlation; two parties to a call have next to none
OVER_FULL_SCALE = 4.0  # lossy codecs overshoot a little, but floats this large were written on another scale


class ChannelStatistics:
    """Of blocks of samples, with a column for each channel and full scale at 1."""

    def __init__(self, channels: int, blocks: Iterable[Samples]) -> None:
        count, self.peak, sums, products = 0, 0.0, np.zeros(channels), np.zeros((channels, channels))
        for block in blocks:
            wide = block.astype(np.float64)
            count, self.peak = count + len(wide), max(self.peak, np.abs(wide).max(initial=0))
            sums += wide.sum(axis=0)
            products += wide.T @ wide
        means = sums / max(count, 1)
        self._covariance = products / max(count, 1) - np.outer(means, means)

    def weights(self) -> Samples:
        """Stereo is averaged. More channels are summed to the level of the loudest, since most may be unused."""
        covariance, powers = self._covariance, self._covariance.diagonal().clip(0)
        signs = np.zeros(len(powers))
        for channel in np.argsort(-powers, kind="stable"):
            spread = np.sqrt(max(signs @ covariance @ signs, 0) * powers[channel])
            signs[channel] = -1 if signs @ covariance[channel] < OPPOSITE_PHASE * spread else 1
        mixed = signs @ covariance @ signs
        gain = np.sqrt(powers.max() / mixed) if len(signs) > 2 and mixed > 0 else 1 / len(signs)
        weights: Samples = (signs * gain / (self.peak if self.peak > OVER_FULL_SCALE else 1)).astype(np.float32)
        return weights
