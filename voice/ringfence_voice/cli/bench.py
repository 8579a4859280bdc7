"""`ringfence bench`."""

import argparse
import json
import logging
import os

from ringfence import RingfenceError

from ..audio.pcm import PHONE_BAND, to_samples
from ..call.engine import open_engine
from ..call.settings import SpeechSettings
from ..common.cores import processor_share
from ..server.cpu_meter import CpuMeter
from ..testing.callers import BUILT_IN, recording
from ..testing.load import run_load, stand_in_model
from ..testing.load_speech import as_phone_speech, utterances
from . import finish_loading

log = logging.getLogger("ringfence")
ALONE_LONGER = 3  # one caller needs longer to take enough turns for a median
FIRST_CROWD = 8
CLOSE_ENOUGH = 1.15
GOOD_P95_MS, SLACK_MS = 1200, 400  # an agent that is slow by itself is allowed its own wait and the slack
UNDISTURBED = 0.85  # of the cores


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
        held, too_many, calls, left = 0, args.max_calls + 1, 1, (share := processor_share())
        while held < calls < too_many:
            meter = CpuMeter(os.getpid())
            tally = await run_load(engine, speech, calls, args.seconds * (ALONE_LONGER if calls == 1 else 1))
            p50, p95 = tally.percentile_ms(50), tally.percentile_ms(95)
            row = {"calls": calls, "turns": len(tally.waits), "p50_ms": p50, "p95_ms": p95}
            row |= {"lost": tally.lost, "failed": tally.failed, "dropouts": tally.dropouts}
            cores, available = (round(each, 2) for each in meter.read())
            line = "{!s:>5}  {!s:>5}  {!s:>8} ms  {!s:>5} ms  {!s:>4}  {!s:>6}  {!s:>8}  {:5.2f}".format(
                *row.values(), cores
            )
            print(json.dumps(row | {"cores": cores}) if args.json else line, file=args.output, flush=True)
            if calls == 1:
                alone, limit = p50, _longest_wait(p95 or 0, args.slack_ms)
            if p95 is not None and p95 <= limit and not (tally.lost or tally.failed or tally.dropouts):
                held = calls
            else:
                too_many, left = calls, available
            if too_many > args.max_calls:
                calls = min(max(2 * calls, FIRST_CROWD), args.max_calls)
            elif too_many > held * CLOSE_ENOUGH:
                calls = (held + too_many) // 2
    summary = (
        f"A caller waits {alone} ms{'' if args.with_model else ', plus the model’s own time'}. On {share:g} "
        f"core(s) this agent held {'at least ' * (held == args.max_calls)}{held} call(s), with p95 under {limit} ms."
        if held
        else "Even one call lost or failed turns. Try the agent with `ringfence call`."
    )
    if left < UNDISTURBED * share:
        log.warning("Other programs left only %g of %g core(s), so an idle machine would hold more.", left, share)
    print(json.dumps({"wait_ms": alone, "calls_held": held}) if args.json else summary, file=args.output)
    return int(not held)


def _longest_wait(p95_alone: int, slack_ms: int | None) -> int:
    return max(p95_alone + SLACK_MS, GOOD_P95_MS) if slack_ms is None else p95_alone + slack_ms
