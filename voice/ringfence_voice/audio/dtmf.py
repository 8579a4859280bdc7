"""Hears keys as tones (DTMF), and takes their sound out of the audio.

Every 10 ms is measured at the eight frequencies, which is cheap. Only when three such blocks in a row agree on a key
are they looked at closely. That finds any tone of 40 ms, and none under 23 ms, as ITU-T Q.24 asks.
"""

from collections import deque
from functools import cache

import numpy as np

from .pcm import Samples, peak_of, to_samples
from .tones import KEY_FREQUENCIES

KEYS = list(KEY_FREQUENCIES)  # by rows
FREQUENCIES = np.array(sorted({hz for pair in KEY_FREQUENCIES.values() for hz in pair}))
BLOCK_S = 0.01
SHARES = {3: 0.9, 5: 0.8}  # of the energy that is in the two tones, by blocks: in noise, a key must last longer
ROUGH_SHARE, FRAGMENT_SHARE = 0.5, 0.9  # in one block
RELEASE_BLOCKS, HELD_BLOCKS = 3, 6
QUIETEST = 120  # each tone's amplitude: -45 dBm0
MAX_TWIST, ROUGH_TWIST = 10 ** (10 / 10), 10 ** (13 / 10)  # between their powers
OFFSETS, MAX_OFFSET = np.linspace(-0.03, 0.03, 25), 0.021  # 1.5% off must be taken, and 3.5% must not
MAX_SPREAD = 0.034  # between the two offsets; further apart, they can be two harmonics of a high voice
SUSTAINED_SHARE, SUSTAINED_LEVEL = 0.25, 10 ** (-13 / 10)


@cache
def _basis(size: int, rate: int, near: int | None = None) -> Samples:
    """For the eight frequencies, or those `near` one. The squares of two columns sum to the energy of a tone there."""
    frequencies = FREQUENCIES if near is None else FREQUENCIES[near] * (1 + OFFSETS)
    phases = 2 * np.pi * np.outer(np.arange(size) / rate, frequencies)
    return np.array(np.hstack([np.cos(phases), np.sin(phases)]) * (2 / size) ** 0.5, np.float32)


