"""Synthesized rooms and lines, at the phone band's rate, to put recorded speech in."""

import numpy as np

from ringfence_voice.audio.pcm import PHONE_BAND as RATE
from ringfence_voice.audio.pcm import resample


class Rooms:
    def __init__(self, speech: list[np.ndarray], sounds: list[np.ndarray], seconds: float, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._speech, self._sounds = speech, sounds
        self.size = round(seconds * RATE)

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def between(self, low: float, high: float) -> float:
        """Each octave is as likely as any other."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def add(self, track: np.ndarray, sound: np.ndarray, at: int | None = None) -> None:
        at = self.random.integers(-len(sound) // 2, len(track)) if at is None else at
        part = sound[max(-at, 0) :][: max(len(track) - max(at, 0), 0)]
        track[max(at, 0) :][: len(part)] += part

    def at_speed(self, sound: np.ndarray, low: float, high: float) -> np.ndarray:
        return resample(sound.astype(np.float32), round(80 * self.between(low, high)), 80)

    def coloured(self, sound: np.ndarray, spread_db: float, points: int = 7) -> np.ndarray:
        size = -(-len(sound) // 2048) * 2048
        curve = self.random.normal(0, spread_db, points) + np.linspace(-1, 1, points) * self.random.normal(0, spread_db)
        gain = np.interp(np.linspace(0, 1, size // 2 + 1) ** 0.6, np.linspace(0, 1, points), 10 ** (curve / 20))
        return np.fft.irfft(np.fft.rfft(sound, size) * gain)[: len(sound)]

    def reverberant(self, sound: np.ndarray, wetness: float) -> np.ndarray:
        tail = self.random.normal(size=4096) * np.exp(-np.arange(4096) / RATE / self.between(0.02, 0.12))
        tail *= wetness / np.linalg.norm(tail)
        tail[0] = 1
        size = (len(sound) // 4096 + 2) * 4096
        return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(tail, size))[: len(sound)]

    def hiss(self) -> np.ndarray:
        swell = self.random.normal(0, self.between(0.3, 7), round(self.between(3, 80)))
        gain = np.interp(np.linspace(0, 1, self.size), np.linspace(0, 1, len(swell)), 10 ** (swell / 20))
        return self.coloured(self.random.normal(size=self.size), 8, self.pick([4, 7, 20])) * gain

    def clatter(self) -> np.ndarray:
        """Knocks, scrapes, and things that ring."""
        track = np.zeros(self.size)
        for _ in range(round(self.between(3, 50))):
            decay = self.between(0.004, 0.2)
            time = np.arange(round(5 * decay * RATE)) / RATE
            sound = self.coloured(self.random.normal(size=len(time)), 10, self.pick([5, 12, 30]))
            sound *= self.between(0.05, 2) / sound.std()
            for _ in range(self.random.integers(6)):
                sound += np.sin(2 * np.pi * self.between(120, 3900) * time) * self.between(0.1, 2)
            envelope = np.exp(-time / decay) * (1 - np.exp(-time / decay / self.between(0.005, 2)))
            self.add(track, sound * envelope * self.between(0.08, 1))
        return self.reverberant(track, self.between(0.1, 1.5))

    def music(self) -> np.ndarray:
        """Notes of a few instruments, which at their slowest and plainest are hum, alarms and tones."""
        track, beat = np.zeros(self.size), self.between(0.12, 1.5)
        for _ in range(self.random.integers(1, 5)):
            root, decay, vibrato = self.between(55, 700), self.between(0.1, 8), self.between(0.0003, 0.012)
            time = np.arange(round(beat * self.pick([1, 1, 2, 4]) * RATE), dtype=np.float32) / RATE
            overtones = self.random.random(self.pick([1, 2, 5, 12, 30]))
            cycle = np.fft.irfft(np.r_[0, overtones / np.arange(1, len(overtones) + 1) ** self.between(0.5, 2)], 2048)
            envelope = np.exp(-time / decay) * np.minimum(time / self.between(0.002, 0.1), 1) / cycle.std()
            for at in range(-self.random.integers(len(time)), self.size, len(time)):
                phase = root * 2 ** (self.random.integers(18) / 12) * (time + vibrato * np.sin(35 * time) / 35)
                self.add(track, cycle[(phase * 2048).astype(int) % 2048] * envelope * (self.random.random() < 0.85), at)
        return track

    def babble(self) -> np.ndarray:
        track = np.zeros(self.size)
        for _ in range(round(self.between(12, 50))):
            self.add(track, self.pick(self._speech) * self.between(0.4, 1))
        return self.reverberant(track, self.between(0.7, 4))

    def recorded(self) -> np.ndarray:
        track = np.zeros(self.size)
        for _ in range(self.random.integers(1, 4)):
            self.add(track, self.at_speed(self.pick(self._sounds), 0.65, 1.4))
        return track
