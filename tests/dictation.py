"""A recognizer that makes no mistakes, for tests of what happens to the words once they are heard."""

import numpy as np

from ringfence_voice import BatchRecognizer, Transcript
from ringfence_voice.audio.pcm import WIDEBAND, size_of, to_pcm
from ringfence_voice.stt.protocol import Word

GARBLED = object()  # the recognizer raises on this
WATERMARK = slice(4000, 4032)
PHRASES = {}


class Unsure(str):
    """Words that are heard with little confidence, or else with other readings beside them."""

    def __new__(cls, words, alternatives=()):
        self = super().__new__(cls, words)
        self.confidence, self.alternatives = None if alternatives else 0.3, alternatives
        return self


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
    reads_every_pause = True

    def transcribe(self, pcm):
        found = sorted((pcm.find(mark), index) for index, mark in enumerate(PHRASES) if mark in pcm)
        said = [list(PHRASES.values())[index] for _, index in found]
        if GARBLED in said:
            raise RuntimeError("garbled")
        unsure = [each for each in said if isinstance(each, Unsure) and each.confidence]
        words = [Word(word, confidence=each.confidence) for each in unsure for word in each.split()]
        others = [other for each in said for other in getattr(each, "alternatives", ())]
        return Transcript(" ".join(said), 0.97, words=words, alternatives=others)


ears = Dictation()