class _Background:
    """The line's own noise, to put in a tone's place. After pure silence, that noise would be taken for speech."""

    def __init__(self) -> None:
        self._pieces: deque[bytes] = deque(maxlen=8)
        self._floor, self._position = 32768.0, 0

    def add(self, pcm: bytes, peak: int) -> None:
        if peak * 2 < self._floor:
            self._pieces.clear()
        self._floor = min(self._floor * 1.01 + 0.1, peak)
        if peak <= 2 * self._floor:
            self._pieces.append(pcm)

    def take(self, size: int) -> bytes:
        noise = b"".join(self._pieces) or bytes(2)
        start, self._position = self._position % len(noise), self._position + size
        return (noise * ((start + size) // len(noise) + 1))[start : start + size]


class ToneDetector:
    def __init__(self, rate: int) -> None:
        self._rate, self._coarse = rate, _basis(round(BLOCK_S * rate), rate)
        self._size = 2 * len(self._coarse)  # of a block, in bytes
        self._recent = b""  # the last whole blocks, and then what is not yet one
        self._unread = 0
        self._held = bytearray()  # not yet passed on; it ends where `_recent` does
        self._candidate, self._run = -1, 0
        self._down: tuple[int, int, float, float] | None = None  # its row and column, and their least powers
        self._missed = 0
        self._mute_next = 0  # bytes
        self._background = _Background()
        self._calm: deque[tuple[bytes, int]] = deque()  # background, unless a tone turns out to have begun in it

    @property
    def is_down(self) -> bool:
        return self._down is not None

    @property
    def held_size(self) -> int:
        return len(self._held)

    def hear(self, pcm: bytes, thorough: bool = False) -> tuple[bytes, str]:
        """The audio with its tones silenced, and the keys that went down in it.

        Audio is not delayed, so the start of a tone gets through. If `thorough`, it is delayed by 60 ms, and nothing
        of a tone does, even of one too short to be a key.
        """
        size, keys = self._size, ""
        muted, self._mute_next = min(self._mute_next, len(pcm)), max(self._mute_next - len(pcm), 0)
        self._held += self._background.take(muted) + pcm[muted:] if muted else pcm
        recent, unread = self._recent + pcm, self._unread + len(pcm)
        start, end = len(recent) - unread, len(recent) - unread % size
        fresh = recent[start:end]
        if (peak := peak_of(fresh)) < QUIETEST and not self._down:
            self._run = 0 if fresh else self._run
        elif fresh:
            blocks = to_samples(fresh).reshape(-1, size // 2)
            parts = np.square(blocks @ self._coarse)
            for powers, energy in zip(
                (parts[:, :8] + parts[:, 8:]).tolist(), np.vecdot(blocks, blocks).tolist(), strict=True
            ):
                start += size
                keys += self._step(powers, energy, recent, start, thorough)
        if fresh and not (muted or self._down or self._mute_next):
            self._calm.append((fresh, peak))
            if len(self._calm) > HELD_BLOCKS:
                self._background.add(*self._calm.popleft())
        self._recent, self._unread = recent[max(end - max(SHARES) * size, 0) :], unread % size
        ready = max(len(self._held) - thorough * HELD_BLOCKS * size, 0)
        pcm = bytes(self._held[:ready])
        del self._held[:ready]
        return pcm, keys

    def silence_held(self) -> None:
        """A gateway that turns a tone into an event often lets its start through."""
        self._held[:] = self._background.take(len(self._held))
        self._calm.clear()

    def _step(self, powers: list[float], energy: float, recent: bytes, end: int, thorough: bool) -> str:
        """For the block of `recent` that ends at `end`."""
        low, high = max(powers[:4]), max(powers[4:])
        is_rough = low + high > ROUGH_SHARE * energy and _are_even(low, high, ROUGH_TWIST, self._size // 2)
        if not (is_rough or self._down):
            self._run = 0
            return ""
        row, column, after = powers.index(low), powers.index(high, 4), len(recent) - end
        if self._down:
            self._sustain(powers, energy, after)
        elif thorough and low + high > FRAGMENT_SHARE * energy and _are_even(low, high, MAX_TWIST, self._size // 2):
            self._mute(after, 3)
        candidate = row * 4 + column - 4 if is_rough else -1
        self._run = 0 if not is_rough else self._run + 1 if candidate == self._candidate else 1
        self._candidate = candidate
        lengths = () if self._down and self._down[:2] == (row, column) else SHARES
        for blocks in (each for each in lengths if each <= self._run):
            if self._is_key(to_samples(recent[end - blocks * self._size : end]), row, column, SHARES[blocks]):
                self._down, self._missed = (row, column, low * SUSTAINED_LEVEL, high * SUSTAINED_LEVEL), 0
                self._mute(after, self._run + 2)
                return KEYS[candidate]
        return ""

    def _sustain(self, powers: list[float], energy: float, after: int) -> None:
        """It takes less to stay down than to go down, so that noise or a lost packet does not make one key two."""
        assert self._down
        row, column, least_low, least_high = self._down
        low, high = powers[row], powers[column]
        is_loudest = low >= max(powers[:4]) / 2 and high >= max(powers[4:]) / 2
        if low > least_low and high > least_high and low + high > SUSTAINED_SHARE * energy and is_loudest:
            self._mute(after, self._missed + 1)
            self._missed = 0
        else:
            self._missed += 1
            self._down = self._down if self._missed < RELEASE_BLOCKS else None

    def _is_key(self, samples: Samples, row: int, column: int, share: float) -> bool:
        parts = np.square([samples @ _basis(len(samples), self._rate, near) for near in (row, column)])
        powers = parts.reshape(2, 2, -1).sum(axis=1)
        (low, high), offsets = powers.max(axis=1).tolist(), OFFSETS[powers.argmax(axis=1)]
        is_in_tune = bool(np.abs(offsets).max() < MAX_OFFSET and np.ptp(offsets) < MAX_SPREAD)
        is_pure = low + high > share * float(samples @ samples)
        return is_in_tune and is_pure and _are_even(low, high, MAX_TWIST, len(samples))

    def _mute(self, after: int, blocks: int) -> None:
        """So many blocks that end `after` bytes before the present, and the two after them, where a tone may end."""
        end = len(self._held) - after + 2 * self._size
        start, stop = max(end - (blocks + 2) * self._size, 0), min(max(end, 0), len(self._held))
        self._held[start:stop] = self._background.take(stop - start)
        self._calm.clear()
        self._mute_next = max(self._mute_next, end - len(self._held))


def _are_even(low: float, high: float, twist: float, samples: int) -> bool:
    return min(low, high) > max(low / twist, high / twist, QUIETEST**2 * samples / 2)
