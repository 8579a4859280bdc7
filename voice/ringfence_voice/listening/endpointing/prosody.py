"""The pitch and loudness of speech, which hint at whether the speaker has finished."""

from dataclasses import dataclass

import numpy as np

from ...audio.pcm import FRAME_S, PHONE_BAND, Samples, resample

WINDOW = 320  # 40 ms at the phone band's rate
HOP = round(PHONE_BAND * FRAME_S)
SHORTEST_PERIOD, LONGEST_PERIOD = PHONE_BAND // 400, PHONE_BAND // 65
_TAPER = np.hanning(WINDOW).astype(np.float32)
_TAPER_CORRELATION = np.correlate(_TAPER, _TAPER, "full")[WINDOW - 1 :][: LONGEST_PERIOD + 1] / np.sum(_TAPER**2)
_LOW_PASS = 1 / (1 + (np.fft.rfftfreq(512, 1 / PHONE_BAND) / 1000) ** 4)


@dataclass(frozen=True)
class Contour:
    """A value for every 20 ms."""

    level: Samples  # dB
    pitch: Samples  # semitones above 100 Hz
    periodicity: Samples  # from 0 for noise to 1 for a steady vowel
    openness: Samples  # dB: the share of the energy that is above 600 Hz

    @property
    def voiced(self) -> np.ndarray:
        return np.asarray((self.periodicity > 0.6) & (self.level > self.level.max() - 25))

    @property
    def widest_db(self) -> float:
        """Far below 0 if the mouth stayed shut all through, as it does for "mm-hm"."""
        return float((self.level + self.openness).max() - self.level.max())

    @property
    def voiced_seconds(self) -> float:
        return float(self.voiced.sum()) * FRAME_S


def contour_of(samples: Samples, rate: int) -> Contour:
    samples = np.pad(resample(samples, rate, PHONE_BAND), (0, WINDOW))
    frames = np.lib.stride_tricks.sliding_window_view(samples, WINDOW)[::HOP]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * _TAPER
    power = np.abs(np.fft.rfft(frames, 512)) ** 2
    correlation = np.fft.irfft(power * _LOW_PASS)[:, : LONGEST_PERIOD + 1]
    likeness = (correlation / (correlation[:, :1] + 1) / _TAPER_CORRELATION)[:, SHORTEST_PERIOD:]
    periods = np.arange(SHORTEST_PERIOD, LONGEST_PERIOD + 1)
    best = np.argmax(likeness - 0.06 * np.log2(periods), axis=1)  # a period's multiples fit as well as it does
    return Contour(
        level=(10 * np.log10(np.mean(frames * frames, axis=1) + 1)).astype(np.float32),
        pitch=(12 * np.log2(PHONE_BAND / periods[best] / 100)).astype(np.float32),
        periodicity=likeness[np.arange(len(best)), best].clip(0, 1).astype(np.float32),
        openness=10 * np.log10((power[:, 600 * 512 // PHONE_BAND :].sum(axis=1) + 1) / (power.sum(axis=1) + 1)),
    )
