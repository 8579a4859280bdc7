"""Whether the audio that a line has lost could have held a word."""

from ..audio.pcm import FRAME_S

HIDES_A_WORD_S = 0.08  # see benchmarks/lost_audio.py
SHORT_PAUSE_S, LONG_PAUSE_S = 0.3, 1.0  # that may come between a lost word and the next


class Gaps:
    """Losses that come close together add up, and audio that comes makes up for half its length."""

    def __init__(self) -> None:
        self._missing_s = self._recent_for = 0.0

    @property
    def is_recent(self) -> bool:
        """Speech that begins now may have begun in a gap."""
        return self._recent_for > 0

    def lose(self, seconds: float) -> bool:
        """Whether it makes a gap."""
        self._missing_s += seconds
        if self._missing_s < HIDES_A_WORD_S - 1e-6:
            return False
        self._recent_for = max(self._recent_for, min(SHORT_PAUSE_S + 2 * self._missing_s, LONG_PAUSE_S))
        self._missing_s = 0.0
        return True

    def frame_came(self) -> None:
        if self._missing_s or self._recent_for:
            self._missing_s = max(self._missing_s - FRAME_S / 2, 0)
            self._recent_for = max(self._recent_for - FRAME_S, 0)
