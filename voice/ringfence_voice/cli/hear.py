"""`ringfence hear`."""

import argparse
import json
import sys
from collections import Counter, defaultdict

from tqdm import tqdm

from ringfence import RingfenceError
from ringfence.api.actions import Expect

from ..audio.files import rate_of
from ..call.settings import SpeechSettings
from ..testing.hearing import VERDICTS, HearingTest, Noise, Result
from ..testing.labels import Label, parse_expectation, read_labels
from ..testing.simulator import Simulator
from . import finish_loading

DEFAULT_SNR_DB = 12.0


async def run(args: argparse.Namespace) -> int:
    _check_numbers(args)
    speech, expecting = SpeechSettings.read(vars(args)), _expectation(args.expecting)
    labels = _chosen(read_labels(args.labels, args.phrases_column), args)
    noise = Noise(args.noise, DEFAULT_SNR_DB if args.snr_db is None else args.snr_db) if args.noise else None
    for label in labels:
        rate_of(label.path)  # a bad file is reported before the long part
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    with Simulator(speech) as simulator:
        test = HearingTest(simulator, args.agent, phone=not args.wideband, noise=noise, keep_level=args.keep_level)
        finish_loading()
        for label in tqdm(labels, unit="call", leave=False, disable=None):
            result = test.run(label, expecting)
            counts[label.kind][result.verdict] += 1
            if args.verbose:
                tqdm.write(json.dumps(_record(result)) if args.json else _describe(result), args.output)
    total = sum(counts.values(), Counter[str]())
    kinds = {kind: _row(counts[kind]) for kind in sorted(counts)}
    summary = json.dumps({"kinds": kinds, "total": _row(total)}) if args.json else _table(kinds, _row(total))
    print(summary, file=args.output)
    shortfalls = _shortfalls(total, args)
    for each in shortfalls:
        print(f"ringfence: {each}.", file=sys.stderr)
    return int(bool(shortfalls))


def _check_numbers(args: argparse.Namespace) -> None:
    if args.snr_db is not None and not (args.noise and -60 <= args.snr_db <= 120):
        raise RingfenceError("--snr-db takes a number from -60 to 120, and needs --noise.")
    if args.clips is not None and args.clips < 1:
        raise RingfenceError("--clips must be 1 or more.")
    for flag, mark in (("--min-right", args.min_right), ("--max-wrong", args.max_wrong)):
        if mark is not None and not 0 <= mark <= 100:
            raise RingfenceError(f"{flag} takes a percentage from 0 to 100.")
    if 0 < args.min_right < 1:  # meant as a share, it would pass nearly anything
        raise RingfenceError(f"--min-right takes a percentage: write {args.min_right * 100:g}.")


def _expectation(text: str | None) -> Expect | None:
    try:
        return parse_expectation(text) if text else None
    except ValueError as error:
        raise RingfenceError(f"--expecting: {error}.") from None


def _chosen(labels: list[Label], args: argparse.Namespace) -> list[Label]:
    known = sorted({label.kind for label in labels})
    kinds = list(dict.fromkeys(kind.lower() for kind in args.kinds or known))
    if unknown := [kind for kind in kinds if kind not in known]:
        raise RingfenceError(f"{args.labels} has no kind {unknown[0]!r}. It has: {', '.join(known)}.")
    if args.held_out or args.tuning:
        labels = [label for label in labels if label.is_held_out == args.held_out]
    chosen = [label for kind in kinds for label in [each for each in labels if each.kind == kind][: args.clips]]
    if not chosen:
        raise RingfenceError(f"{'None' if args.held_out else 'All'} of these speakers are held out. Add more speakers.")
    return chosen


def _shortfalls(total: Counter[str], args: argparse.Namespace) -> list[str]:
    right, wrong = (100 * total[verdict] / total.total() for verdict in ("right", "wrong"))
    checks = {
        f"{right:.1f}% were right, and --min-right is {args.min_right:g}": right < args.min_right,
        f"{wrong:.1f}% were wrong, and --max-wrong is {args.max_wrong:g}": wrong > args.max_wrong,
        f"a turn failed on {total['failed']} of the calls": total["failed"] > 0,
    }
    return [text for text, fell_short in checks.items() if fell_short]


def _row(counts: Counter[str]) -> dict[str, int]:
    return {"clips": counts.total()} | {verdict: counts[verdict] for verdict in VERDICTS}


def _table(kinds: dict[str, dict[str, int]], total: dict[str, int]) -> str:
    rows = [["kind", *(name.replace("_", " ") for name in total), "% right"]]
    for kind, row in [*kinds.items(), ("total", total)]:
        rows.append([kind, *map(str, row.values()), f"{100 * row['right'] / row['clips']:.0f}"])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)


def _record(result: Result) -> dict[str, object]:
    label = result.label
    wanted = {"phrases": label.phrases} if label.phrases else {"transcript": label.transcript}
    heard = [turn.transcript for turn in result.turns]
    return {"file": label.name, "kind": label.kind, "verdict": result.verdict, **wanted, "heard": heard}


def _describe(result: Result) -> str:
    label, heard = result.label, " / ".join(turn.transcript for turn in result.turns)
    wanted = " | ".join(label.phrases) or label.transcript
    return f"{result.verdict.replace('_', ' ')}: {label.name}\n  label: {wanted}\n  heard: {heard}"
