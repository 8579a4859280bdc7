"""Conversions of 16-bit mono PCM."""

import warnings

import numpy as np
import numpy.typing as npt
import soxr

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import audioop  # from audioop-lts where Python has dropped it

FRAME_S = 0.02
WIDEBAND = 16_000
PHONE_BAND = 8_000
Samples = npt.NDArray[np.float32]


def size_of(seconds: float, rate: int) -> int:
    return round(seconds * rate) * 2


def seconds_in(size: int, rate: int) -> float:
    return size / 2 / rate


def to_samples(pcm: bytes | bytearray) -> Samples:
    return np.frombuffer(pcm, np.int16).astype(np.float32)


def to_pcm(samples: npt.NDArray[np.floating]) -> bytes:
    return samples.clip(-32768, 32767).astype(np.int16).tobytes()


def peak_of(pcm: bytes) -> int:
    return int(audioop.max(pcm, 2))


def rms_of(pcm: bytes) -> int:
    return int(audioop.rms(pcm, 2))


def from_ulaw(ulaw: bytes) -> bytes:
    return bytes(audioop.ulaw2lin(ulaw, 2))


def to_ulaw(pcm: bytes) -> bytes:
    return bytes(audioop.lin2ulaw(pcm, 2))


def from_alaw(alaw: bytes) -> bytes:
    return bytes(audioop.alaw2lin(alaw, 2))


def to_alaw(pcm: bytes) -> bytes:
    return bytes(audioop.lin2alaw(pcm, 2))


def resample(samples: Samples, source_rate: int, rate: int) -> Samples:
    return samples if source_rate == rate else soxr.resample(samples, source_rate, rate)


class Resampler:
    """For audio that comes in pieces. It holds a few milliseconds back until `last`."""

    def __init__(self, source_rate: int, rate: int) -> None:
        self._stream = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, 1)

    def __call__(self, samples: Samples, last: bool = False) -> Samples:
        if self._stream:
            samples = self._stream.resample_chunk(samples, last)
            if last:
                self._stream.clear()
        return samples
