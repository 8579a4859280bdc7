"""How likely a frame is to hold a near voice, and not clatter, music, an animal or people talking further off.

A small recurrent network reads the phone band of the last 40 ms. benchmarks/train_voice_model.py fits it.
"""

from functools import cache
from pathlib import Path

import numpy as np

from ..audio.pcm import FRAME_S, Samples, to_samples

WEIGHTS_FILE = Path(__file__).with_name("voice_model.npz")
# In bins of 25 Hz: narrow enough below 800 Hz to show a voice's harmonics.
BAND_EDGES = np.r_[3:32, np.geomspace(32, 144, 20).round().astype(int)]


def features(windows: Samples) -> Samples:
    """The bands' log powers, for one window or an array of them. They are the same at any sample rate."""
    spectrum = np.fft.rfft(windows * _taper(windows.shape[-1]))[..., : BAND_EDGES[-1]]
    powers = np.add.reduceat(np.abs(spectrum) ** 2, BAND_EDGES[:-1], axis=-1)
    return np.asarray(np.log(powers + 0.1) / 4 - 1.5, np.float32)


@cache
def _taper(size: int) -> Samples:
    return (np.hanning(size + 1)[:-1] * 4 / size).astype(np.float32)


@cache
def _weights() -> dict[str, Samples]:
    with np.load(WEIGHTS_FILE) as file:
        return {name: file[name].astype(np.float32) for name in file}


class VoiceModel:
    """For one caller's frames, in order."""

    def __init__(self, rate: int) -> None:
        self._weights = _weights()
        self._previous = bytes(2 * round(FRAME_S * rate))
        self._state = np.zeros(len(self._weights["state"]), np.float32)

    def chance(self, frame: bytes) -> float:
        weights, size = self._weights, len(self._state)
        bands, self._previous = features(to_samples(self._previous + frame)), frame
        hidden = np.maximum(bands @ weights["bands"] + weights["bands_bias"], 0)
        new, old = hidden @ weights["hidden"] + weights["hidden_bias"], self._state @ weights["state"]
        gates = 0.5 + 0.5 * np.tanh(new[size:] + old[size:])
        self._state += gates[:size] * (np.tanh(new[:size] + gates[size:] * old[:size]) - self._state)
        return float(0.5 + 0.5 * np.tanh((self._state @ weights["out"] + weights["out_bias"]) / 2))
