"""Synthesized DTMF, from the standard's table and not from ours."""

import numpy as np

from ringfence_voice.audio.pcm import to_pcm

KEYS = "123A456B789C*0#D"


def frequencies_of(key):
    row, column = divmod(KEYS.index(key), 4)
    return np.array([(697, 770, 852, 941)[row], (1209, 1336, 1477, 1633)[column]])


def keyed(keys, rate=8000, *, on=0.08, off=0.08, dbm=-12, twist=0, detune=(0, 0), snr=None, seed=0):
    """`twist` is how many dB the high tone is the louder. Each key begins at another point of a frame."""
    chance, pieces = np.random.default_rng(seed), [np.zeros(round(0.3 * rate))]
    amplitudes = 22_300 * 10 ** ((dbm + np.array([-twist, twist]) / 2) / 20)
    for key in keys:
        cycles = np.outer(frequencies_of(key) * (1 + np.array(detune)), np.arange(round(on * rate)) / rate)
        pieces.append(amplitudes @ np.sin(2 * np.pi * (cycles + chance.random((2, 1)))))
        pieces.append(np.zeros(round(off * rate) + chance.integers(rate // 400)))
    samples = np.concatenate([*pieces, np.zeros(round(0.2 * rate))])
    if snr is not None:
        samples += chance.normal(0, np.linalg.norm(amplitudes) / 2**0.5 / 10 ** (snr / 20), len(samples))
    return to_pcm(samples)
