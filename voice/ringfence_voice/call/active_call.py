"""The call engine, the same for every transport: it feeds the floor events and carries out its commands."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

from ringfence import Input, TextMessage
from ringfence.api.actions import Action, Expect, Say, Transfer
from ringfence.api.agent import AgentConfig
from ringfence.api.call import VOICE
from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.runtime.runtime import Runtime
from ringfence.turns.turn import Turn

from ..audio.pcm import seconds_in
from ..language.sentences import sentences_in
from ..listening.detectors import Detectors
from ..listening.echo import EchoGate
from ..listening.listener import Listener
from ..stt.protocol import Recognizer
from ..tts.voice import Voice
from . import events as e
from .floor import Floor
from .line import Alarm, Clock, Line, Notice
from .recording import Recording
from .reports import OPERATOR_ONLY, SpokenTurn
from .responder import Responder
from .speaker import Monitor, Sentence, Speaker

log = logging.getLogger("ringfence")
KEYS = frozenset("0123456789*#ABCD")
MAX_TYPED_CHARS = 4000
MAX_AUDIO_AHEAD_S = 60.0
STALL_S = 0.5
PRIVATE_ENTRY = "[private entry]"


@dataclass(frozen=True)
class Parts:
    """What all calls share."""

    runtime: Runtime
    recognizer: Recognizer
    detectors: Detectors
    decoding: Executor
    voice: Voice
    record_to: Path | None
    allow_dial: tuple[str, ...]  # prefixes to which a model or a tool may transfer
    watchers: list[Callable[[Party, Notice], None]] = field(default_factory=list)  # are told more than the caller


class ActiveCall:
    """A transport calls `hear`, `press`, `type` and `hang_up`, and awaits `run`."""

    def __init__(self, parts: Parts, line: Line, party: Party, clock: Clock) -> None:
        agent = parts.runtime.agent
        self.id = party.call_id
        self.floor = Floor(agent.pacing, clock.time(), agent.transfer_to, line.can_transfer)
        self.turns = Tasks()
        self._agent: AgentConfig = agent
        self._line, self._clock = line, clock
        self.session = parts.runtime.session(VOICE, party)
        self.session.jobs.on_action = self._act
        echo = EchoGate(line.rate)
        self._party, self._watchers = party, parts.watchers
        self._recording = Recording(parts.record_to, party, line.rate, clock.time()) if parts.record_to else None
        monitors: list[Monitor] = [echo, self._recording] if self._recording else [echo]
        self.speaker = Speaker(parts.voice, line, clock, monitors, self._voice_finished)
        self.listener = Listener(
            parts.recognizer,
            parts.decoding,
            line.rate,
            agent.pacing,
            detectors=parts.detectors,
            judge=lambda level: echo.judge(level, clock.time()),
            on_start=self._speech_started,
            on_end=self._tell,
        )
        self._events: deque[e.Event] = deque()
        self._answering: asyncio.Task[None] | None = None
        self.finished: asyncio.Future[str] = asyncio.get_running_loop().create_future()  # with the reason
        self._alarm = Alarm(clock, lambda: self._tell(e.TimePassed()))
        self._stall_alarm = Alarm(clock, self._check_for_stall)
        self._audio_until = self._audio_at = clock.time()
        self._state = ""
        self._reply_cut = self._held = False
        self._allow_dial = parts.allow_dial

    @property
    def ended(self) -> str:
        """Why the call ended, or nothing if it has not."""
        return self.finished.result() if self.finished.done() else ""

    async def run(self) -> str:
        """Hold the call until either side ends it. Returns the reason."""
        log.info("call %s: started", self.id)
        self.turns.start(self.session.open())
        recalling = asyncio.create_task(self.session.jobs.recall_turn_times())
        if self._agent.greeting:
            self._act(Say(self._agent.greeting), "greeting")
        self._tell(e.TimePassed())
        try:
            await asyncio.shield(self.finished)
        finally:
            self.hang_up("server stopped")
            self._alarm.set(None)
            self._stall_alarm.set(None)
            recalling.cancel()
            await self.turns.cancel()
            await self.speaker.close()
            await self.listener.close()
            if self._recording:
                await asyncio.to_thread(self._recording.save)
            await self.session.close(self.finished.result())
            log.info("call %s: ended (%s)", self.id, self.finished.result())
        return self.finished.result()

    def hear(self, pcm: bytes) -> None:
        if self.ended:
            return
        self._audio_at = now = self._clock.time()
        # A sender's clock may run a little fast, and a stalled network delivers its backlog at once.
        self._audio_until = max(self._audio_until, now) + seconds_in(len(pcm), self._line.rate) * 0.95
        if self._audio_until - now > MAX_AUDIO_AHEAD_S:
            self.hang_up("audio was sent faster than real time")
            return
        if self._recording:
            self._recording.heard(bytes(len(pcm)) if self.floor.is_secret(now) else pcm, now)
        self.listener.feed(pcm)

    def press(self, key: object) -> None:
        self._tell(e.KeyPressed(check_key(key)))

    def type(self, text: object) -> None:
        if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TYPED_CHARS):
            raise ValueError(f"typed text must have from 1 to {MAX_TYPED_CHARS} characters")
        self._tell(e.Typed(text.encode(errors="replace").decode().strip()))

    def hold(self, on: bool) -> None:
        if on != self._held:
            self._held = on
            self._tell(e.Held(on))

    def dismiss(self) -> None:
        """Say goodbye, and then end."""
        self._tell(e.Dismissed())

    def hang_up(self, reason: str = "caller hung up") -> None:
        if not self.ended:
            self.finished.set_result(reason)
            if self._recording:
                self._recording.cleared(self._clock.time())
            self._notify({"type": "ended", "reason": reason})
            self._line.end()

    def _notify(self, notice: Notice) -> None:
        self._line.notify({key: value for key, value in notice.items() if key not in OPERATOR_ONLY})
        for watch in self._watchers:
            watch(self._party, notice)
        if self._recording and notice["type"] != "state":
            self._recording.note(notice, self._clock.time())

    def _tell(self, event: e.Event) -> None:
        """Events that a command gives rise to wait until the commands before them have run."""
        self._events.append(event)
        if len(self._events) > 1:
            return
        try:
            while self._events and not self.ended:
                for command in self.floor.handle(self._events[0], self._clock.time()):
                    self._obey(command)
                self._events.popleft()
        finally:
            self._events.clear()
        if not self.ended:
            self._alarm.set(self.floor.deadline)
            state = "speaking" if self.floor.speaking else "thinking" if self.floor.thinking else "listening"
            if (state := "private" if self.floor.private and state == "listening" else state) != self._state:
                self._state = state
                self._notify({"type": "state", "state": state})

    def _obey(self, command: e.Command) -> None:
        match command:
            case e.PauseSpeech():
                self.session.answerer.tools_may_start.clear()
                self.speaker.pause()
            case e.ResumeSpeech():
                self.session.answerer.tools_may_start.set()
                self.speaker.resume()
            case e.Interrupt():
                if self._answering and self._answering.cancel():
                    self._reply_cut = True
                if self.speaker.interrupt():
                    self._reply_cut = True
                    self._notify({"type": "interrupted"})
            case e.Answer() | e.AnswerPrivately():
                self._answer(command)
            case e.SayPhrase(name):
                self._say_aside(getattr(self._agent.phrases, name))
            case e.End(reason, str(number)):
                self.turns.start(self._transfer(number, reason))
            case e.End(reason):
                self.hang_up(reason)

    async def _transfer(self, number: str, reason: str) -> None:
        if await self._line.transfer(number):
            self.hang_up(reason)
        else:
            log.warning("call %s: the far end did not take the transfer", self.id)
            self._tell(e.TransferFailed())
            self._tell(e.Held(self._held))

    def _answer(self, command: e.Answer | e.AnswerPrivately) -> None:
        if not self._reply_cut:
            self.session.answerer.reply_heard()
        self._reply_cut = False
        if isinstance(command, e.Answer):
            spoken = SpokenTurn(command.turn, Turn([TextMessage(command.text)], command.input), command.interruptible)
            if command.input.source == "spoken":
                spoken.silence, spoken.recognition = command.silence, self.listener.reading_s
        else:
            spoken = SpokenTurn(command.turn, Turn([TextMessage(PRIVATE_ENTRY)], Input("keyed")))
        heard = {"turn": command.turn, "text": spoken.turn.transcript, "source": spoken.turn.input.source}
        self._notify({"type": "transcript", **heard})
        responder = Responder(spoken, self._agent, self.session, say=self._say, tell=self._tell, notify=self._report)
        self._answering = self.turns.start(responder.respond(command))

    def _report(self, report: Notice) -> None:
        log.info(
            "call %s: turn %d %s in %.0f ms", self.id, report["turn"], report["outcome"], report["timings"]["wait"]
        )
        self._notify(report)

    def _act(self, action: Action, asker: str) -> None:
        match action:
            case Say(text, interruptible):
                # A preprocessor's words may quote what it has not passed, so the model is not told of them.
                self._say_aside(
                    text, interruptible, None if asker == "preprocessor" else self.session.history.add_heard
                )
            case Transfer(number) if asker in ("model", "tool") and not self._may_dial(number):
                log.warning("call %s: refused a %s's transfer to a number that is not in --allow-dial", self.id, asker)
                self._say_aside(self._agent.phrases.no_transfer)
            case _:
                self._tell(action)

    def _may_dial(self, number: str) -> bool:
        return number == self._agent.transfer_to or number.startswith(self._allow_dial)

    def _say_aside(self, text: str, interruptible: bool = True, on_heard: Callable[[str], None] | None = None) -> None:
        if text and not self.ended:
            self._notify({"type": "said", "text": text})
        self._say([Sentence(each, interruptible, on_heard=on_heard or (lambda _: None)) for each in sentences_in(text)])

    def _say(self, sentences: list[Sentence]) -> None:
        if not self.ended:
            self._tell(e.VoiceStarted())
            self.speaker.say(sentences)

    def _voice_finished(self) -> None:
        self._tell(e.VoiceFinished())

    def _speech_started(self) -> Expect:
        self._stall_alarm.set(self._clock.time() + STALL_S)
        self._tell(e.SpeechStarted(self.speaker.seconds_left))
        return self.floor.expect

    def _check_for_stall(self) -> None:
        """Some lines send nothing during silence, and a turn must still end."""
        if self._clock.time() - self._audio_at >= STALL_S:
            self.listener.skip(STALL_S)
        self._stall_alarm.set(self._clock.time() + STALL_S if self.listener.active else None)


def check_key(key: object) -> str:
    if not (isinstance(key, str) and key in KEYS):
        raise ValueError("a key must be one of 0-9, *, #, A-D")
    return key
