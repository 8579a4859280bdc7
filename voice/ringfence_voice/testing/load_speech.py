"""What the callers of a load test say. Vosk is twice as quick on sentences that it has heard, so none comes twice."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..audio.pcm import PHONE_BAND, Samples, resample
from .conditions import NOMINAL_SPEECH_RMS

OWN_PACES, BUILT_IN_PACES = (0.92, 1.08), (0.85, 1.15)
LINE_NOISE_RMS = 20
FALSE_START_S, HESITATION_S, HESITATING = (0.4, 1.0), 0.2, 0.25
ROOM_S, ROOM_GAIN = 0.15, 0.5


def as_phone_speech(samples: Samples) -> Samples:
    """At a phone line's level, from where the speech begins to where it ends."""
    loud = np.flatnonzero(np.abs(samples) > np.abs(samples).max() / 30)
    speech = samples[loud[0] : loud[-1] + 1] if len(loud) else samples
    return speech * np.float32(NOMINAL_SPEECH_RMS / (speech.std() or 1))


def utterances(clips: Sequence[Samples], are_synthesized: bool) -> Iterator[Samples]:
    random = np.random.default_rng()
    while True:
        for index in random.permutation(len(clips)):
            speech = _roughened(clips[index], clips, random) if are_synthesized else clips[index]
            pace = random.uniform(*(BUILT_IN_PACES if are_synthesized else OWN_PACES))
            speech = resample(speech, round(PHONE_BAND * pace), PHONE_BAND)
            yield speech + random.normal(0, LINE_NOISE_RMS, len(speech)).astype(np.float32)


def _roughened(sentence: Samples, others: Sequence[Samples], random: np.random.Generator) -> Samples:
    """With a false start and a room's echo, a synthesized sentence costs what a person's does."""
    other, size = others[int(random.integers(len(others)))], round(random.uniform(*FALSE_START_S) * PHONE_BAND)
    false_start = other[random.integers(max(len(other) - size, 1)) :][:size]
    hesitation = np.zeros(round(HESITATION_S * PHONE_BAND) * (random.random() < HESITATING))
    speech = np.concatenate([false_start, hesitation, sentence])
    taps = round(ROOM_S * PHONE_BAND)
    room = random.normal(0, 1, taps) * np.exp(np.linspace(0, -5, taps))
    room *= ROOM_GAIN / np.linalg.norm(room)
    room[0] = 1
    size = 1 << (len(speech) + taps).bit_length()
    heard = np.fft.irfft(np.fft.rfft(speech, size) * np.fft.rfft(room, size))[: len(speech)]
    return as_phone_speech(heard.astype(np.float32))
