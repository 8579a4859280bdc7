"""Turns a caller's audio into utterances. Silence is counted in samples, so a late packet is not a pause."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from ringfence import Pacing
from ringfence.api.actions import Expect
from ringfence.common.tasks import Tasks

from ..audio.pcm import FRAME_S, seconds_in, size_of, to_pcm, to_samples
from ..stt.paired import Screen
from ..stt.protocol import Recognizer
from .detectors import Detectors
from .echo.canceller import EchoCanceller
from .endpointing.endpointer import ECHO, READ_EARLY_S, READ_LATE_S, WORDS_DUE_S, Endpointer, Reading, read_after
from .endpointing.pace import Pace
from .events import SpeechEnded
from .gaps import LONG_PAUSE_S, Gaps
from .room import NOISY_ABOVE_DB, Room
from .transcriber import Delivery, Transcriber
from .vad.fallback import DetectionWithFallback

T = TypeVar("T")
Switch = tuple[str, Callable[[], Awaitable[Recognizer | None]]]
log = logging.getLogger("ringfence")
STUCK_AFTER_S = 10.0
ONSET_FRAMES = 3
LEAD_IN_FRAMES = 18
BATCH_FRAMES = 10
READ_LATE_FRAMES = round(READ_LATE_S / FRAME_S)
HELD_FRAMES = round((READ_LATE_S - READ_EARLY_S) / FRAME_S) + ONSET_FRAMES
WORDS_DUE_FRAMES = round(WORDS_DUE_S / FRAME_S)
SURE_VOICE = 0.9


@dataclass
class _Utterance:
    expect: Expect
    unsent: list[bytes]
    read_after: int
    noise_db: float
    held: deque[bytes]  # the present pause's audio, which is decoded if speech comes back
    frames: int = 0
    spoken: int = 0
    voice_frames: int = 0
    silent: int = 0
    pauses: int = 0
    put_off: bool = False
    is_partial: bool = False
    has_gap: bool = False
    reading: Reading | None = None  # of the present pause


class Listener:
    def __init__(
        self,
        recognizer: Recognizer,
        threads: Executor,
        rate: int,
        pacing: Pacing,
        *,
        detectors: Detectors,
        on_start: Callable[[], Expect],
        on_end: Callable[[SpeechEnded], None],
        screen: Screen | None = None,
        language: str = "",  # if it is not the recognizer's own
    ) -> None:
        self.work = Tasks()
        self.echo = EchoCanceller(rate)  # to be told what the agent plays
        self.reading_s = 0.0  # how long the latest reading took
        self._endpointer = Endpointer(detectors.turn, pacing.min_pause)
        self._transcriber = Transcriber(recognizer, self._endpointer, rate, detectors.second_opinion, screen, language)
        self._threads = threads
        self._pacing, self._rate = pacing, rate
        self._on_start, self._on_end = on_start, on_end
        self._frame_size = size_of(FRAME_S, rate)
        self._room = Room(rate)
        self._meter = self._room.meter
        self._detection = DetectionWithFallback(detectors.speech, rate)
        self._partial = b""
        self._lead_in: deque[bytes] = deque(maxlen=LEAD_IN_FRAMES)
        self._loud_frames = 0
        self._pace = Pace()
        self._gaps = Gaps()
        self._since_words = math.inf  # seconds from the last turn's speech
        self._utterance: _Utterance | None = None
        self._closed = False
        self._switch: Switch | None = None  # until it has been made
        self._in_order = asyncio.Lock()
        self.work.start(self._run(self._transcriber.next_utterance))

    @property
    def active(self) -> bool:
        return self._utterance is not None

    def switch_to(self, language: str, recognizer: Callable[[], Awaitable[Recognizer | None]]) -> None:
        """From the next utterance, whose audio waits for `recognizer`. If that gives none, the utterance is lost."""
        self._switch = (language, recognizer)

    async def _make_switch(self, switch: Switch) -> None:
        async with self._in_order:
            language, recognizer = switch[0], await switch[1]()
            if recognizer and self._switch is switch:
                self._switch = None
            if not self._closed:
                await self._run_now(partial(self._transcriber.switch_to, language, recognizer))

    def feed(self, pcm: bytes, now: float) -> None:
        pcm, size = self._partial + pcm, self._frame_size
        whole = len(pcm) - len(pcm) % size
        self._partial = pcm[whole:]
        for offset in range(0, whole, size):
            self._hear(
                self.echo.cancel(pcm[offset : offset + size], now - seconds_in(whole - offset - size, self._rate))
            )

    def _hear(self, frame: bytes) -> None:
        level = self._meter.level(frame)
        is_echo = self.echo.is_echo(level, self.active)
        described = self._room.describe(frame, 0.0 if is_echo else level)
        is_speech = self._detection.is_speech(described) and not is_echo
        if is_speech:
            self.echo.finder.count_as_speech()
        if self.echo.gain < 1:
            frame = to_pcm(to_samples(frame) * self.echo.gain)
        self._step(frame, is_speech, is_speech and described.voice > SURE_VOICE)

    def skip(self, seconds: float) -> None:
        """Count time in which the line sent nothing as silence."""
        for _ in range(round(seconds / FRAME_S)):
            self._step(bytes(self._frame_size), False)

    def lose(self, seconds: float) -> None:
        """The line has lost so much audio, after what was last fed."""
        if self._gaps.lose(seconds) and self._utterance:
            self._utterance.has_gap = True

    def _step(self, frame: bytes, speech: bool, is_voice: bool = False) -> None:
        self._loud_frames = self._loud_frames + 1 if speech else 0
        self._lead_in.append(frame)
        self._since_words += FRAME_S
        self._gaps.frame_came()
        if self._utterance:
            self._utterance.voice_frames += is_voice
            self._extend(self._utterance, frame)
        elif self._loud_frames >= ONSET_FRAMES:
            self._begin()

    def _begin(self) -> None:
        self.echo.finder.begin_utterance()
        self._pace.began_again(self._since_words - ONSET_FRAMES * FRAME_S)
        is_noisy, noise_db = self._room.is_noisy, self._meter.noise_db
        held = deque[bytes](maxlen=None if is_noisy else HELD_FRAMES)  # noise may hide a soft word in a pause
        pause_frames = round(read_after(is_noisy) / FRAME_S)
        self._utterance = _Utterance(self._on_start(), list(self._lead_in), pause_frames, noise_db, held)
        self._utterance.has_gap = self._gaps.is_recent
        if self._switch:
            self.work.start(self._make_switch(self._switch))
        if noise_db > NOISY_ABOVE_DB:
            self.work.start(self._run(partial(self._transcriber.expect_noise, *self._meter.noise)))
        self.work.start(self._run(partial(self._transcriber.begin, self._utterance.expect)))

    def _extend(self, utterance: _Utterance, frame: bytes) -> None:
        utterance.frames += 1
        utterance.spoken += self._loud_frames > 0
        if self._loud_frames and utterance.spoken % WORDS_DUE_FRAMES == 0:
            self.work.start(self._look_for_words(utterance))
        if utterance.silent >= utterance.read_after:  # paused: nothing is decoded unless speech comes back
            utterance.held.append(frame)
            utterance.silent += 1
            if self._loud_frames >= ONSET_FRAMES and not self._too_long(utterance):
                if not utterance.reading or utterance.reading.sound != "noise":
                    self._pace.went_on((utterance.silent - self._loud_frames) * FRAME_S)
                utterance.unsent += utterance.held
                utterance.held.clear()
                utterance.silent, utterance.reading, utterance.put_off = 0, None, False
                utterance.pauses += 1
            self._end_if_due(utterance)
            return
        utterance.unsent.append(frame)
        utterance.silent = 0 if self._loud_frames else utterance.silent + 1
        if self._too_long(utterance):
            utterance.silent = utterance.read_after
        paused = utterance.silent >= utterance.read_after
        if paused or len(utterance.unsent) >= BATCH_FRAMES:
            pcm, utterance.unsent = b"".join(utterance.unsent), []
            self.work.start(
                self._read(utterance, utterance.pauses, pcm)
                if paused
                else self._run(partial(self._transcriber.feed, pcm))
            )

    async def _look_for_words(self, utterance: _Utterance) -> None:
        if await self._run(self._transcriber.is_wordless):
            utterance.is_partial = True
            self._detection.ignore_present_sound()

    def _too_long(self, utterance: _Utterance) -> bool:
        return utterance.frames * FRAME_S >= self._pacing.max_turn

    async def _read(self, utterance: _Utterance, pause: int, pcm: bytes | None = None) -> None:
        """With the last audio at the start of a pause; then once more without, if that read nothing."""
        evidence = (
            utterance.expect,
            Delivery(self._meter.peak_db - utterance.noise_db, utterance.voice_frames * FRAME_S, self._pace.pauses),
        )

        def read() -> Reading | None:
            if pcm is not None:
                return self._transcriber.read_early(pcm, *evidence)
            return self._transcriber.read(*evidence) if pause == utterance.pauses else None

        await self._take_reading(utterance, pause, read)

    async def _take_reading(self, utterance: _Utterance, pause: int, read: Callable[[], Reading | None]) -> None:
        began = time.perf_counter()
        reading = await self._run(read)
        if utterance is self._utterance and pause == utterance.pauses:
            reading = ECHO if reading and self.echo.was_utterance_echo() else reading
            if reading and reading.sound in ("words", "lost") and utterance.voice_frames < utterance.spoken / 3:
                self._room.forget_clutter()
            utterance.reading, utterance.put_off = reading, reading is None
            self.reading_s = time.perf_counter() - began
            self._end_if_due(utterance)

    async def _run(self, job: Callable[[], T]) -> T | None:
        async with self._in_order:
            return None if self._closed else await self._run_now(job)

    async def _run_now(self, job: Callable[[], T]) -> T | None:
        running = self._threads.submit(job)
        try:
            async with asyncio.timeout(STUCK_AFTER_S):
                return await asyncio.wrap_future(running)
        except TimeoutError:
            log.error("the recognizer gave no answer in %g s", STUCK_AFTER_S)
            close = self._transcriber.abandon()
            running.add_done_callback(lambda _: self._threads.submit(close))
            return None

    def _end_if_due(self, utterance: _Utterance) -> None:
        if utterance.put_off and utterance.silent >= READ_LATE_FRAMES:
            utterance.put_off = False
            self.work.start(self._read(utterance, utterance.pauses))
        if (reading := utterance.reading) is None:
            return
        silence, cut_off = utterance.silent * FRAME_S, self._too_long(utterance)
        if utterance.has_gap and not cut_off and (silence < LONG_PAUSE_S or self._gaps.is_recent):
            return  # the words no longer show whether the caller has finished
        if reading.review and (reading.is_draft if cut_off else self._endpointer.is_review_due(reading, silence)):
            utterance.reading = None
            self.work.start(self._take_reading(utterance, utterance.pauses, reading.review))
        elif cut_off or (self._endpointer.is_over(reading, silence) and not self._loud_frames):
            self._utterance, self._since_words = None, silence if reading.sound == "words" else math.inf
            self.work.start(self._run(self._transcriber.next_utterance))
            self._lead_in = deque(utterance.held, maxlen=LEAD_IN_FRAMES)
            has_gap = utterance.has_gap and reading is not ECHO
            heard = reading.as_event(silence, cut_off, utterance.is_partial or has_gap)
            self._on_end(replace(heard, has_gap=True) if has_gap and reading.sound == "words" else heard)

    async def close(self) -> None:
        self._utterance, self._closed = None, True
        await self.work.wait()
        await self._run_now(self._transcriber.close)
