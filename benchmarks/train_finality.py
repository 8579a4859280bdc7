"""Fit the end-of-turn model to the pauses in a labelled set of sentences (see corpus.py), and write its weights.

Prints the cross-validated curve of pause against split turns, beside a plain timer's.
"""

import argparse
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from corpus import Clip, Hearing, for_each, load_clips
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ringfence.api.actions import Expect
from ringfence_voice import EnergyDetector, Frame, Pause
from ringfence_voice.audio.pcm import FRAME_S, PHONE_BAND, size_of
from ringfence_voice.listening.detectors import Detectors
from ringfence_voice.listening.endpointing.endpointer import READ_EARLY_S
from ringfence_voice.listening.endpointing.finality import WEIGHTS_FILE, signs_of
from ringfence_voice.listening.endpointing.rule_based import delay_from_finality, delay_from_words
from ringfence_voice.listening.levels import LevelMeter
from ringfence_voice.listening.listener import ONSET_FRAMES


def pauses_in(clip: Clip, model: Path) -> list[dict]:
    """Each pause's signs, what its words say, and how long it lasted: infinity for the last."""
    pcm, size, found = clip.on_the_phone(), size_of(FRAME_S, PHONE_BAND), []
    meter, detection = LevelMeter(PHONE_BAND), EnergyDetector().open(PHONE_BAND)
    frames = (pcm[at : at + size] for at in range(0, len(pcm) - size, size))
    loud = [detection.is_speech(Frame(each, level := meter.level(each), meter.track_peak(level))) for each in frames]

    def note(pause: Pause) -> float:
        frame = round((hearing.now - begins) / FRAME_S)
        again = next(
            (at for at in range(frame, len(loud)) if sum(loud[at : at + ONSET_FRAMES]) == ONSET_FRAMES), np.inf
        )
        length = (again - frame) * FRAME_S + READ_EARLY_S
        found.append({"signs": signs_of(pause.contour), "words": delay_from_words(pause), "length": length})
        return 2.0

    hearing = Hearing(clip, Detectors(turn=SimpleNamespace(endpointing_delay=note)))
    begins = hearing.now
    hearing.listen(model, pcm, Expect())
    return found


def outcome(rows: list[dict], patience: list[float]) -> dict:
    waits = [np.ceil(seconds / FRAME_S - 1e-6) * FRAME_S for seconds in patience]
    split = {row["clip"] for row, wait in zip(rows, waits, strict=True) if wait - 1e-6 <= row["length"] < np.inf}
    last = [wait for row, wait in zip(rows, waits, strict=True) if row["length"] == np.inf]
    return {"pause_ms": round(np.median(last) * 1000), "split_percent": round(100 * len(split) / len(last), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", type=Path, help="a Vosk model's folder")
    parser.add_argument("--kind", default="orders")
    args = parser.parse_args()
    clips = [clip for clip in load_clips(args.corpus) if clip.kind == args.kind]
    rows = [row | {"clip": n} for n, found in enumerate(for_each(pauses_in, clips, model=args.model)) for row in found]
    open_rows = [row for row in rows if row["signs"] and not row["words"]]
    names = [name for name in open_rows[0]["signs"] if name != "bias"]
    signs = np.array([[row["signs"][name] for name in names] for row in open_rows])
    is_last = [row["length"] == np.inf for row in open_rows]
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.3))
    groups = [row["clip"] for row in open_rows]
    chances = cross_val_predict(model, signs, is_last, groups=groups, cv=GroupKFold(10), method="predict_proba")[:, 1]
    for row, chance in zip(open_rows, chances, strict=True):
        row["chance"] = chance
    shipped = [row["words"] or delay_from_finality(row.get("chance", 0.5)) for row in rows]
    for shift in (-0.06, -0.04, -0.02, 0, 0.04, 0.08, 0.16):
        print(json.dumps({"rule": "evidence", "shift": shift, **outcome(rows, [each + shift for each in shipped])}))
    for timer in (0.16, 0.2, 0.24, 0.3, 0.4, 0.5):
        print(json.dumps({"rule": "timer", **outcome(rows, [timer] * len(rows))}))
    scaler, regression = model.fit(signs, is_last)
    weights = regression.coef_[0] / scaler.scale_
    fitted = {"bias": regression.intercept_[0] - weights @ scaler.mean_, **dict(zip(names, weights, strict=True))}
    WEIGHTS_FILE.write_text(json.dumps({name: round(float(w), 4) for name, w in fitted.items()}, indent=1) + "\n")


if __name__ == "__main__":
    main()
