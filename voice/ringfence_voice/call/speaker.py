"""The agent's side of a call: renders sentences, sends them, and knows how much of each has been heard."""

import asyncio
import logging
import re
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Protocol

from ringfence.common.failure import Failure
from ringfence.common.tasks import Tasks

from ..audio.pcm import seconds_in, size_of
from ..common.engine_calls import as_failure
from ..language.speakable.lexicon import Lexicon
from ..tts.voice import Context, Voice
from .line import Alarm, Clock, Line

log = logging.getLogger("ringfence")
RENDER_AHEAD_S = 3.0
REWIND_S = 0.25  # after a false alarm, the broken word is said again
RESTART_WITHIN_S = 0.5  # if a service fails before more of a sentence has played, the local voice starts it again
MARK_PATIENCE_S = 3.0
CHARS_PER_S = 15


class Monitor(Protocol):
    """Follows what the line will play, and when."""

    def played(self, pcm: bytes, starts_at: float) -> None: ...

    def cleared(self, now: float) -> None: ...


@dataclass(eq=False)
class Sentence:
    text: str
    language: str
    interruptible: bool = True
    is_apology: bool = False
    on_rendered: Callable[[Failure | None], None] = lambda _: None  # when its first audio is ready, or none will be
    on_over: Callable[["Sentence", str], None] = lambda *_: None  # once, with the words that were heard
    audio: bytearray = field(default_factory=bytearray, repr=False)
    context: Context = field(default_factory=Context, repr=False)
    send_instead: Callable[[], None] | None = None  # for keys, whose `audio` only keeps their time
    complete: bool = False
    sent: int = 0
    reached: int = 0  # the furthest that it has played
    ends_at: float = 0.0  # when the part that was sent will have played


