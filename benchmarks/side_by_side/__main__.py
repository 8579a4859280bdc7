"""Phones Ringfence, Pipecat and LiveKit Agents with recorded callers, and prints a table. Needs Linux and two cores.

make benchmark
make benchmark ARGS='--rows sentences --clips 3'
"""

import argparse
import asyncio
import os
import sys
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from ringfence import RingfenceError
from ringfence_voice.common.downloads import cache_folder
from ringfence_voice.tts.piper import DEFAULT_VOICE, voice_files
from vosk_model import vosk_model

from ..corpus import load_clips
from . import measures
from .line import Utterance
from .model import Model
from .recordings import CLIPS_OF_A_KIND, fetch_corpus
from .systems import TITLES, System

# A row's name, and the corpus's name for that kind of clip.
CALLERS = {"sentences": "orders", "words": "short", "numbers": "numbers", "addresses": "addresses", "names": "names"}
CALLER_TITLES = {"words": "Single words", "names": "Spelled names"}
ROWS = [*CALLERS, "interruptions", "slow-model", "capacity"]
SLOW_MODEL = {"sentences": 3, "word_s": 0.04}


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--systems", nargs="+", choices=TITLES, default=list(TITLES))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--clips", type=count, default=20, help="the most for each row (default 20)")
    parser.add_argument("--seconds", type=count, default=30, help="the least for each number of calls (default 30)")
    parser.add_argument("--tts", choices=["pyttsx3", "piper"], default="pyttsx3")
    parser.add_argument("--corpus", type=Path, help="your own recordings, as benchmarks/corpus.py describes")
    return parser.parse_args()


def utterances_for(args: argparse.Namespace) -> dict[str, list[Utterance]]:
    corpus = args.corpus or fetch_corpus(cache_folder() / "side-by-side")
    if not (corpus / "clips.jsonl").is_file():
        raise RingfenceError(f"{corpus} has no clips.jsonl.")
    clips, utterances = load_clips(corpus), {}
    for row in args.rows:
        kind = CALLERS.get(row, CALLERS["sentences"])
        most = CLIPS_OF_A_KIND if row == "capacity" else args.clips
        if not (chosen := [clip for clip in clips if clip.kind == kind][:most]):
            raise RingfenceError(f"The {row} row needs clips of the kind {kind!r}, and {corpus} has none.")
        utterances[row] = [Utterance.of(clip) for clip in chosen]
    return utterances


async def cells(
    system: System, row: str, utterances: list[Utterance], args: argparse.Namespace
) -> AsyncIterator[tuple[str, str]]:
    if row in CALLERS:
        title = CALLER_TITLES.get(row, row.capitalize())
        turns = await measures.turns(system, Model(), utterances)
        yield f"{title}: median wait", measures.median_wait(turns)
        yield f"{title}: split, of {len(turns)}", str(sum(turn.is_split for turn in turns))
        yield f"{title}: understood, of {len(turns)}", str(sum(turn.is_understood for turn in turns))
    elif row == "interruptions":
        yield "Silence after an interruption", await measures.interruptions(system, utterances)
    elif row == "slow-model":
        for redacts in (False, True) if system.name == "ringfence" else (False,):
            turns = await measures.turns(replace(system, redacts=redacts), Model(**SLOW_MODEL), utterances)
            yield f"Slow model{' and `redact_reply`' if redacts else ''}: median wait", measures.median_wait(turns)
    else:
        most = await measures.capacity(system, utterances, args.seconds, args.clips)
        yield f"Calls on a core, at p95 under {measures.GOOD_P95_S} s with no dropout", most


async def main(args: argparse.Namespace) -> None:
    if sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2:
        raise RingfenceError("The benchmark needs Linux and two cores: one for the server, and one for its callers.")
    utterances = utterances_for(args)
    engines = vosk_model().resolve(), voice_files(DEFAULT_VOICE)[0].resolve() if args.tts == "piper" else None
    server_core, *other_cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, other_cores)
    table: dict[str, dict[str, str]] = {}
    for row in args.rows:  # a row's systems run one after another, so a machine that drifts treats them alike
        for name in args.systems:
            async for title, cell in cells(System(name, server_core, *engines), row, utterances[row], args):
                table.setdefault(title, {})[name] = cell
                print(f"{TITLES[name]}. {title}: {cell}", file=sys.stderr)
    print("| |", " | ".join(TITLES[name] for name in args.systems), "|")
    print("|---" * (len(args.systems) + 1) + "|")
    for title, figures in table.items():
        print("|", " | ".join([title, *(figures.get(name, "–") for name in args.systems)]), "|")


if __name__ == "__main__":
    try:
        asyncio.run(main(parse_arguments()))
    except RingfenceError as error:
        sys.exit(str(error))
