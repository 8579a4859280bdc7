"""The figures, each as the text of a table's cell.

A wait runs from the end of the caller's speech to the first audible reply. A turn is split if the agent spoke before
that end, or asked its model twice. It is understood if the model was sent every expected phrase.
"""

import asyncio
import itertools
import re
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import aiohttp
import numpy as np

from ringfence import RingfenceError

from .line import Line, Utterance, dial
from .model import Model
from .systems import TITLES, Server, System

PATIENCE_S, POLL_S = 6.0, 0.1
CONNECTING_S, THINKING_S, REACTION_S, LONGEST_REPLY_S = 1.0, 0.6, 0.3, 30.0
MUST_STOP_S, WATCHED_S = 1.0, 1.5
RAMP_S, GOOD_P95_S, FIRST_CALLS = 6.0, 1.2, 4
TRUSTED_LAG_S = 0.05
WARM_UP_TRIES = 3


class Turn(NamedTuple):
    wait: float | None
    is_split: bool
    is_understood: bool = False


async def take_turn(line: Line, utterance: Utterance) -> Turn:
    give_up = time.monotonic() + LONGEST_REPLY_S
    while line.heard_since(time.monotonic() - THINKING_S) and time.monotonic() < give_up:
        await asyncio.sleep(POLL_S)
    speech = line.say(utterance)
    while not (reply := line.heard_since(speech.end)) and time.monotonic() < speech.end + PATIENCE_S:
        await asyncio.sleep(POLL_S)
    return Turn(reply[0].start - speech.end if reply else None, bool(line.playback.between(*speech)))


@asynccontextmanager
async def connected(server: Server) -> AsyncIterator[Line]:
    async with dial(server) as line:
        await asyncio.sleep(CONNECTING_S)
        yield line
    if line.lag > TRUSTED_LAG_S:
        print(f"A caller ran {in_ms(line.lag)} late: this machine is too busy for true figures.", file=sys.stderr)


@asynccontextmanager
async def warmed_up(system: System, model: Model, utterance: Utterance) -> AsyncIterator[Server]:
    """Whatever a system loads on its first call is not counted."""
    async with system.serving(model) as server:
        for _ in range(WARM_UP_TRIES):
            if (await one_call(server, utterance)).wait is not None:
                break
        else:  # a broken set-up must not pass for a slow system
            raise RingfenceError(f"{TITLES[system.name]} does not answer:\n{server.log.read_text()[-3000:]}")
        yield server


async def one_call(server: Server, utterance: Utterance) -> Turn:
    async with connected(server) as line:
        (asked := server.model.asked).clear()
        turn = await take_turn(line, utterance)
        await asyncio.sleep(REACTION_S)
    said = asked[-1].lower().replace("-", " ") if asked else ""
    is_understood = all(re.search(rf"\b{re.escape(phrase)}\b", said) for phrase in utterance.clip.expect)
    return Turn(turn.wait, turn.is_split or len(asked) > 1, is_understood)


async def turns(system: System, model: Model, utterances: list[Utterance]) -> list[Turn]:
    async with warmed_up(system, model, utterances[0]) as server:
        return [await one_call(server, utterance) for utterance in utterances]


def median_wait(taken: list[Turn]) -> str:
    """A split turn has no wait to speak of."""
    waits = [turn.wait for turn in taken if turn.wait is not None and not turn.is_split]
    return _median(waits, sum(turn.wait is None for turn in taken), "unanswered")


async def interruptions(system: System, utterances: list[Utterance]) -> str:
    """From the caller's first speech, over a long reply, to the agent's last sound."""
    silent_after = []
    async with warmed_up(system, Model(sentences=8), utterances[0]) as server:
        for utterance in utterances:
            async with connected(server) as line:
                if (await take_turn(line, utterances[0])).wait is not None:
                    await asyncio.sleep(REACTION_S)
                    start = line.say(utterance).start
                    await asyncio.sleep(start + WATCHED_S - time.monotonic())
                    silent_after.append(max((sound.end - start for sound in line.heard_since(start)), default=0.0))
    stopped = [seconds for seconds in silent_after if seconds <= MUST_STOP_S]
    return _median(stopped, len(utterances) - len(stopped), "not stopped")


async def capacity(system: System, utterances: list[Utterance], seconds: float, least_turns: int) -> str:
    p95s = {}

    async def carries(calls: int) -> bool:
        async with warmed_up(system, Model(), utterances[0]) as server:  # afresh, with no backlog from the last try
            waits, faults = await _load(server, utterances, calls, seconds, least_turns)
        p95s[calls] = p95 = float(np.percentile(waits or [PATIENCE_S], 95))
        print(f"{calls} at once: p95 {in_ms(p95)} in {len(waits)} turns, {faults} faults", file=sys.stderr)
        return p95 < GOOD_P95_S and not faults

    most = await most_that(carries)
    return f"{most} (p95 {in_ms(p95s[most])})" if most else f"0 (p95 {in_ms(p95s[1])} with one)"


async def most_that(carries: Callable[[int], Awaitable[bool]]) -> int:
    """Doubles until it fails, then bisects."""
    good, bad = 0, None
    while bad != good + 1:
        calls = (good + bad) // 2 if bad else good * 2 or FIRST_CALLS
        good, bad = (calls, bad) if await carries(calls) else (good, calls)
    return good


async def _load(
    server: Server, utterances: list[Utterance], calls: int, seconds: float, least_turns: int
) -> tuple[list[float], int]:
    """The waits, and how many dropouts, unanswered turns and failed calls there were."""
    waits, dropouts = [], []
    script, until = itertools.cycle(utterances), time.monotonic() + RAMP_S + seconds

    async def converse(delay: float) -> None:
        await asyncio.sleep(delay)
        with suppress(aiohttp.ClientError):
            async with connected(server) as line:
                while time.monotonic() < until or len(waits) < least_turns:
                    waits.append((await take_turn(line, next(script))).wait)
                dropouts.append(line.playback.dropouts)

    await asyncio.gather(*(converse(RAMP_S * index / calls) for index in range(calls)))
    return [wait for wait in waits if wait is not None], sum(dropouts) + waits.count(None) + calls - len(dropouts)


def _median(seconds: list[float], missing: int, why: str) -> str:
    return (in_ms(float(np.median(seconds))) if seconds else "–") + (f" ({missing} {why})" if missing else "")


def in_ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
