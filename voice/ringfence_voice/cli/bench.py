"""`ringfence bench`."""

import argparse
import json
import os
import time

from ringfence import RingfenceError

from ..audio.pcm import PHONE_BAND, to_samples
from ..call.engine import open_engine
from ..call.settings import SpeechSettings
from ..common.cores import usable_cores
from ..server.cpu_meter import processor_seconds
from ..testing.callers import BUILT_IN, recording
from ..testing.load import run_load, stand_in_model
from ..testing.load_speech import as_phone_speech, utterances
from . import finish_loading

ALONE_LONGER = 3  # one caller needs longer to take enough turns for a median
FIRST_CROWD = 8
CLOSE_ENOUGH = 1.2


async def run(args: argparse.Namespace) -> int:
    if not (args.seconds > 0 and args.max_calls > 0):
        raise RingfenceError("--seconds and --max-calls must be above 0.")
    paths = args.recordings or sorted(BUILT_IN.glob("bench_*.ogg"))
    clips = [as_phone_speech(to_samples(recording(path, PHONE_BAND))) for path in paths]
    speech = utterances(clips, are_synthesized=not args.recordings)
    model = None if args.with_model else stand_in_model
    async with open_engine(args.agent, SpeechSettings.read(vars(args)), model=model) as engine:
        finish_loading()
        if not args.json:
            print("calls  turns  median wait  p95 wait  lost  failed  dropouts  cores", file=args.output, flush=True)
        held, too_many, calls = 0, args.max_calls + 1, 1
        while held < calls < too_many:
            cpu, began = processor_seconds(os.getpid()), time.monotonic()
            tally = await run_load(engine, speech, calls, args.seconds * (ALONE_LONGER if calls == 1 else 1))
            p50, p95 = tally.percentile_ms(50), tally.percentile_ms(95)
            row = {"calls": calls, "turns": len(tally.waits), "p50_ms": p50, "p95_ms": p95}
            row |= {"lost": tally.lost, "failed": tally.failed, "dropouts": tally.dropouts}
            cores = round((processor_seconds(os.getpid()) - cpu) / (time.monotonic() - began), 2)
            line = "{!s:>5}  {!s:>5}  {!s:>8} ms  {!s:>5} ms  {!s:>4}  {!s:>6}  {!s:>8}  {:5.2f}".format(
                *row.values(), cores
            )
            print(json.dumps(row | {"cores": cores}) if args.json else line, file=args.output, flush=True)
            if calls == 1:
                alone, limit = p50, (p95 or 0) + args.slack_ms
            if p95 is not None and p95 <= limit and not (tally.lost or tally.failed or tally.dropouts):
                held = calls
            else:
                too_many = calls
            if too_many > args.max_calls:
                calls = min(max(2 * calls, FIRST_CROWD), args.max_calls)
            elif too_many > held * CLOSE_ENOUGH:
                calls = (held + too_many) // 2
    summary = (
        f"A caller waits {alone} ms{'' if args.with_model else ', plus the model’s own time'}. On {usable_cores()} "
        f"core(s) this agent held {'at least ' * (held == args.max_calls)}{held} call(s), with p95 under {limit} ms."
        if held
        else "Even one call lost or failed turns. Try the agent with `ringfence call`."
    )
    print(json.dumps({"wait_ms": alone, "calls_held": held}) if args.json else summary, file=args.output)
    return int(not held)
