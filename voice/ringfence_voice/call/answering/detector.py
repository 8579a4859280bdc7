"""Decides who answered. Give `handle` each event with the time, act on the verdict that it returns, and send
TimePassed at `deadline`.

    listening ── a short greeting, or none ──> greeted ── a reply, or time ──> person
        ├── a machine's words or a beep ──> machine <──┘ (it talks on, or beeps)
        └── a long greeting, and no beep ──> asked ── a reply ──> greeted
                                               └── none, or more of the same ──> machine
    machine ── the beep, or silence ──> message ── voicemail ──> over
                                           └── screening ──> screened ── a short greeting ──> greeted
"""

import math
from dataclasses import dataclass
from typing import Literal

from ringfence.api.party import Outcome

from .. import events as e
from .wording import Machine, asks_to_wait, invites_reply, machine_in

SILENCE_S = 2.5  # before somebody who says nothing is greeted
RINGING_S, BETWEEN_RINGS_S = 0.8, 4.5  # a switchboard may answer, and then ring
SHORT_S, SHORT_PAUSE_S = 1.0, 0.7  # "Hello?"
LONGER_PAUSE_S = 1.3  # a recording's pauses between sentences are shorter
LONG_S, LONGEST_S = 5.0, 30.0  # of greeting, which few people reach, and none
ASK_AFTER_S = 2.5  # of silence after a long greeting, in which most recorders beep
ASKING_S, REPLY_WITHIN_S = 1.5, 5.0  # from the start of "Are you still there?"
BEEP_DUE_S = 3.0  # of silence, after which a machine is taken to have no beep
SCREENER_PAUSE_S = 1.2
AFTER_BEEP_S, AFTER_LONE_BEEP_S = 0.4, 1.5  # a beep before any words may only say that the call is recorded
TALKS_ON_WITHIN_S = 2.0  # a person who has been greeted listens for longer
BEEP_WITHIN_S = 4.5  # of the last words of somebody who has been greeted
PICK_UP_WITHIN_S = 45.0
GIVE_UP_AFTER_S = 120.0
NEVER = math.inf


@dataclass(frozen=True)
class Beeped:
    pass


@dataclass(frozen=True)
class MessageLeft:
    pass


Phase = Literal["listening", "asked", "greeted", "person", "machine", "message", "screened", "over"]
Verdict = Literal["ask", "greet", "fall silent", "leave message", "hang up"]


