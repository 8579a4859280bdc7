"""A recognizer that makes no mistakes, for tests of what happens to the words once they are heard."""

import numpy as np

from ringfence_voice import BatchRecognizer, Transcript
from ringfence_voice.audio.pcm import WIDEBAND, size_of, to_pcm

GARBLED = object()  # the recognizer raises on this
WATERMARK = slice(4000, 4032)
PHRASES = {}


def utterance(*parts):
    """Sound for `Dictation` to hear. Each text is a hum that only it has, and each number a pause in seconds."""
    return b"".join(bytes(size_of(part, WIDEBAND)) if isinstance(part, int | float) else _hum(part) for part in parts)


def _hum(words):
    time = np.arange(round(0.4 * WIDEBAND)) / WIDEBAND
    harmonics = sum(np.sin(2 * np.pi * n * (140 - 45 * time) * time) / np.sqrt(n) for n in range(1, 22))
    pcm = to_pcm(2000 * harmonics + np.random.default_rng(len(PHRASES)).normal(0, 30, len(time)))
    PHRASES[pcm[WATERMARK]] = words
    return pcm


class Dictation(BatchRecognizer):
    def transcribe(self, pcm):
        found = sorted((pcm.find(mark), index) for index, mark in enumerate(PHRASES) if mark in pcm)
        said = [list(PHRASES.values())[index] for _, index in found]
        if GARBLED in said:
            raise RuntimeError("garbled")
        return Transcript(" ".join(said), 0.97)


ears = Dictation()
