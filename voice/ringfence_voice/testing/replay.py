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
from ..call.line import Notice
from .callers import check_exists
from .simulated_call import SimulatedCall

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
    entered = [each for each in log if each["type"] == "transcript" and each["source"] != "spoken"]
    if (needed := sum(each["text"] == PRIVATE_ENTRY for each in entered)) != len(private):
        raise RingfenceError(f"{recording} has {needed} private entries. Give their digits as private=[...].")
    call = dial(agent, **{"caller": header["caller"], "phone": header["rate"] == PHONE_BAND} | options, wait=False)
    secrets, sent = iter(private), 0
    for entry in entered:
        until = size_of(entry["at"] // FRAME_S * FRAME_S, call.rate)
        call.send(pcm[sent:until].ljust(until - sent, b"\0"))
        sent = until
        if entry["source"] == "typed":
            call.enter(entry["text"])
        else:
            call.enter(keys=(next(secrets) if entry["text"] == PRIVATE_ENTRY else entry["text"]).rstrip("#") + "#")
    call.send(pcm[sent:])
    call.wait()
    joined = {each["turn"] - 1 for each in log if each.get("joined")}
    recorded = [each for each in log if each["type"] == "reply" and each["turn"] not in joined]
    differences = []
    for number, (then, now) in enumerate(zip_longest(recorded, call.turns), 1):
        if not (then and now):
            differences.append(f"turn {number} is new: {now.transcript!r}" if now else f"turn {number} is missing")
            continue
        changes = [(name, then[COMPARED[name]], getattr(now, name)) for name in compare]
        differences += [f"turn {number}: {name} was {old!r}, is {new!r}" for name, old, new in changes if old != new]
    return differences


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
