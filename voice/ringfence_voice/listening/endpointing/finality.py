"""How likely it is, from its sound alone, that a pause ends what the caller has to say.

People trail off at the end, and stop more abruptly in the middle. A logistic regression weighs the signs; it knows
no words. benchmarks/train_finality.py fits it.
"""

import json
import math
from pathlib import Path

import numpy as np

from .prosody import Contour

WEIGHTS_FILE = Path(__file__).with_name("finality.json")
_WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())
PAUSE_FRAMES = 8  # at the end of a contour: the pause so far, and the analysis window's overhang


def signs_of(contour: Contour) -> dict[str, float] | None:
    voiced, level = np.flatnonzero(contour.voiced), contour.level[:-PAUSE_FRAMES]
    if len(voiced) < 6 or len(level) < 6:
        return None
    pitch, loud, pause = contour.pitch[voiced], np.percentile(level, 90), contour.level[-PAUSE_FRAMES:-2]
    last_pitch = np.median(pitch[-8:])
    signs = {
        "bias": 1.0,
        "log_length": math.log(len(level)),
        "peak_of_last_200_ms": level[-10:].max() - loud,
        "peak_of_last_400_ms": level[-20:].max() - loud,
        "level_of_last_80_ms": level[-4:].mean() - loud,
        "level_of_last_vowel": contour.level[voiced[-6:]].mean() - loud,
        "frames_since_last_vowel": min(len(level) - voiced[-1], 20),
        "level_in_pause": max(pause[1:].mean() - loud, -45),
        "rise_in_pause": np.clip(pause[-2:].mean() - pause[:2].mean(), -15, 15),
        "last_pitch": np.clip(last_pitch - np.median(pitch), -6, 6),
        "last_pitch_rank": np.mean(pitch < last_pitch),
    }
    return {name: float(value) for name, value in signs.items()}


def finality(contour: Contour) -> float:
    if (signs := signs_of(contour)) is None:
        return 0.5
    return 0.5 + math.tanh(sum(_WEIGHTS[name] * value for name, value in signs.items()) / 2) / 2
