"""What a caller hears while somebody is rung for them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..audio.tones import tone
from .line import Alarm, Clock, Line
from .speaker import Monitor

HZ, SECONDS, EVERY_S, GAIN = 425, 1.0, 4.0, 0.5


@contextmanager
def ringing_back(line: Line, clock: Clock, monitors: Sequence[Monitor] = ()) -> Iterator[None]:
    def ring() -> None:
        pcm, now = tone([HZ], SECONDS, line.rate, GAIN), clock.time()
        line.play(pcm)
        for monitor in monitors:
            monitor.played(pcm, now)
        again.set(now + EVERY_S)

    again = Alarm(clock, ring)
    ring()
    try:
        yield
    finally:
        again.set(None)
        line.clear()
        for monitor in monitors:
            monitor.cleared(clock.time())
