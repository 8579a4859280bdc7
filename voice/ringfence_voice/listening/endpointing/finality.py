"""How likely it is that a pause ends what the caller has to say, as the log of the odds.

People trail off at the end, and stop more abruptly in the middle. One logistic regression weighs those signs, and a
second adds what the words say. benchmarks/train_finality.py fits both.
"""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...language.english.completeness import completeness
from .prosody import Contour
from .protocol import Pause

WEIGHTS_FILE = Path(__file__).with_name("finality.json")
WEIGHTS: dict[str, dict[str, float]] = json.loads(WEIGHTS_FILE.read_bytes())
PAUSE_FRAMES = 8  # at the end of a contour: the pause so far, and the analysis window's overhang
REST_FRAMES, REST_DB = 6, 25
LONG_FROM = 8  # words. More than this say nothing, or the model would learn the length of its own recordings.


def signs_in_sound(contour: Contour) -> dict[str, float]:
    """None at all, if there is too little voice to tell by."""
    voiced, level = np.flatnonzero(contour.voiced), contour.level[:-PAUSE_FRAMES]
    if len(voiced) < 6 or len(level) < 2 * REST_FRAMES:
        return {}
    pitch, loud, pause = contour.pitch[voiced], np.percentile(level, 90), contour.level[-PAUSE_FRAMES:-2]
    last_pitch = np.clip(np.median(pitch[-8:]) - np.median(pitch), -6, 6)
    rests = np.flatnonzero(np.convolve(level[:-REST_FRAMES] < loud - REST_DB, np.ones(REST_FRAMES)) == REST_FRAMES)
    signs = {
        "bias": 1.0,
        "log_frames_since_last_rest": math.log(len(level) - rests.max(initial=0)),
        "peak_of_last_200_ms": level[-10:].max() - loud,
        "peak_of_last_400_ms": level[-20:].max() - loud,
        "level_of_last_80_ms": level[-4:].mean() - loud,
        "level_of_last_vowel": contour.level[voiced[-6:]].mean() - loud,
        "frames_since_last_vowel": min(len(level) - voiced[-1], 20),
        "level_in_pause": max(pause[1:].mean() - loud, -45),
        "rise_in_pause": np.clip(pause[-2:].mean() - pause[:2].mean(), -15, 15),
        "last_pitch": last_pitch,
        "last_pitch_movement": abs(last_pitch),  # a level pitch holds the floor
        "last_pitch_rank": np.mean(pitch < np.median(pitch[-8:])),
    }
    return {name: float(value) for name, value in signs.items()}


def signs_in_words(pause: Pause) -> dict[str, float]:
    words = pause.words
    return {
        "bias": 1.0,
        "sound": finality_of_sound(pause.contour),
        "completeness": completeness(words),
        "log_words": math.log(min(len(words), LONG_FROM)),
        "ending_in_vocabulary": _ending_in(pause.expect.vocabulary, words),
    }


def _ending_in(vocabulary: Sequence[str], words: Sequence[str]) -> float:
    """-1 if the last two words only ever lead on in the agent's phrases, else 0.

    Ending one is no sign of the end: callers go on from a whole example, and such turns were split.
    """
    if len(words) < 2 or not vocabulary:
        return 0.0
    ending = " ".join(words[-2:])
    phrases = [re.findall(r"[\w']+", each) for each in map(str.lower, vocabulary) if ending in each]
    if any(phrase[-2:] == words[-2:] for phrase in phrases):
        return 0.0
    return -float(any(f" {ending} " in f" {' '.join(phrase)} " for phrase in phrases))


def finality_of_sound(contour: Contour) -> float:
    return _weighed(signs_in_sound(contour), "sound")


def finality(pause: Pause) -> float:
    return _weighed(signs_in_words(pause), "words")


def _weighed(signs: dict[str, float], model: str) -> float:
    return sum(WEIGHTS[model][name] * value for name, value in signs.items())
