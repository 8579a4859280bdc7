"""Fit the end-of-turn rule to the pauses in a labelled set of recordings (see corpus.py), and write its weights.

It first prints the wait and the split turns for each kind of recording, with the weights and the threshold fitted on
other speakers, and then on other kinds; and the same for plain timers.
"""

import argparse
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from corpus import Clip, Hearing, for_each, load_clips
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from ringfence.api.actions import Expect
from ringfence_voice import Pause, RuleBasedTurnDetector
from ringfence_voice.audio.pcm import FRAME_S
from ringfence_voice.listening.detectors import Detectors
from ringfence_voice.listening.endpointing.endpointer import MAX_DELAY_S, READ_EARLY_S, READ_LATE_S
from ringfence_voice.listening.endpointing.finality import (
    WEIGHTS,
    WEIGHTS_FILE,
    finality,
    signs_in_sound,
    signs_in_words,
)
from ringfence_voice.listening.endpointing.rule_based import delay_from_words

SPEEDS = (0.87, 1.0, 1.12)  # slower and quicker callers than the set has
QUICK_SHARE = 0.65  # of finished sentences, that get the shortest pause
LABEL_SLACK_S = 0.2


@dataclass(frozen=True)
class Rest:
    pause: Pause
    start: float  # from the end of the clip's speech
    length: float

    @property
    def is_last(self) -> bool:
        return self.start > -LABEL_SLACK_S or self.length == math.inf


Take = tuple[Clip, list[Rest]]


def rests_in(clip: Clip, model: Path) -> Take:
    seen: list[tuple[float, Pause]] = []

    def note(pause: Pause) -> float:
        seen.append((hearing.now - READ_EARLY_S, replace(pause, pcm=b"")))
        return MAX_DELAY_S

    hearing = Hearing(clip, Detectors(turn=SimpleNamespace(endpointing_delay=note)))
    hearing.listen(model, clip.on_the_phone(), Expect())
    lengths = [later.earlier_pauses[-1] for _, (_, later) in pairwise(seen)]
    return clip, [
        Rest(pause, start, length) for (start, pause), length in zip(seen, [*lengths, math.inf], strict=False)
    ]


def wait_after(rests: list[Rest], delay_of: Callable[[Pause], float]) -> float | None:
    """None if the turn is split."""
    for rest in rests:
        if (delay := math.ceil(delay_of(rest.pause) / FRAME_S - 1e-6) * FRAME_S) <= rest.length + 1e-6:
            return rest.start + delay if rest.is_last else None
    return None


def by_the_rule(pause: Pause) -> float:
    detector = RuleBasedTurnDetector()
    soonest = READ_EARLY_S if detector.may_end_quickly(pause.contour, pause.expect) else READ_LATE_S
    return max(detector.endpointing_delay(pause), soonest)


def regression(rows: list[tuple[dict[str, float], bool]]) -> dict[str, float]:
    rows = [row for row in rows if row[0]]
    names = [name for name in rows[0][0] if name != "bias"]
    scaler = StandardScaler().fit(signs := np.array([[row[name] for name in names] for row, _ in rows]))
    model = LogisticRegression(C=0.05).fit(scaler.transform(signs), [is_last for _, is_last in rows])
    weights = model.coef_[0] / scaler.scale_
    fitted = {"bias": model.intercept_[0] - weights @ scaler.mean_, **dict(zip(names, weights, strict=True))}
    return {name: round(float(weight), 4) for name, weight in fitted.items()}


def fit(takes: list[Take], examples: tuple[str, ...]) -> None:
    """Sets the weights that the detector in this process uses."""
    rests = [rest for _, rests in takes for rest in rests if delay_from_words(rest.pause) is None]
    WEIGHTS["sound"] = regression([(signs_in_sound(rest.pause.contour), rest.is_last) for rest in rests])
    WEIGHTS["words"] = regression(
        [
            (signs_in_words(replace(rest.pause, expect=Expect(vocabulary=vocabulary))), rest.is_last)
            for vocabulary in ((), examples)
            for rest in rests
        ]
    )
    scores = [finality(rest.pause) for rest in rests if rest.is_last]
    WEIGHTS["rule"] = {"sure_from": round(float(np.quantile(scores, 1 - QUICK_SHARE)), 2)}


def report(rule: str, waits: Iterable[tuple[Clip, float | None]]) -> None:
    by_kind = defaultdict(list)
    for clip, wait in waits:
        by_kind[clip.kind].append(wait)
    for kind, each in sorted(by_kind.items()):
        whole = [wait for wait in each if wait is not None] or [math.nan]
        median, mean = (round(1000 * average(whole), 0) for average in (np.median, np.mean))
        split = round(100 * each.count(None) / len(each), 1)
        print(json.dumps({"rule": rule, "kind": kind, "median_ms": median, "mean_ms": mean, "split_percent": split}))


def cross_validated(takes: list[Take], groups: list[str], examples: tuple[str, ...]) -> Iterable[tuple]:
    for fitted, held_out in GroupKFold(min(len(set(groups)), 5)).split(takes, groups=groups):
        fit([takes[at] for at in fitted], examples)
        yield from ((takes[at][0], wait_after(takes[at][1], by_the_rule)) for at in held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", type=Path, help="a Vosk model's folder")
    parser.add_argument("examples", type=Path, help="an agent's example sentences for the set's subject, a line each")
    args = parser.parse_args()
    examples = tuple(args.examples.read_text().splitlines())
    clips = [clip.at_speed(speed) for clip in load_clips(args.corpus) for speed in SPEEDS]
    takes = [take for take in for_each(rests_in, clips, model=args.model) if take[1]]
    report("other speakers", cross_validated(takes, [clip.speaker for clip, _ in takes], examples))
    report("other kinds", cross_validated(takes, [clip.kind for clip, _ in takes], examples))
    for timer in (0.2, 0.3, 0.5):
        report(f"{timer} s timer", ((clip, wait_after(rests, lambda _, s=timer: s)) for clip, rests in takes))
    fit(takes, examples)
    WEIGHTS_FILE.write_text(json.dumps(WEIGHTS, indent=1) + "\n")


if __name__ == "__main__":
    main()
