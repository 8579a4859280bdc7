"""A synthesizer made fit for calls: off the event loop, at the line's rate and level, with no silent lead-in."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncGenerator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ringfence import RingfenceError

from ..audio.pcm import Resampler, Samples, resample, to_pcm, to_samples
from ..language.speakable import speakable
from .protocol import Synthesizer

TARGET_RMS = 2300  # -23 dBov, a little above a caller
ONSET = 200
TIMEOUT_S = 10.0
CACHE_BYTES = 8 << 20


class Voice:
    def __init__(self, synthesizer: Synthesizer, language: str, apology: str) -> None:
        """Renders the apology now, so that it can be spoken whatever breaks later."""
        self.synthesizer = synthesizer
        self._language = language
        self._threads = ThreadPoolExecutor(4, "synthesis")
        self._cache: OrderedDict[tuple[str, int], bytes] = OrderedDict()
        self._cached_bytes = 0
        self._apologies: dict[int, bytes] = {}
        try:
            samples = to_samples(b"".join(synthesizer.synthesize(speakable(apology, language))))
            if not samples.any():
                raise ValueError("it gave no sound")
        except Exception as error:
            self.close()
            raise RingfenceError(f"The voice cannot speak the apology: {error}") from None
        self._gain = TARGET_RMS / float(samples.std())
        self._apology = _from_onset(samples * self._gain)

    def apology(self, rate: int) -> bytes:
        if rate not in self._apologies:
            self._apologies[rate] = to_pcm(resample(self._apology, self.synthesizer.sample_rate, rate))
        return self._apologies[rate]

    async def render(self, text: str, rate: int) -> AsyncGenerator[bytes, None]:
        """Each piece is made only when it is asked for."""
        key = (text, rate)
        if key in self._cache:
            self._cache.move_to_end(key)
            yield self._cache[key]
            return
        pieces, whole = self._pieces(text, rate), bytearray()
        while True:
            async with asyncio.timeout(TIMEOUT_S):
                piece = await asyncio.get_running_loop().run_in_executor(self._threads, next, pieces, None)
            if piece is None:
                break
            whole += piece
            yield piece
        self._remember(key, bytes(whole))

    def _pieces(self, text: str, rate: int) -> Iterator[bytes]:
        if not (spoken := speakable(text, self._language)):
            return
        convert, begun = Resampler(self.synthesizer.sample_rate, rate), False
        for pcm in self.synthesizer.synthesize(spoken):
            samples = to_samples(pcm) * self._gain
            samples = samples if begun else _from_onset(samples)
            begun = begun or len(samples) > 0
            if len(samples := convert(samples)):
                yield to_pcm(samples)
        if len(samples := convert(np.zeros(0, np.float32), last=True)):
            yield to_pcm(samples)

    def _remember(self, key: tuple[str, int], pcm: bytes) -> None:
        if key not in self._cache and pcm:
            self._cache[key] = pcm
            self._cached_bytes += len(pcm)
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1])

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


def _from_onset(samples: Samples) -> Samples:
    loud = np.abs(samples) > ONSET
    return samples[max(int(loud.argmax()) - 64, 0) :] if loud.any() else samples[:0]
