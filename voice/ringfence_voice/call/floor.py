"""Turn-taking. Give `handle` each event with the time, run the commands that it returns, and send
TimePassed at `deadline`.

    listening ── a turn ──> thinking ── reply ──> speaking ── heard ──> listening

Any sound from the caller pauses the agent at once. What it meant is settled when it ends: noise and
"mm-hm" resume the reply, words soon after the last ones are joined to them, and other words interrupt.
Results carry their turn's number, so late ones change nothing. After End the floor is inert, unless
that was a transfer and it fails.
"""

import math
import re
from collections import deque

from ringfence import Input, Pacing
from ringfence.api.actions import EnterPrivately, Expect, HangUp, Transfer
from ringfence.api.call import MAX_DIGITS

from . import events as e

CONTINUATION_S = 1.5  # speech that starts this soon after a turn's last word is more of that turn
NEARLY_DONE_S = 0.9  # with so little of a reply left, the caller is answering it
HOLDING_EVERY_S = 7.0
PRIVATE_KEY_GAP_S = 6.0
STRAY_KEY_S = 1.5
MAX_FAILURES = 3
MAX_REPEAT_REQUESTS = 2
MAX_WAITING = 8
NEVER = math.inf


class Floor:
    def __init__(self, pacing: Pacing, now: float, transfer_to: str | None = None, can_transfer: bool = False) -> None:
        self.expect = Expect()
        self.private: EnterPrivately | None = None
        self.thinking = False
        self.speaking = False
        self.ended = False
        self._pacing = pacing
        self._fallback = transfer_to if can_transfer else None
        self._can_transfer = can_transfer
        self._turn = 0
        self._replied = self._held = False
        self._last_word_at: float | None = None  # of the current turn, while more can be joined to it
        self._caller: e.SpeechStarted | None = None
        self._continues = False
        self._keys = ""
        self._waiting: deque[tuple[str, Input, EnterPrivately | None]] = deque()
        self._stray_keys = ("", 0.0)  # which keys to ignore after an entry, and until when
        self._secret_until = -NEVER
        self._failures = self._repeat_requests = self._idle_prompts = 0
        self._closing: e.End | None = None
        self._keys_at = self._holding_at = NEVER
        self._idle_at = now + pacing.idle_after
        self._limit_at = now + pacing.max_call

    @property
    def at_rest(self) -> bool:
        return not (self.thinking or self.speaking or self._caller or self._keys or self._waiting)

    def is_secret(self, now: float) -> bool:
        """During a private entry, and while its last key's tone may still be sounding."""
        return self.private is not None or now < self._secret_until

    @property
    def replying(self) -> bool:
        return self._replied and self.speaking and not self._caller

    @property
    def deadline(self) -> float | None:
        if self.ended:
            return None
        if self._held:
            return None if self._limit_at == NEVER else self._limit_at
        silent = self.thinking and not (self.speaking or self._caller)
        times = (
            self._keys_at,
            self._limit_at,
            self._holding_at if silent else NEVER,
            self._idle_at if self.at_rest else NEVER,
        )
        return None if min(times) == NEVER else min(times)

    def handle(self, event: e.Event, now: float) -> list[e.Command]:
        if self.ended and not (isinstance(event, e.TransferFailed) and self._closing and self._closing.transfer_to):
            return []
        commands = [command for command in self._react(event, now) if not (self._held and command == e.ResumeSpeech())]
        self.speaking = self.speaking or any(isinstance(command, e.SayPhrase) for command in commands)
        if not (self.thinking or self.speaking):
            if self._closing:
                self.ended = True
                commands.append(self._closing)
            elif self._waiting and not self._caller:
                commands += self._submit(*self._waiting.popleft(), now)
        return commands

    def _react(self, event: e.Event, now: float) -> list[e.Command]:
        match event:
            case e.SpeechStarted() | e.SpeechEnded() | e.KeyPressed() | e.Typed() if self._closing:
                pass
            case e.SpeechStarted():
                self._caller, self._continues = event, self._is_continuation(event, now)
                return [e.PauseSpeech()]
            case e.SpeechEnded() if self._caller:
                began, self._caller = self._caller, None
                return [*self._hear(event, began, now), e.ResumeSpeech()]
            case e.KeyPressed(key):
                return self._press(key, now)
            case e.Typed(text):
                return self._enter(text, Input("typed", text), now)
            case e.ReplyStarted(self._turn):
                self._replied = True
            case e.TurnFinished(self._turn, failed) if self.thinking:
                self.thinking, self._idle_at = False, now + self._pacing.idle_after
                return self._count(failed)
            case e.VoiceStarted():
                self.speaking = True
            case e.VoiceFinished():
                self.speaking, self._idle_at = False, now + self._pacing.idle_after
                self._holding_at = max(self._holding_at, now + self._pacing.holding_after)
            case e.TimePassed():
                return self._time_passed(now)
            case e.Held(on) if on != self._held and not self._closing:
                self._held, self._idle_at = on, now + self._pacing.idle_after
                return [e.PauseSpeech()] if on else [] if self._caller else [e.ResumeSpeech()]
            case e.Dismissed() if not self._closing:
                return self._cut_short("server stopped")
            case e.TransferFailed() if self.ended:
                self.ended, self._closing, self._can_transfer, self._fallback = False, None, False, None
                return self._count(failed=self._failures >= MAX_FAILURES) or [e.SayPhrase("no_transfer")]
            case Expect():
                self.expect = event
            case EnterPrivately(digits=digits):
                self.private, self.expect = event, Expect(digits=digits or MAX_DIGITS)
            case HangUp():
                return self._close(e.End("agent hung up"))
            case Transfer(number):
                return self._close(e.End("transferred", number)) if self._can_transfer else [e.SayPhrase("no_transfer")]
        return []

    def _is_continuation(self, speech: e.SpeechStarted, now: float) -> bool:
        if self._last_word_at is None:
            return False
        if self.thinking and not self._replied:
            return True
        return now - self._last_word_at < CONTINUATION_S and (self.thinking or speech.reply_left > 0.3)

    def _hear(self, heard: e.SpeechEnded, began: e.SpeechStarted, now: float) -> list[e.Command]:
        over_agent = self.thinking or began.reply_left > NEARLY_DONE_S
        if heard.sound == "noise" or (heard.sound != "words" and over_agent):
            return []
        if heard.sound == "unclear":
            self._repeat_requests += 1
            keying = self._keys or now < self._stray_keys[1]  # the sound was the keys' own tones
            return [] if keying or self._repeat_requests > MAX_REPEAT_REQUESTS else [e.SayPhrase("repeat")]
        if self.private:
            return self._enter(heard.text, heard.input, now)
        turn = self._begin_turn(now - heard.silence)
        if heard.sound == "lost":
            return [e.Interrupt(), e.Answer(turn, "", heard.input, silence=heard.silence, lost=True)]
        self._last_word_at = None if heard.cut_off else now - heard.silence
        return [
            e.Interrupt(),
            e.Answer(turn, heard.text, heard.input, self._continues, not heard.cut_off, heard.silence),
        ]

    def _press(self, key: str, now: float) -> list[e.Command]:
        stray, until = self._stray_keys
        if key in stray and now < until and not self._keys:
            self._stray_keys = (stray, now + STRAY_KEY_S)
            self._secret_until = now + STRAY_KEY_S if self.is_secret(now) else self._secret_until
            return []
        commands: list[e.Command] = [e.Interrupt()] if self.speaking and not (self.thinking or self._keys) else []
        self._keys += key
        self._keys_at = now + (PRIVATE_KEY_GAP_S if self.private else self._pacing.key_gap)
        if key == "#" or len(self._keys) >= (self.expect.digits or MAX_DIGITS):
            # A digit too many after a private entry is still part of the secret.
            self._stray_keys = ("0123456789*#" if self.private and key != "#" else "#", now + STRAY_KEY_S)
            return commands + self._finish_keys(now)
        return commands

    def _finish_keys(self, now: float) -> list[e.Command]:
        keys, self._keys, self._keys_at = self._keys, "", NEVER
        return self._enter(keys.removesuffix("#") or keys, Input("keyed", keys), now)

    def _enter(self, text: str, heard: Input, now: float) -> list[e.Command]:
        """Take keyed, typed or private input. None of it is joined, and none cuts a turn short."""
        private = self.private
        if private:
            if not (text := re.sub(r"[^0-9]", "", text)):
                busy = self.thinking or self.speaking
                return [] if busy else self._count(failed=True) or [e.SayPhrase("use_keypad")]
            self.private, self.expect, self._secret_until = None, Expect(), now + STRAY_KEY_S
        if self.thinking or self._waiting:
            if len(self._waiting) < MAX_WAITING:
                self._waiting.append((text, heard, private))
            return []
        return [e.Interrupt(), *self._submit(text, heard, private, now)]

    def _submit(self, text: str, heard: Input, private: EnterPrivately | None, now: float) -> list[e.Command]:
        if self.private and not private and text.isdigit():  # keyed ahead of the request for it
            private, self.private = self.private, None
        turn = self._begin_turn(now)
        return [e.AnswerPrivately(turn, private.handler, text) if private else e.Answer(turn, text, heard)]

    def _begin_turn(self, since: float) -> int:
        self._turn += 1
        self.thinking, self._replied, self._last_word_at = True, False, None
        self._repeat_requests = self._idle_prompts = 0
        self._holding_at = since + self._pacing.holding_after
        if not self.private:
            self.expect = Expect()
        return self._turn

    def _count(self, failed: bool) -> list[e.Command]:
        self._failures = self._failures + 1 if failed else 0
        if self._failures < MAX_FAILURES or self._closing:
            return []
        if self._fallback:
            return [*self._close(e.End("transferred", self._fallback)), e.SayPhrase("transfer")]
        return [*self._close(e.End("too many failures")), e.SayPhrase("give_up")]

    def _time_passed(self, now: float) -> list[e.Command]:
        if now >= self._limit_at:
            return self._cut_short("time limit")
        if now >= self._keys_at:
            return self._finish_keys(now)
        if self.thinking and not (self.speaking or self._caller) and now >= self._holding_at:
            self._holding_at = now + HOLDING_EVERY_S
            return [e.SayPhrase("holding")]
        if self.at_rest and now >= self._idle_at:
            self._idle_at, self._idle_prompts = now + self._pacing.idle_after, self._idle_prompts + 1
            if self._idle_prompts == 1:
                return [e.SayPhrase("idle")]
            return [*self._close(e.End("idle")), e.SayPhrase("goodbye")]
        return []

    def _cut_short(self, reason: str) -> list[e.Command]:
        return [e.Interrupt(), *self._close(e.End(reason), abandon=True), e.SayPhrase("goodbye")]

    def _close(self, end: e.End, abandon: bool = False) -> list[e.Command]:
        """Stop listening, and end once all has been said."""
        self._closing = self._closing or end
        self._caller, self._keys, self._keys_at, self._held = None, "", NEVER, False
        self._waiting.clear()
        if abandon:
            self.thinking, self._limit_at = False, NEVER
        return [e.ResumeSpeech()]
