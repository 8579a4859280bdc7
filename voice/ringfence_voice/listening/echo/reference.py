"""What the agent played, by sample of the call's clock."""

from collections import deque

import numpy as np

from ...audio.pcm import Samples


class Reference:
    def __init__(self) -> None:
        self.version = 0
        self._pieces: deque[tuple[int, bytes]] = deque()

    def add(self, pcm: bytes, start: int) -> None:
        self._pieces.append((start, pcm))
        self.version += 1

    def cut(self, end: int) -> None:
        self._pieces = deque((start, pcm[: 2 * (end - start)]) for start, pcm in self._pieces if start < end)
        self.version += 1

    def forget_before(self, position: int) -> None:
        while self._pieces and self._pieces[0][0] + len(self._pieces[0][1]) // 2 < position:
            self._pieces.popleft()

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def last(self, count: int, end: int) -> Samples:
        """The samples that lead up to `end`, with zeros where nothing played."""
        samples, first = np.zeros(count, np.float32), end - count
        for start, pcm in self._pieces:
            low, high = max(start, first), min(start + len(pcm) // 2, end)
            if low < high:
                samples[low - first : high - first] = np.frombuffer(pcm, np.int16, high - low, 2 * (low - start))
        return samples