class Speaker:
    def __init__(
        self,
        voice: Voice,
        voice_for: Callable[[str], Awaitable[Voice]],
        line: Line,
        clock: Clock,
        monitors: list[Monitor],
        on_finished: Callable[[], None],
    ) -> None:
        self.work = Tasks()
        self._voice, self._line, self._clock, self._monitors = voice, line, clock, monitors
        self._voice_for, self._on_finished = voice_for, on_finished
        self._unfinished = ""  # the last text, if it stopped short of its sentence's end
        self._queue: deque[Sentence] = deque()
        self._paused = False
        self._is_local = False  # the service has failed during this reply
        self._finished = True
        self._dry_at = 0.0
        self._rendering: Sentence | None = None
        self._pieces: AsyncGenerator[bytes, None] | None = None
        self._task: asyncio.Task[None] | None = None
        self._alarm = Alarm(clock, self._advance)
        self._mark_alarm = Alarm(clock, self._finish)

    @property
    def seconds_left(self) -> float:
        rate = self._line.rate
        return sum(
            seconds_in(max(self._length(sentence) - self._position(sentence), 0), rate) for sentence in self._queue
        )

    def say(self, sentences: list[Sentence], spelled: Lexicon | None = None) -> None:
        for sentence in sentences:
            sentence.context = Context(self._unfinished, spelled)
            self._unfinished = sentence.text if sentence.text.rstrip("*_ ").endswith((",", ":")) else ""
        self._queue += sentences
        self._finished = False
        self._advance()

    def warm(self) -> None:
        self._voice.warm()

    def pause(self) -> None:
        if not self._paused and self._queue and self._queue[0].interruptible:
            self._take_back()
        self._paused = True

    def resume(self) -> None:
        if self._paused:
            self._paused = False
            self._advance()

    def interrupt(self, *, everything: bool = False) -> bool:
        """Drop what may be interrupted, and report how much of it was heard. True if anything was cut."""
        dropped = [sentence for sentence in self._queue if sentence.interruptible or everything]
        if not dropped:
            return False
        if dropped[0] is self._queue[0]:
            self._take_back()
        self._drop(dropped)
        self._unfinished = ""
        self._is_local = False
        self._advance()
        return True

    def _drop(self, sentences: list[Sentence]) -> None:
        if self._rendering in sentences:
            self._stop_rendering()
        for sentence in sentences:
            self._queue.remove(sentence)
            share = max(sentence.reached, self._position(sentence)) / (self._length(sentence) or 1)
            sentence.on_over(sentence, first_words(sentence.text, share))

    def _stop_rendering(self) -> None:
        task, pieces = self._task, self._pieces
        self._task = self._pieces = self._rendering = None
        if task:
            task.cancel()
        if pieces:
            self.work.start(_close(pieces, task))

    def _take_back(self) -> None:
        if any(sentence.sent for sentence in self._queue):
            for sentence in self._queue:
                position = self._position(sentence)
                if sentence.ends_at:
                    sentence.reached = max(sentence.reached, position)
                    sentence.sent, sentence.ends_at = max(position - size_of(REWIND_S, self._line.rate), 0), 0.0
            self._dry_at = self._clock.time()
            self._line.clear()
            for monitor in self._monitors:
                monitor.cleared(self._dry_at)

    def _position(self, sentence: Sentence) -> int:
        return max(sentence.sent - size_of(max(sentence.ends_at - self._clock.time(), 0), self._line.rate), 0)

    def _length(self, sentence: Sentence) -> int:
        guess = 0 if sentence.complete else size_of(len(sentence.text) / CHARS_PER_S, self._line.rate)
        return max(len(sentence.audio), guess)

    def _advance(self) -> None:
        """Retire what has played, send what is ready, and render what will soon be needed."""
        if self._finished:
            return
        now, queue = self._clock.time(), self._queue
        while queue and queue[0].complete and queue[0].sent == len(queue[0].audio) and queue[0].ends_at <= now:
            heard = queue.popleft()
            heard.on_over(heard, heard.text)
        self._mark_alarm.set(None if queue else now + MARK_PATIENCE_S)
        if not queue:
            self._alarm.set(None)
            self._line.mark(self._finish)
            return
        self._send(now)
        wake = [queue[0].ends_at] if queue[0].ends_at > now else []
        if unrendered := next((sentence for sentence in queue if not sentence.complete), None):
            ready = sum(len(sentence.audio) - self._position(sentence) for sentence in queue)
            if (spare := seconds_in(ready, self._line.rate) - RENDER_AHEAD_S) > 0:
                wake += [now + spare + 0.1] if wake else []
            elif not self._task:
                if unrendered is not self._rendering or not self._pieces:
                    self._rendering = unrendered
                    self._pieces = self._render(unrendered)
                self._task = self.work.start(self._render_more(unrendered, self._pieces))
        self._alarm.set(min(wake, default=None))

    def _send(self, now: float) -> None:
        head = self._queue[0]
        if self._paused and (head.interruptible or (head.is_apology and not head.sent)):
            return
        for sentence in self._queue:
            if sentence.interruptible != head.interruptible:
                break  # the line can clear only all or nothing
            if sentence is not head and (sentence.send_instead or head.send_instead):
                break  # events do not wait in the line's queue
            if pcm := bytes(sentence.audio[sentence.sent :]):
                starts_at = max(self._dry_at, now)
                if sentence.send_instead:
                    sentence.send_instead()
                else:
                    self._line.play(pcm)
                    for monitor in self._monitors:
                        monitor.played(pcm, starts_at)
                sentence.sent += len(pcm)
                sentence.ends_at = self._dry_at = starts_at + seconds_in(len(pcm), self._line.rate)
            if not sentence.complete:
                break

    async def _render(self, sentence: Sentence) -> AsyncGenerator[bytes, None]:
        rendering = self._voice.render(sentence.text, self._line.rate, self._is_local, sentence.context)
        async with aclosing(rendering) as pieces:
            async for piece in pieces:
                yield piece

    async def _render_more(self, sentence: Sentence, pieces: AsyncGenerator[bytes, None]) -> None:
        first, failure = not sentence.audio, None
        try:
            self._voice = await self._voice_for(sentence.language) if first else self._voice
            piece = None if sentence.is_apology else await anext(pieces, None)
        except Exception as error:
            piece, failure = None, as_failure(error)
            log.error("the voice failed: %s", failure.describe())
        self._task = None
        if failure and self._start_again_locally(sentence):
            self._advance()
            return
        if failure:
            sentence.is_apology = True
            rest = list(self._queue)[self._queue.index(sentence) + 1 :]  # which would make no sense without this part
            for each in rest:
                each.on_rendered(failure)
            self._drop(rest)
        if sentence.is_apology:
            sentence.audio += self._voice.apology(self._line.rate)
        sentence.audio += piece or b""
        sentence.complete = piece is None
        self._advance()
        if first or failure:
            sentence.on_rendered(failure)

    def _start_again_locally(self, sentence: Sentence) -> bool:
        played = seconds_in(max(sentence.reached, self._position(sentence)), self._line.rate)
        if self._is_local or not self._voice.has_local or played > RESTART_WITHIN_S:
            return False
        if sentence.sent:
            self._take_back()
        sentence.audio.clear()
        sentence.sent = sentence.reached = 0
        self._is_local, self._pieces = True, None
        return True

    def _finish(self) -> None:
        if not (self._queue or self._finished):
            self._finished, self._is_local = True, False
            self._mark_alarm.set(None)
            self._on_finished()

    async def close(self) -> None:
        self._drop(list(self._queue))
        self._finished = True
        self._alarm.set(None)
        self._mark_alarm.set(None)
        await self.work.wait()


async def _close(pieces: AsyncGenerator[bytes, None], reader: asyncio.Task[None] | None) -> None:
    if reader:
        await asyncio.wait([reader])
    await pieces.aclose()


def first_words(text: str, share: float) -> str:
    """The words in the first `share` of a sentence's sound, going by their lengths."""
    words = text.split()
    weights = [2 + len(word) + 3 * len(re.findall(r"[\d,;:]", word)) for word in words]
    limit = share * sum(weights)
    return " ".join(
        word for word, weight, end in zip(words, weights, accumulate(weights), strict=True) if end - weight / 2 <= limit
    )
