"""How long this caller rests in the middle of what they say."""

from collections import deque

REMEMBERED = 12
SAME_TURN_S = 1.2  # speech so soon after a turn was ended shows that it had not


class Pace:
    def __init__(self) -> None:
        self._pauses: deque[float] = deque(maxlen=REMEMBERED)

    @property
    def pauses(self) -> tuple[float, ...]:
        return tuple(self._pauses)

    def went_on(self, after: float) -> None:
        self._pauses.append(after)

    def began_again(self, after: float) -> None:
        if after <= SAME_TURN_S:
            self.went_on(after)
        else:  # so that one slow turn, such as a number read from a card, does not slow the whole call
            self._pauses = deque(self.pauses[len(self._pauses) // 2 + 1 :], REMEMBERED)
