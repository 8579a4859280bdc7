"""`ringfence call`."""

import argparse
import json
import sys
from contextlib import ExitStack
from typing import TextIO

from ringfence import RingfenceError
from ringfence.api.party import MAX_NAME_CHARS, Party
from ringfence.turns.report import CAUSES

from ..audio.files import Write, rate_of, read_audio, write_audio
from ..audio.pcm import PHONE_BAND, WIDEBAND
from ..call.engine import open_engine
from ..call.line import Notice
from ..call.settings import SpeechSettings
from ..transports.simulated import SimulatedLine
from . import finish_loading
from .live_store import store_url

BETWEEN_RECORDINGS_S = 0.8
LONGEST_GAP_FRAMES = 20


async def run(args: argparse.Namespace) -> int:
    speech = SpeechSettings.read(vars(args))
    if args.caller and not (args.caller.isprintable() and len(args.caller) <= MAX_NAME_CHARS):
        raise RingfenceError("--caller takes a number, such as +15550100.")
    # This also reports a bad file before any turn runs.
    rate = WIDEBAND if max(map(rate_of, args.recordings)) > PHONE_BAND else PHONE_BAND
    for path in args.recordings:
        if args.out and args.out.exists() and args.out.samefile(path):
            raise RingfenceError(f"--out would overwrite the recording {path}.")
    printer = _Printer(args.output, args.json)
    with ExitStack() as files:
        recorder = _Recorder(files.enter_context(write_audio(args.out, rate)) if args.out else None)
        async with open_engine(args.agent, speech, store_url(args)) as engine:
            finish_loading()
            engine.parts.watchers.append(lambda _, notice: printer.show(notice))
            line = SimulatedLine(engine, Party(caller=args.caller), on_frame=recorder.add, rate=rate)
            await line.settle()
            for path in args.recordings:
                turns_before = printer.turns
                await line.wait(BETWEEN_RECORDINGS_S)
                if not await line.send(read_audio(path, rate)):
                    print(
                        f"ringfence: the call ended ({line.call.ended}) before all of {path} was played.",
                        file=sys.stderr,
                    )
                    continue
                await line.settle()
                printer.flush()
                if printer.turns == turns_before:
                    print(f"ringfence: no words were heard in {path}.", file=sys.stderr)
            line.call.hang_up()
    printer.flush()
    return 0


class _Printer:
    """Holds each turn back until it is certain not to be joined to the next."""

    def __init__(self, output: TextIO, as_json: bool) -> None:
        self.turns = 0
        self._output = output
        self._as_json = as_json
        self._held: Notice | None = None

    def show(self, notice: Notice) -> None:
        if notice["type"] == "reply":
            if not notice["joined"]:
                self.flush()
            self._held = notice
            self.turns += 1
        elif notice["type"] == "said" and not self._as_json:
            self.flush()
            print(f"agent:  {notice['text']}", file=self._output, flush=True)

    def flush(self) -> None:
        if turn := self._held:
            self._held = None
            record = {key: value for key, value in turn.items() if key not in ("type", "passed", "steps")}
            print(json.dumps(record) if self._as_json else _describe(turn), file=self._output, flush=True)


def _describe(turn: Notice) -> str:
    text = f"caller: {turn['transcript']}\nagent:  {turn['reply']}"
    if turn["blockedBy"]:
        return f"{text}\n        [blocked by {turn['blockedBy']}]"
    if turn["metadata"].keys() & CAUSES:
        return f"{text}\n        [failed closed: {json.dumps(turn['metadata'])}]"
    return text


class _Recorder:
    """Writes the agent's speech, with the long silences between replies shortened."""

    def __init__(self, write: Write | None) -> None:
        self._write = write
        self._gap = LONGEST_GAP_FRAMES - 1

    def add(self, frame: bytes, played: bytes | None) -> bytes:
        self._gap = 0 if played else self._gap + 1
        if self._write and self._gap <= LONGEST_GAP_FRAMES:
            self._write(played or bytes(len(frame)))
        return frame
