"""A line may report one press in two ways, such as by its tone and by an event. It counts once."""

from collections import deque

PAIRED_WITHIN_S = 2.0  # of the key's release


class KeyReports:
    def __init__(self) -> None:
        self._unpaired: deque[tuple[str, str, float]] = deque(maxlen=32)

    def is_new(self, key: str, way: str, now: float) -> bool:
        """False if this press has already been reported in another way."""
        while self._unpaired and now - self._unpaired[0][2] > PAIRED_WITHIN_S:
            self._unpaired.popleft()
        if twin := next((each for each in self._unpaired if each[0] == key and each[1] != way), None):
            self._unpaired.remove(twin)
        else:
            self._unpaired.append((key, way, now))
        return not twin

    def still_down(self, way: str, now: float) -> None:
        """The other report may not come until the key is let go."""
        if self._unpaired and self._unpaired[-1][1] == way:
            self._unpaired[-1] = (self._unpaired[-1][0], way, now)
