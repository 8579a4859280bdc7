"""A call that a test places and steers. Its clock moves only while one of its methods runs."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from ringfence import Conversation, Reply, TextMessage
from ringfence.api.actions import Expect, TransferFailure
from ringfence.api.model import Model
from ringfence.api.party import Outcome, Party
from ringfence.store import Store
from ringfence.turns.views import for_text_client

from ..audio.pcm import FRAME_S, size_of
from ..call.engine import Engine
from ..call.line import Notice
from ..call.parts import Parts
from ..transports.simulated import SimulatedLine
from .answerers import beep
from .audibility import Rendering, WatchedLanguages, WatchedVoice, audible_text
from .callers import recording, synthesized
from .conditions import Conditions, Impairment
from .heard_turn import HeardTurn as HeardTurn
from .sabotage import SabotagedRuntime

Run = Callable[[Coroutine[Any, Any, Any]], Any]
Audio = str | PathLike[str] | bytes


@dataclass(frozen=True)
class _Mark:
    """How far each record had got at some moment."""

    requests: int
    renderings: int
    played: int


class SimulatedCall:
    def __init__(
        self,
        run: Run,
        shared: Engine,
        party: Party,
        conditions: Conditions,
        model: Model | None,
        timeout: float | None,
        store: Store | None,
        other_agents: Sequence[Engine] = (),
    ) -> None:
        self.events: list[tuple[float, Notice]] = []
        self.rate = conditions.rate
        self.caller_audio, self.agent_audio = bytearray(), bytearray()  # in step with each other
        self._run = run
        self._runtime = SabotagedRuntime(shared.parts.runtime, model, timeout, store)
        self._renderings: list[Rendering] = []
        self._agents: dict[str, Parts] = {}
        for other in other_agents:
            self._watch(other.parts, SabotagedRuntime(other.parts.runtime, None, timeout, store))
        self._engine = Engine(self._watch(shared.parts, self._runtime))
        self._impair = Impairment(conditions)
        self._starts: dict[int, _Mark] = {}
        self._line: SimulatedLine = run(self._connect(party))

    def _watch(self, parts: Parts, runtime: SabotagedRuntime) -> Parts:
        voice, runtime.requests = WatchedVoice(parts.voice, self._renderings), self._runtime.requests
        others = parts.others and WatchedLanguages(parts.others, self._renderings)
        watched = replace(
            parts, runtime=runtime, voice=voice, others=others, watchers=[self._note], agents=self._agents
        )
        self._agents[runtime.agent.name] = watched
        return watched

    async def _connect(self, party: Party) -> SimulatedLine:
        return SimulatedLine(self._engine, party, on_frame=self._exchange, rate=self.rate)

    def _exchange(self, frame: bytes, played: bytes | None) -> bytes:
        frame = self._impair(frame, played)
        self.caller_audio += frame
        self.agent_audio += played or bytes(len(frame))
        return frame

    def _note(self, party: Party, notice: Notice) -> None:
        self.events.append((self.seconds, notice))
        if notice["type"] == "transcript":
            self._starts[notice["turn"]] = self._mark()

    def _mark(self) -> _Mark:
        return _Mark(len(self._runtime.requests), len(self._renderings), len(self.agent_audio))

    # What the caller does. With wait=False each returns as soon as the agent begins to answer.

    def play(self, audio: Audio, *, wait: bool = True) -> HeardTurn:
        """Play a file, or 16-bit mono PCM at `rate`."""
        pcm = self._load(audio)
        return self._take_turn(self._line.send([bytes(size_of(0.3, self.rate)), pcm]), wait)

    def say(self, text: str, *, wait: bool = True) -> HeardTurn:
        return self.play(synthesized(text, self.language), wait=wait)

    def type(self, text: str, *, wait: bool = True) -> HeardTurn:
        return self._take_turn(self._enter(text, ""), wait)

    def enter(self, text: str = "", *, keys: str = "") -> None:
        """Type or key, and return before any time has passed."""
        self._run(self._enter(text, keys))

    async def _enter(self, text: str, keys: str) -> None:
        for key in keys:
            self._line.call.press(key)
        if not keys:
            self._line.call.type(text)

    def press(self, keys: str, *, wait: bool = True) -> HeardTurn:
        async def enter() -> None:
            for key in keys:
                await self._line.wait(0.2)
                self._line.call.press(key)

        return self._take_turn(enter(), wait)

    def interrupt(self, speech: Audio, *, after: float = 2.0, wait: bool = True) -> HeardTurn:
        """Speak over the agent `after` so many seconds. A string with no file ending is a sentence."""
        is_sentence = isinstance(speech, str) and not Path(speech).suffix[1:].isalnum()
        pcm = self._load(synthesized(str(speech), self.language) if is_sentence else speech)
        self.wait(after)
        return self._take_turn(self._line.send([pcm]), wait)

    def send(self, audio: Audio) -> None:
        """Play audio and return when it ends, whatever the agent is doing."""
        self._run(self._line.send([self._load(audio)]))

    def beep(self) -> None:
        self.send(beep(self.rate))

    def fail_transfers(self, failure: TransferFailure | None = "busy") -> None:
        """From now on. None lets them connect again."""
        if failure not in (None, *get_args(TransferFailure)):
            raise ValueError(f"fail_transfers takes {', '.join(get_args(TransferFailure))} or None, not {failure!r}.")
        self._line.transfer_outcome = failure or "connected"

    def wait(self, seconds: float | None = None) -> None:
        """Stay silent for a time, or until the agent has finished."""
        self._run(self._line.settle() if seconds is None else self._line.wait(seconds))

    def hang_up(self) -> None:
        async def end() -> None:
            self._line.call.hang_up()
            await self._engine.hang_up_all()

        self._run(end())

    def chat(self, text: str) -> Reply:
        """Take one turn on a text channel, apart from the call but with the same parts broken."""

        async def take() -> Reply:
            session = self._runtime.session("web")
            try:
                return for_text_client(await session.take([TextMessage(text)]))
            finally:
                await session.close()

        reply: Reply = self._run(take())
        return reply

    def expect(self, expectation: Expect) -> None:
        """As if the agent had just called one of its `expect_…` methods."""

        async def apply() -> None:
            self._line.call.session.actions.control.apply(expectation)

        self._run(apply())

    def sabotage(self, name: str, fault: str = "raise", *, kind: str | None = None) -> None:
        """Break a processor, a tool or "model" for this call, until `mend`."""
        self._runtime.sabotage(name, fault, kind)

    def mend(self) -> None:
        self._runtime.mend()

    def _load(self, audio: Audio) -> bytes:
        return audio if isinstance(audio, bytes) else recording(Path(audio), self.rate)

    def _take_turn(self, action: Coroutine[Any, Any, object], wait: bool) -> HeardTurn:
        if self.ended:
            action.close()
            raise AssertionError(f"The call has already ended: {self.ended}.")
        before, count = self._mark(), len(self._starts)
        self._run(action)
        floor = self._line.call.floor
        self._run(self._line.settle(lambda: not wait and len(self._starts) > count and floor.replying))
        if len(self._starts) > count:
            return self._turn(max(self._starts))
        return HeardTurn(audible=self._audible(before, self._mark()), spoken=self._spoken(before, self._mark()))

    # What happened.

    @property
    def seconds(self) -> float:
        return len(self.agent_audio) / size_of(FRAME_S, self.rate) * FRAME_S

    @property
    def turns(self) -> list[HeardTurn]:
        """A turn that was joined to the next one is left out."""
        joined = {notice["turn"] - 1 for _, notice in self.events if notice.get("joined")}
        return [self._turn(number) for number in self._starts if number not in joined]

    @property
    def model_requests(self) -> list[Conversation]:
        return list(self._runtime.requests)

    @property
    def audible(self) -> str:
        """Everything that has played so far."""
        return self._audible(_Mark(0, 0, 0), self._mark())

    @property
    def spoken(self) -> str:
        """Everything that the voice has been given so far."""
        return self._spoken(_Mark(0, 0, 0), self._mark())

    @property
    def language(self) -> str:
        return self._line.call.session.languages.current

    @property
    def agent(self) -> str:
        """The name of the one that has the call."""
        return self._line.call.agent_name

    @property
    def ended(self) -> str | None:
        """Why the call ended, if it has."""
        return self._line.call.ended or None

    @property
    def outcome(self) -> Outcome | None:
        """Of an outbound call, as far as is known."""
        return self._line.call.gate.outcome

    @property
    def sent_keys(self) -> str:
        return self._line.sent_keys

    @property
    def transferred_to(self) -> str | None:
        return self._line.transferred_to

    @property
    def briefing(self) -> str:
        """What the person who was offered the latest warm transfer was told."""
        return self._line.briefing

    def _turn(self, number: int) -> HeardTurn:
        start, end = self._starts[number], self._starts.get(number + 1) or self._mark()
        facts: Notice = {}
        for _, notice in self.events:
            facts |= notice if notice.get("turn") == number else {}
        return HeardTurn(
            facts.get("transcript") or facts["text"],
            facts.get("reply", ""),
            facts.get("outcome", "pending"),
            facts.get("blockedBy"),
            facts.get("metadata", {}),
            facts.get("timings", {}),
            facts.get("steps", []),
            self._runtime.requests[start.requests : end.requests],
            self._audible(start, end),
            self._spoken(start, end),
        )

    def _spoken(self, start: _Mark, end: _Mark) -> str:
        return " ".join(each.spoken for each in self._renderings[start.renderings : end.renderings] if each.sound)

    def _audible(self, start: _Mark, end: _Mark) -> str:
        played = bytes(self.agent_audio[start.played : end.played])
        return audible_text(self._renderings[start.renderings : end.renderings], played)


class AsyncSimulatedCall:
    """The same call, with methods to await, for tests whose own event loop must keep running."""

    def __init__(self, call: SimulatedCall) -> None:
        self._call = call

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._call, name)
        if not callable(member) or name in ("sabotage", "mend"):
            return member
        return lambda *arguments, **options: asyncio.to_thread(member, *arguments, **options)
