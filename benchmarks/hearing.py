"""Understanding, split turns and the pause that ends a turn, over a labelled set of recordings (see corpus.py)."""

import argparse
import json
from pathlib import Path

import numpy as np
from corpus import Clip, Hearing, for_each, load_clips

from ringfence.api.actions import Expect


def score(clip: Clip, args: argparse.Namespace) -> dict:
    hearing = Hearing(clip)
    told = args.expect_length and clip.expect[0].isdigit()
    hearing.listen(
        args.model, clip.on_the_phone(args.gain_db, args.snr_db), Expect(len(clip.expect[0]) if told else None)
    )
    text = " ".join(heard.text for _, heard in hearing.turns)
    return {
        "file": clip.path.name,
        "kind": clip.kind,
        "expect": clip.expect,
        "heard": [heard.text for _, heard in hearing.turns],
        "raw": [heard.input.words for _, heard in hearing.turns],
        "understood": clip.understood_in(text),
        "split": len(hearing.turns) > 1 or any(at < 0 for at, _ in hearing.turns),
        "pause": hearing.turns[-1][0] if hearing.turns else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", type=Path, help="a Vosk model's folder")
    parser.add_argument("--kinds", nargs="+")
    parser.add_argument("--clips", type=int, help="of each kind")
    parser.add_argument("--gain-db", type=float, default=0)
    parser.add_argument("--snr-db", type=float)
    parser.add_argument("--expect-length", action="store_true", help="say how many digits each number has")
    parser.add_argument("--misses", action="store_true", help="print each clip that was split or misheard")
    args = parser.parse_args()
    clips = load_clips(args.corpus)
    for kind in args.kinds or sorted({clip.kind for clip in clips}):
        rows = for_each(score, [clip for clip in clips if clip.kind == kind][: args.clips], args=args)
        for row in rows:
            if args.misses and (row["split"] or not row["understood"]):
                print(json.dumps(row))
        pauses = [row["pause"] for row in rows if row["pause"] is not None and not row["split"]]
        p50, p95 = (round(value * 1000) for value in np.percentile(pauses or [0], [50, 95]))
        totals = {key: sum(row[key] for row in rows) for key in ("understood", "split")}
        unheard = sum(row["pause"] is None for row in rows)
        print(
            json.dumps({"kind": kind, "clips": len(rows), **totals, "no_turn": unheard, "p50_ms": p50, "p95_ms": p95})
        )


if __name__ == "__main__":
    main()
