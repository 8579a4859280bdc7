"""What a call should cost on this machine, as a share of a core, before any has been made."""

import base64
import json
import statistics
import time

import numpy as np

# On the reference machine. An engine's own `core_share` replaces the last two.
LINE_SHARE, RECOGNIZER_SHARE, SYNTHESIZER_SHARE = 0.009, 0.02, 0.001
REFERENCE_TRIAL_S = 0.00105  # what `_trial` takes there
TRIALS = 5


def estimated_cost(recognizer: object, synthesizer: object, recognizer_share: float | None = None) -> float:
    """What is not given as measured is scaled by this machine's speed, which takes a few milliseconds to find."""
    slowness = statistics.median(_trial() for _ in range(TRIALS)) / REFERENCE_TRIAL_S
    others = LINE_SHARE + getattr(synthesizer, "core_share", SYNTHESIZER_SHARE)
    return float(
        others * slowness + (recognizer_share or getattr(recognizer, "core_share", RECOGNIZER_SHARE) * slowness)
    )


def _trial() -> float:
    """The processor time of some work like a call's: messages, spectra and a small network."""
    random = np.random.default_rng(0)
    frame, weights = random.random(512, np.float32), random.random((257, 256), np.float32)
    began = time.thread_time()
    for _ in range(50):
        message = json.dumps({"payload": base64.b64encode(frame.tobytes()).decode()})
        samples = np.frombuffer(base64.b64decode(json.loads(message)["payload"]), np.float32)
        np.tanh(np.abs(np.fft.rfft(samples)) @ weights).max()
    return time.thread_time() - began
