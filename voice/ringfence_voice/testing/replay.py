"""Plays a recorded call's caller to an agent again, and says what came out differently."""

import json
import wave
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ringfence import RingfenceError
from ringfence.api.call import PRIVATE_ENTRY

from ..audio.pcm import FRAME_S, PHONE_BAND, size_of
from ..call.keypad import KEYS
from ..call.line import Notice
from ..call.recording import GAP_S
from .callers import check_exists
from .simulated_call import SimulatedCall

SHORTEST_TURN_S = 0.5  # of those with a number in them
COMPARED = {
    "transcript": "transcript",
    "outcome": "outcome",
    "reply": "reply",
    "blocked_by": "blockedBy",
    "metadata": "metadata",
}


def replay(
    dial: Callable[..., SimulatedCall],
    agent: Any,
    recording: str | Path,
    *,
    private: Sequence[str] = (),
    compare: Sequence[str] = ("outcome", "reply", "blocked_by"),
    **options: Any,
) -> list[str]:
    """`private` supplies the private entries, which were not recorded. `compare` names fields of a turn."""
    if unknown := set(compare) - set(COMPARED):
        raise RingfenceError(f"Cannot compare {', '.join(unknown)}. There are: {', '.join(COMPARED)}.")
    (header, *log), pcm = _load(Path(recording))
    inputs = [each for each in log if each["type"] == "transcript"]
    if (needed := sum(map(_is_private, inputs))) != len(private):
        raise RingfenceError(f"{recording} has {needed} private entries. Give their digits as private=[...].")
    joined = {each["turn"] - 1 for each in log if each.get("joined")}
    recorded = [each for each in log if each["type"] == "reply" and each["turn"] not in joined]
    call = dial(agent, **{"caller": header["caller"], "phone": header["rate"] == PHONE_BAND} | options, wait=False)
    secrets, sent, since = iter(private), 0, 0
    for entry in inputs:
        until = size_of(entry["at"] // FRAME_S * FRAME_S, call.rate)
        speech, since = pcm[since + size_of(GAP_S, call.rate) : until], until
        was_silenced = len(speech) >= size_of(SHORTEST_TURN_S, call.rate) and not any(speech)
        if entry["source"] == "spoken" and not was_silenced:
            continue
        call.send(pcm[sent:until].ljust(until - sent, b"\0"))
        sent = until
        whole = next((each["transcript"] for each in recorded if each["turn"] == entry["turn"]), None)
        if _is_private(entry):
            call.enter(keys=next(secrets).rstrip("#") + "#")
        elif whole and entry["source"] == "keyed" and KEYS.issuperset(whole):
            call.enter(keys=whole.rstrip("#") + "#")
        elif whole:  # it was typed, or it held a redacted number, and this text is all that is left of it
            call.enter(whole)
    call.send(pcm[sent:])
    call.wait()
    differences = []
    for number, (then, now) in enumerate(zip_longest(recorded, call.turns), 1):
        if not (then and now):
            differences.append(f"turn {number} is new: {now.transcript!r}" if now else f"turn {number} is missing")
            continue
        changes = [(name, then[COMPARED[name]], getattr(now, name)) for name in compare]
        differences += [f"turn {number}: {name} was {old!r}, is {new!r}" for name, old, new in changes if old != new]
    return differences


def _is_private(entry: Notice) -> bool:
    return bool(entry["source"] != "spoken" and entry["text"] == PRIVATE_ENTRY)


def _load(path: Path) -> tuple[list[Notice], bytes]:
    check_exists(sound := path.with_suffix(".wav"))
    try:
        log = [json.loads(line) for line in path.with_suffix(".jsonl").read_text("utf-8-sig").splitlines() if line]
        if log[0]["version"] != 1:
            raise ValueError("it is from a newer release")
        with wave.open(str(sound)) as file:
            return log, np.frombuffer(file.readframes(file.getnframes()), np.int16)[:: file.getnchannels()].tobytes()
    except (OSError, EOFError, ValueError, LookupError, TypeError, wave.Error) as error:
        raise RingfenceError(f"{path} is not a recorded call's .wav with its .jsonl: {error}") from None
