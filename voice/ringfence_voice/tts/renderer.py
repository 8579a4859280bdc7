"""One synthesizer's audio, made off the event loop, at the line's rate and level, with no silent lead-in."""

import asyncio
import inspect
import threading
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing, suppress
from typing import Any

import numpy as np

from ..audio.pcm import FRAME_S, Resampler, Samples, size_of, to_pcm, to_samples
from ..common.engine_calls import (
    ENGINE_TIMEOUT_S,
    ServiceFailure,
    is_remote,
    no_answer,
    on_new_thread,
    submit,
    wait_for,
)
from .protocol import Synthesizer

TARGET_RMS = 2300  # -23 dBov, a little above a caller
ONSET = 200
LONGEST_S, LONGEST_S_PER_CHAR = 30.0, 0.5  # a model can fall into repeating itself
Deliver = Callable[[bytes], object]


class Renderer:
    def __init__(self, synthesizer: Synthesizer, service_timeout: float = ENGINE_TIMEOUT_S) -> None:
        self.synthesizer = synthesizer
        self.is_remote = is_remote(synthesizer)
        self._timeout = service_timeout if self.is_remote else ENGINE_TIMEOUT_S
        self._threads = ThreadPoolExecutor(4, "synthesis")
        self._gain = 1.0

    def calibrate(self, text: str) -> Samples:
        """Sets the level by a text, and returns its sound at the synthesizer's rate. It blocks."""
        pcm, limit = bytearray(), self._most_bytes(text)

        def keep(piece: bytes) -> None:
            pcm.extend(piece)
            _check_length(len(pcm), limit)

        if self._is_pulled:
            for piece in _pieces_of(self.synthesizer.synthesize(text)):
                keep(piece)
        else:
            wait_for(self._start(text, keep, threading.Event()), 2 * self._timeout)
        samples = to_samples(pcm[: len(pcm) // 2 * 2])
        if not samples.any():
            raise ServiceFailure("it gave no sound")
        self._gain = TARGET_RMS / float(samples.std())
        return _from_onset(samples * self._gain)

    @property
    def _is_pulled(self) -> bool:
        method = self.synthesizer.synthesize
        return not (self.is_remote or inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method))

    def _most_bytes(self, text: str) -> int:
        return size_of(LONGEST_S + LONGEST_S_PER_CHAR * len(text), self.synthesizer.sample_rate)

    async def render(self, text: str, rate: int) -> AsyncGenerator[bytes, None]:
        """Closing this stops the synthesizer."""
        convert = _Conversion(self.synthesizer.sample_rate, rate, self._gain, self._most_bytes(text))
        stopped = threading.Event()
        try:
            async with aclosing((self._pull if self._is_pulled else self._receive)(text, convert, stopped)) as pieces:
                async for piece in pieces:
                    yield piece
        finally:
            stopped.set()
        if piece := convert(b"", last=True):
            yield piece
        if self.is_remote and not convert.has_begun and any(map(str.isalnum, text)):
            raise ServiceFailure("it gave no sound")

    async def _pull(self, text: str, convert: "_Conversion", stopped: threading.Event) -> AsyncGenerator[bytes, None]:
        """A piece takes our own cores, so it is made only when it is asked for."""

        def converted() -> Iterator[bytes]:
            for pcm in _pieces_of(self.synthesizer.synthesize(text)):
                if stopped.is_set():
                    return
                if piece := convert(pcm):
                    yield piece

        pieces, loop = converted(), asyncio.get_running_loop()
        while piece := await asyncio.wait_for(loop.run_in_executor(self._threads, next, pieces, b""), self._timeout):
            yield piece

    async def _receive(
        self, text: str, convert: "_Conversion", stopped: threading.Event
    ) -> AsyncGenerator[bytes, None]:
        """A service is read as fast as it sends, which frees its connection and shows a failure early."""
        loop, pieces = asyncio.get_running_loop(), asyncio.Queue[bytes | None]()

        def post(piece: bytes | None) -> None:
            if piece != b"" and not stopped.is_set():
                with suppress(RuntimeError):  # the server has stopped
                    loop.call_soon_threadsafe(pieces.put_nowait, piece)

        work = self._start(text, lambda pcm: post(convert(pcm)), stopped)
        work.add_done_callback(lambda _: post(None))
        try:
            while True:
                try:
                    piece = await asyncio.wait_for(pieces.get(), self._timeout)
                except TimeoutError:
                    raise no_answer(self._timeout) from None
                if work.cancelled():
                    raise ServiceFailure("it was cancelled")
                if work.done():
                    work.result()
                if piece is None:
                    return
                yield piece
        finally:
            work.cancel()

    def _start(self, text: str, deliver: Deliver, stopped: threading.Event) -> Future[None]:
        synthesize = self.synthesizer.synthesize

        def read(audio: Callable[[], Any]) -> None:
            for pcm in _pieces_of(audio()):
                if stopped.is_set():
                    return
                deliver(pcm)

        async def read_async() -> None:
            audio: Any = synthesize(text)
            audio = await audio if inspect.isawaitable(audio) else audio
            if not isinstance(audio, AsyncIterable):
                return read(lambda: audio)
            try:
                async for pcm in audio:
                    deliver(bytes(memoryview(pcm)))
                    await asyncio.sleep(0)  # or an engine that never waits could not be stopped
            finally:
                if inspect.isasyncgen(audio):
                    await audio.aclose()
            return None

        if inspect.iscoroutinefunction(synthesize) or inspect.isasyncgenfunction(synthesize):
            return submit(read_async())
        return on_new_thread(read, lambda: synthesize(text))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class _Conversion:
    """For one sentence. A piece may end within a sample, and small ones are gathered into a frame."""

    def __init__(self, source_rate: int, rate: int, gain: float, most_bytes: int) -> None:
        self.has_begun = False
        self._resample, self._gain = Resampler(source_rate, rate), gain
        self._least_bytes, self._most_bytes = size_of(FRAME_S, source_rate), most_bytes
        self._pending, self._received = bytearray(), 0

    def __call__(self, pcm: bytes, last: bool = False) -> bytes:
        self._pending.extend(pcm)
        if len(self._pending) < self._least_bytes and not last:
            return b""
        whole = len(self._pending) // 2 * 2
        samples = to_samples(self._pending[:whole]) * self._gain
        del self._pending[:whole]
        self._received += whole
        _check_length(self._received, self._most_bytes)
        samples = samples if self.has_begun else _from_onset(samples)
        self.has_begun = self.has_begun or len(samples) > 0
        return to_pcm(self._resample(samples, last))


def _check_length(size: int, limit: int) -> None:
    if size > limit:
        raise ServiceFailure("it gave far more sound than the text could take")


def _pieces_of(audio: Any) -> Iterator[bytes]:
    """What a plain method returned, which may only wrap an `async` one."""
    audio = wait_for(submit(audio), ENGINE_TIMEOUT_S) if inspect.isawaitable(audio) else audio
    if isinstance(audio, AsyncIterable):
        stream = aiter(audio)
        audio = iter(lambda: wait_for(submit(anext(stream, None)), ENGINE_TIMEOUT_S), None)
    for piece in [audio] if isinstance(audio, bytes | bytearray | memoryview) else audio:
        yield bytes(memoryview(piece))


def _from_onset(samples: Samples) -> Samples:
    loud = np.abs(samples) > ONSET
    return samples[max(int(loud.argmax()) - 64, 0) :] if loud.any() else samples[:0]
