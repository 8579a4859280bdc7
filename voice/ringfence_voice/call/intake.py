"""The caller's sound on its way in: checks its pace, takes the keys out of it, and shares it with all that listen."""

from collections.abc import Callable

from ..audio.pcm import seconds_in
from ..listening.listener import Listener
from .floor_state import FloorState
from .key_sender import KeySender
from .key_tones import KeyTones
from .line import Alarm, Clock, Line

MAX_AUDIO_AHEAD_S = 60.0
STALL_S = 0.5
OUTAGE_S = 2.0  # of waiting for a steady line that has stopped in an utterance
STEADY_AFTER_S, STEADY_AGAIN_AFTER_S = 1.5, 30.0  # of unbroken audio: at first, and after a break with no loss


class Intake:
    def __init__(
        self,
        line: Line,
        clock: Clock,
        floor: FloorState,
        listener: Listener,
        *,
        on_sound: Callable[[bytes, float], None],
        on_key: Callable[[str], None],
    ) -> None:
        self.own_keys, self._tones = KeySender(line, clock), KeyTones(line.rate)
        self._rate, self._clock, self._floor = line.rate, clock, floor
        self._listener, self._on_sound, self._on_key = listener, on_sound, on_key
        self._stall_alarm = Alarm(clock, self._check_for_stall)
        self._audio_until = self._audio_at = clock.time()
        self._steady_at: float | None = None  # from when the line is taken to send audio through silence
        self._was_steady = False  # when the present utterance began

    def hear(self, pcm: bytes) -> bool:
        """False if it comes much faster than real time."""
        now = self._clock.time()
        if self._steady_at is None:
            self._steady_at = now + STEADY_AFTER_S
        elif now - self._audio_at >= STALL_S:
            self._steady_at = now + STEADY_AGAIN_AFTER_S
        self._audio_at = now
        # A sender's clock may run a little fast, and a stalled network delivers its backlog at once.
        self._audio_until = max(self._audio_until, now) + seconds_in(len(pcm), self._rate) * 0.95
        if self._audio_until - now > MAX_AUDIO_AHEAD_S:
            return False
        is_private = self._floor.entries.is_secret(now) or self._floor.awaits_private_entry
        pcm, keys = self._tones.hear(self.own_keys.without_own_tones(pcm), now, is_private)
        self._on_sound(pcm, now)
        self._listener.feed(pcm, now - self._tones.delay)
        for key in keys:
            self._take_key(key)
        return True

    def lose(self, seconds: float) -> None:
        self._audio_at = self._clock.time()
        self._listener.lose(seconds)

    def press(self, key: str) -> None:
        if self._tones.is_new_event(key, self._clock.time()):
            self._take_key(key)

    def _take_key(self, key: str) -> None:
        if not self.own_keys.is_own(key):
            self._on_key(key)

    def speech_started(self) -> None:
        self._was_steady = self._steady_at is not None and self._clock.time() >= self._steady_at
        self._stall_alarm.set(self._clock.time() + STALL_S)

    def _check_for_stall(self) -> None:
        """Some lines send nothing during silence, and a turn must still end. On any other, this is an outage."""
        stalled_s = self._clock.time() - self._audio_at
        if self._was_steady and stalled_s >= OUTAGE_S:
            self._was_steady = False
            self._listener.lose(stalled_s)
        if not self._was_steady and stalled_s >= STALL_S:
            self._listener.skip(STALL_S)
        self._stall_alarm.set(self._clock.time() + STALL_S if self._listener.active else None)

    def close(self) -> None:
        self._stall_alarm.set(None)
