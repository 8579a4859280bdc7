"""Joins the parts of a call: feeds the floor events, and carries out its commands."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import replace
from functools import partial

from ringfence.api.actions import Expect, SendKeys
from ringfence.api.call import VOICE
from ringfence.api.language import language_of
from ringfence.api.party import Party
from ringfence.common.tasks import Tasks
from ringfence.guards.redacting import NumberRedactor

from ..language.yes_or_no import choices_in
from ..listening.listener import Listener
from . import events as e
from .answering.gate import AnswerGate
from .audience import Audience
from .confirmation import voids_confirmation
from .ending import TRANSFERRED
from .floor import Floor
from .hand_offs import HandOffs
from .intake import Intake
from .line import Alarm, Clock, Line
from .parts import Parts
from .privacy_screen import PrivacyScreen
from .recording import Recording
from .speaker import Monitor, Sentence, Speaker
from .transfers import Transfers
from .turn_driver import TurnDriver

log = logging.getLogger("ringfence")
QUESTION_SENTENCES = 2  # a question may be followed by its reason


class Conductor(ABC):
    def __init__(self, parts: Parts, line: Line, party: Party, clock: Clock) -> None:
        agent = parts.runtime.agent
        self.id = party.call_id
        self.floor = Floor(agent.pacing, clock.time(), agent.transfer_to, line.can_transfer)
        self._line, self._clock = line, clock
        self.turns, self._hand_offs = Tasks(), HandOffs()
        self._monitors: list[Monitor] = []
        self._engage(parts, party)
        self._screen = PrivacyScreen(self.floor, lambda: bool(self.turns))
        self.listener = Listener(
            parts.recognizer,
            parts.decoding,
            line.rate,
            agent.pacing,
            detectors=parts.detectors,
            on_start=self._speech_started,
            on_end=self._from_caller,
            screen=self._screen,
            language=language_of(parts.language),
        )
        self._monitors.insert(0, self.listener.echo)
        self.speaker = Speaker(
            parts.voice, lambda each: self._parts.voice_for(each), line, clock, self._monitors, self._voice_finished
        )
        self._events: deque[e.Event] = deque()
        self.finished: asyncio.Future[str] = asyncio.get_running_loop().create_future()  # with the reason
        self._alarm = Alarm(clock, lambda: self._tell(e.TimePassed()))
        self._state = ""
        self._held = False
        self._question: deque[str] = deque(maxlen=QUESTION_SENTENCES)
        self._intake = Intake(line, clock, self.floor, self.listener, on_sound=self._sound_came, on_key=self._key_came)
        stop = partial(self._silence, everything=True)
        self.gate = AnswerGate(self.session, agent, self._driver, line, clock, self._tell, stop, self.hang_up)

    def _engage(self, parts: Parts, party: Party) -> None:
        """Make what is one agent's own. A hand-off makes it anew."""
        agent, line, clock = parts.runtime.agent, self._line, self._clock
        self._agent, self._runtime, self._parts = agent, parts.runtime, parts
        self.session = parts.runtime.session(VOICE, party)
        self.session.languages.begin_in(parts.language)
        self.session.languages.on_switch = self._switch_language
        self.session.has_waiting_input = lambda: bool(self.floor.entries.waiting)
        redactors = [each.execute for each in agent.pre_processors if isinstance(each.execute, NumberRedactor)]
        self._recording: Recording | None = None
        if folder := parts.record_to:
            self._recording = Recording(folder, party, line.rate, clock.time(), redactors, self._hand_offs.count + 1)
            self._monitors.append(self._recording)
        self.session.record.recording = str(self._recording.path) if self._recording else None
        self._audience = Audience(party, line, clock, parts.watchers, self._recording, agent.client_metadata)
        self._driver = TurnDriver(
            agent,
            self.session,
            self._audience,
            parts.allow_dial,
            work=self.turns,
            play=self._say,
            silence=self._silence,
            tell=self._tell,
            on_withdrawal=self._hand_offs.withdraw,
        )
        self._transfers = Transfers(self.session, line, clock, parts.voice, self._monitors)

    @property
    def agent_name(self) -> str:
        return self._agent.name

    @property
    def ended(self) -> str:
        """Why the call ended, or nothing if it has not."""
        return self.finished.result() if self.finished.done() else ""

    def hang_up(self, reason: str = "caller hung up") -> None:
        if not self.ended:
            self.gate.close()
            if reason == TRANSFERRED and (due := self.floor.ending.due) and due.transfer:  # a line may say so too
                self.session.record.details["transferred_to"] = due.transfer.number
            self.finished.set_result(reason)
            if self._recording:
                self._recording.cleared(self._clock.time())
            self._audience.show({"type": "ended", "reason": reason})
            self._line.end()

    def _sound_came(self, pcm: bytes, now: float) -> None:
        self.gate.hear(pcm)
        if self._recording:
            # While the caller waits for a transfer or a hand-off, no guard will see if they say a card's number.
            is_hidden = self.floor.ended or self.floor.entries.is_secret(now)
            self._recording.heard(bytes(len(pcm)) if is_hidden else pcm, now)
        self._screen.heard(now)

    def _key_came(self, key: str) -> None:
        self._from_caller(e.KeyPressed(key))

    def _from_caller(self, event: e.Event) -> None:
        if self.gate.admits(event):
            self._tell(event)

    def _tell(self, event: e.Event) -> None:
        """Events that a command gives rise to wait until the commands before them have run."""
        self._events.append(event)
        if len(self._events) > 1:
            return
        try:
            while self._events and not self.ended:
                self._note(self._events[0])
                for command in self.floor.handle(self._events[0], self._clock.time()):
                    self._note(command)
                    self._obey(command)
                self._events.popleft()
        finally:
            self._events.clear()
        if not self.ended:
            self._alarm.set(self.floor.deadline if self.gate.is_open else None)
            state = "speaking" if self.floor.speaking else "thinking" if self.floor.thinking else "listening"
            if (state := "private" if self.floor.entries.private and state == "listening" else state) != self._state:
                self._state = state
                self._audience.show({"type": "state", "state": state})

    def _note(self, happening: e.Event | e.Command) -> None:
        if voids_confirmation(happening, self.floor):
            self.session.void_confirmation()

    def _obey(self, command: e.Command) -> None:
        match command:
            case e.PauseSpeech():
                self.session.model_loop.tools_may_start.clear()
                self.speaker.pause()
            case e.ResumeSpeech():
                self.session.model_loop.tools_may_start.set()
                self.speaker.resume()
            case e.Interrupt():
                self._driver.interrupt()
                self._silence()
            case e.Answer() | e.AnswerPrivately():
                self._driver.answer(command, self.listener.reading_s, " ".join(self._question))
                self._question.clear()
            case e.Commit():
                self._driver.commit()
            case e.MuteRecording(since) if self._recording:
                self._recording.mute_caller(since, self._clock.time())
            case e.SayPhrase(name):
                self._driver.say_phrase(name)
            case SendKeys(keys):
                self._say(self._intake.own_keys.sentences_for(keys, self.session.languages.current))
            case e.RefuseTransfer():
                self._driver.refuse_transfer()
            case e.End():
                self._leave(command)

    @abstractmethod
    def _leave(self, end: e.End) -> None:
        """Hang up, transfer or hand off."""

    def _say(self, sentences: list[Sentence]) -> None:
        if self.ended or not self.gate.may_speak:
            for sentence in sentences:
                sentence.on_over(sentence, "")
        else:
            self._question += (sentence.text for sentence in sentences if sentence.text)
            self._tell(e.VoiceStarted())
            self.speaker.say(sentences, self._driver.spelled)

    def _switch_language(self, language: str) -> None:
        log.info("call %s: switched to %s", self.id, language)
        self._parts.prepare(language)
        self.listener.switch_to(language_of(language), partial(self._parts.recognizer_for, language))

    def _silence(self, everything: bool = False) -> None:
        if self.speaker.interrupt(everything=everything):
            self._audience.show({"type": "interrupted"})

    def _voice_finished(self) -> None:
        self._tell(e.VoiceFinished())
        self.gate.voice_finished()

    def _speech_started(self) -> Expect:
        self._intake.speech_started()
        self._from_caller(e.SpeechStarted(self.speaker.seconds_left))
        self._screen.speech_started(self._clock.time())
        self.speaker.warm()
        expect, listed = self.floor.expect, self._runtime.rollout.chain.listen_for
        choices = choices_in(self.session.languages.current, expect)
        vocabulary = (*self._agent.vocabulary, *listed, *self._driver.vocabulary, *choices)
        return replace(expect, choices=choices, vocabulary=vocabulary, question=" ".join(self._question))
