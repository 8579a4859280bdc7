"""Where the speech in a recording starts and ends."""

import numpy as np

from ringfence_voice.audio.pcm import FRAME_S, size_of, to_samples
from ringfence_voice.listening.voice_model import VoiceModel

STEP_S = 0.01
REACH_S = 0.2
BELOW_PEAK_DB, ABOVE_NOISE_DB = 30, 10


def speech_bounds(pcm: bytes, rate: int) -> tuple[float, float] | None:
    """The voice model tells speech from clicks and breath. Its edges are loose, so the level places them."""
    model, size = VoiceModel(rate), size_of(FRAME_S, rate)
    chances = np.array([model.chance(pcm[at : at + size]) for at in range(0, len(pcm) - size + 1, size)])
    if not len(voiced := np.flatnonzero(chances > 0.8) * FRAME_S):
        return None
    step = round(STEP_S * rate)
    steps = to_samples(pcm)[: len(pcm) // 2 // step * step].reshape(-1, step)
    levels, times = 20 * np.log10(steps.std(axis=1) + 1), np.arange(len(steps)) * STEP_S
    is_near = (times > voiced[0] - REACH_S) & (times < voiced[-1] + REACH_S)
    least = max(levels[is_near].max() - BELOW_PEAK_DB, np.percentile(levels, 10) + ABOVE_NOISE_DB)
    loud = times[is_near & (levels > least)]
    return (float(loud[0]), float(loud[-1]) + STEP_S) if len(loud) else None