class AnswerDetector:
    def __init__(self, now: float, *, leaves_message: bool, within: float = NEVER) -> None:
        self.phase: Phase = "listening"
        self.machine: Machine | None = None
        self.has_left_message = False
        self._leaves_message, self._give_up_at = leaves_message, now + min(within, GIVE_UP_AFTER_S)
        self._due = now + SILENCE_S
        self._began: float | None = None  # the present sound
        self._words, self._spoken_s = "", 0.0
        self._beeped_at = self._talks_on_until = -NEVER
        self._may_start_again = self._is_long = False
        self._asking_until = -NEVER

    @property
    def outcome(self) -> Outcome:
        return "machine" if self.machine else "answered"

    @property
    def is_settled(self) -> bool:
        """Whether `outcome` is final."""
        return self.phase in ("person", "over") or self.machine == "voicemail"

    @property
    def at_rest(self) -> bool:
        """Nothing is about to happen, unless there is more to hear."""
        is_waiting = self.phase == "screened" and not self._spoken_s and self._began is None
        return is_waiting or self.phase in ("greeted", "person", "over")

    @property
    def deadline(self) -> float | None:
        if self.phase in ("person", "over"):
            return None
        return min(self._due if self._began is None else NEVER, self._give_up_at)

    def handle(self, event: e.Event | Beeped | MessageLeft, now: float) -> Verdict | None:
        if self.phase in ("person", "over"):
            return None
        match event:
            case e.SpeechStarted():
                self._began = now
            case e.SpeechEnded() if self._began is not None:
                began, self._began = self._began, None
                return self._hear(event, began, max(now - event.silence, began))
            case Beeped():
                return self._hear_beep(now)
            case e.KeyPressed() | e.Typed() if self.phase in ("listening", "asked", "screened", "greeted"):
                verdict = None if self.phase == "greeted" else self._greet(now)
                self.phase = "person"
                return verdict
            case MessageLeft() if self.phase == "message":
                self.has_left_message = True
                if self.machine == "voicemail":
                    return self._hang_up()
                self.phase, self._give_up_at = "screened", now + PICK_UP_WITHIN_S
                self._words, self._spoken_s, self._began = "", 0.0, None
            case e.TimePassed() if self.deadline is not None and now >= self.deadline:
                return self._time_passed(now)
        return None

    def _hear(self, heard: e.SpeechEnded, began: float, ended: float) -> Verdict | None:
        if self.phase == "message":
            return None
        is_beep = began <= self._beeped_at and ended <= self._beeped_at + AFTER_BEEP_S
        if heard.sound == "noise" or (is_beep and heard.sound != "words"):
            if self.phase == "listening" and not (self._spoken_s or is_beep) and ended - began >= RINGING_S:
                self._due = ended + BETWEEN_RINGS_S
            return None
        if self.phase == "greeted" and began > self._talks_on_until and heard.sound in ("words", "backchannel"):
            self.phase = "person"
            return None
        words = heard.input.words or heard.text
        if self.phase == "asked" and ended <= self._asking_until and not invites_reply(words):
            return None  # it may be our own echo, and is no reply
        self._words, self._spoken_s = f"{self._words} {words}"[-1000:], self._spoken_s + max(ended - began, 0.1)
        machine = machine_in(self._words, are_first_words=self.phase != "greeted")
        if self.phase == "greeted" and not machine:
            self._talks_on_until, self._due = ended + TALKS_ON_WITHIN_S, ended + BEEP_WITHIN_S
            return None
        if self.phase == "screened" and machine != "voicemail" and (machine or asks_to_wait(words)):
            self._words, self._spoken_s, self._due = "", 0.0, NEVER  # such as "Thanks. Please stay on the line."
            return None
        self._is_long = self._spoken_s >= LONG_S and not invites_reply(words)
        is_too_long = self._is_long and (self.phase == "asked" or self._spoken_s >= LONGEST_S)
        if machine or is_too_long or self.phase == "machine":
            kind = machine or self.machine or "voicemail"
            pause = AFTER_BEEP_S if is_beep else SCREENER_PAUSE_S if kind == "screening" else BEEP_DUE_S
            return self._found(kind, max(ended, self._beeped_at) + pause)  # in noise, a beep is not heard as speech
        is_brief = self._spoken_s <= SHORT_S or invites_reply(words)
        self._beeped_at = self._beeped_at if is_beep else -NEVER
        self._due = ended + (ASK_AFTER_S if self._is_long else SHORT_PAUSE_S if is_brief else LONGER_PAUSE_S)
        return None

    def _hear_beep(self, now: float) -> Verdict | None:
        has_spoken = bool(self._spoken_s) or (self._began is not None and now - self._began > SHORT_S + RINGING_S)
        self._beeped_at = now
        if self.phase == "message":
            if self._may_start_again:  # the recorder missed the start
                self.phase, self._due, self._began = "machine", now + AFTER_BEEP_S, None
                return "fall silent"
        elif has_spoken or self.phase != "listening":
            kind = self.machine if self.phase == "machine" and self.machine else "voicemail"
            return self._found(kind, now + AFTER_BEEP_S)
        else:
            self._due = now + AFTER_LONE_BEEP_S
        return None

    def _time_passed(self, now: float) -> Verdict | None:
        if self.phase == "greeted":
            self.phase = "person"
            return None
        if now >= self._give_up_at:
            self.machine = self.machine or "voicemail"
            return self._hang_up()
        if self.phase == "machine":
            self._may_start_again = self._beeped_at == -NEVER
            self.phase, self._due, self._give_up_at = "message", NEVER, now + GIVE_UP_AFTER_S
            return "leave message"
        if self._beeped_at > -NEVER or (self.phase == "asked" and not self._spoken_s):
            return self._found("voicemail", now)
        return self._ask(now) if self._is_long else self._greet(now)

    def _ask(self, now: float) -> Verdict:
        """Length alone does not tell a receptionist from a recording. The question gives nothing away."""
        self.phase, self._spoken_s, self._is_long = "asked", 0.0, False
        self._asking_until, self._due = now + ASKING_S, now + REPLY_WITHIN_S
        return "ask"

    def _found(self, machine: Machine, due: float) -> Verdict | None:
        may_be_speaking = self.phase in ("asked", "greeted")
        self.phase, self.machine, self._due = "machine", machine, due
        if not self._leaves_message:
            return self._hang_up()
        return "fall silent" if may_be_speaking else None

    def _greet(self, now: float) -> Verdict:
        self.phase, self.machine = "greeted", None
        self._talks_on_until, self._due = now + TALKS_ON_WITHIN_S, now + BEEP_WITHIN_S
        return "greet"

    def _hang_up(self) -> Verdict:
        self.phase = "over"
        return "hang up"
