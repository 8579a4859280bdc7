"""Turn-taking. Give `handle` each event with the time, run the commands that it returns, and send
TimePassed at `deadline`.

    listening ── a turn ──> thinking ── reply ──> speaking ── heard ──> listening

Any sound from the caller pauses the agent at once. What it meant is settled when it ends: noise and backchannels
resume the reply, words soon after the last ones supersede that turn, and other words interrupt. Input that does not
continue an open turn waits until the turn is committed, so that it meets what the turn asked for. Results carry their
turn's number, so late ones change nothing. After End the floor is inert, until a hand-off or a failed transfer.
"""

from dataclasses import replace

from ringfence import Input
from ringfence.api.actions import Effect, EnterPrivately, Expect, HandOff, HangUp, SendKeys, Transfer
from ringfence.api.call import MAX_DIGITS, PRIVATE_ENTRY

from ..language.answers import digits_in
from . import events as e
from .ending import HANDED_OFF, TRANSFERRED
from .entries import Entry
from .floor_state import NEVER, FloorState
from .number_requests import without_number
from .turn_status import CONTINUATION_S, CallerSpeech, TurnStatus

Commands = list[e.Command]


class Floor(FloorState):
    def handle(self, event: e.Event, now: float) -> Commands:
        if self.ended and not self.ending.is_undone_by(event):
            return []
        commands, turn = self._react(event, now), self._turn
        if turn.committed and turn.failed is not None:
            if turn.failed:  # the apology asks for the same answer again
                self._spill.turn_failed()
                self.expect = turn.expect if self.expect == Expect() else self.expect
            commands += self._count(turn.failed)
            turn.failed = None
        commands += [e.SayPhrase("repeat")] * (self.at_rest and not self.ending.due and self._prompts.take_repeat())
        self.speaking |= any(isinstance(each, e.SayPhrase | SendKeys) for each in commands)
        if not (self.thinking or self.speaking):
            if not self.entries.waiting:
                self._spill.answered(aloud=turn.replied)
            if self.ending.due:
                self.ended = True
                return [*commands, self.ending.due]
            if self.entries.waiting and turn.committed and not self._caller:
                commands += self._submit(self._screen(self.entries.waiting.popleft(), now), now)  # perhaps private now
        if not (self._continuing or self._turn.may_be_continued(now, NEVER if self.speaking else 0)):
            commands += self._commit()
        return [command for command in commands if not (self._held and command == e.ResumeSpeech())]

    def _react(self, event: e.Event, now: float) -> Commands:
        turn = self._turn
        match event:
            case e.SpeechStarted() | e.SpeechEnded() | e.KeyPressed() | e.Typed() if self.ending.due:
                pass
            case e.SpeechStarted(reply_left):
                self._caller = CallerSpeech(now, reply_left)
                if turn.is_keyed:  # the sound may be the keys' own tones
                    return [e.PauseSpeech()]
                self._continuing = turn.may_be_continued(now, reply_left)
                return [e.PauseSpeech()] if self._continuing else [*self._commit(), e.PauseSpeech()]
            case e.SpeechEnded() if self._caller:
                return self._hear(event, self._caller, now)
            case e.KeyPressed(key) if self._keypad.is_stray(key, now):
                return self._commit() if turn.is_keyed else []
            case e.KeyPressed():
                return self._press(event, now) if turn.is_keyed or not turn.is_open else self._after_commit(event)
            case e.Typed() if turn.is_open:
                return self._after_commit(event)
            case e.Typed(text):
                return self._enter(Entry(text, Input("typed", text), now), now)
            case e.Typing():
                self._prompts.caller_is_there(now)
            case e.KeyErased():
                self._keypad.erase(now)
                self._prompts.caller_is_there(now)
            case e.ReplyStarted(turn.number):
                turn.replied = True
            case e.TurnSettled(turn.number, failed) if self.thinking:
                turn.settled, turn.failed = True, failed
                self._prompts.restart_idle(now)
            case e.EffectPending(turn.number, effect):
                turn.pending.append(effect)
            case e.CommitAwaited(turn.number):
                turn.awaits_commit = True
                self._prompts.holding_at += CONTINUATION_S
            case e.Committed():
                return self._committed(event, now)
            case e.VoiceStarted():
                self.speaking = True
            case e.VoiceFinished():
                self.speaking = False
                self._prompts.voice_finished(now)
            case e.TimePassed():
                return self._time_passed(now)
            case e.Held(on) if on != self._held and not self.ending.due:
                self._held = on
                self._prompts.restart_idle(now)
                return [e.PauseSpeech()] if on else [] if self._caller else [e.ResumeSpeech()]
            case e.Dismissed() if not self.ending.due:
                return self._cut_short("server stopped")
            case e.MachineFound():
                self.ending.due = None
            case e.TransferFailed() if self.ended or not self.ending.due:  # or it failed in another process
                self.ended = False
                self.ending.transfer_failed()
                return self._give_up() or [e.SayPhrase("transfer_failed")]
            case e.HandedOff(transfer_to) if self.ended:
                self.ended, self.expect, self.entries.private = False, Expect(), None
                self.ending.handed_off(transfer_to)
                self._prompts.restart_idle(now)
            case e.HandOffRefused() if self.ended:
                self.ended, self.ending.due = False, None
                self._prompts.restart_idle(now)
            case Expect() | EnterPrivately() | HangUp() | HandOff() | SendKeys() | Transfer():
                return self._apply(event)
        return []

    # Committing

    def _commit(self) -> Commands:
        was_open, self._turn.open_until, self._continuing = self._turn.is_open, None, False
        return [e.Commit(self._turn.number)] * was_open

    def _after_commit(self, event: e.Event) -> Commands:
        self._held_back = event
        return self._commit()

    def _committed(self, event: e.Committed, now: float) -> Commands:
        if event.turn == self._turn.number:
            self._commit()  # a tool commits a turn without being asked
            self._turn.committed = True
            if self.expect is self._turn.expect and not self.entries.private:
                self.expect = Expect()
        commands = [command for effect in event.effects for command in self._apply(effect)]
        held_back, self._held_back = self._held_back, None
        return commands + (self._react(held_back, now) if held_back else [])

    def _apply(self, effect: Effect) -> Commands:
        match effect:
            case Expect():
                self.expect = effect
            case EnterPrivately(digits=digits):
                self.entries.private, self.expect = effect, Expect(digits=digits or MAX_DIGITS)
            case HangUp():
                return self._close(e.End("agent hung up"))
            case HandOff():
                return self._close(e.End(HANDED_OFF, hand_off=effect))
            case Transfer():
                return self._close(e.End(TRANSFERRED, effect)) if self.ending.transfers_left else [e.RefuseTransfer()]
        return [effect] if isinstance(effect, SendKeys) else []

    # The caller's input

    def _hear(self, heard: e.SpeechEnded, speech: CallerSpeech, now: float) -> Commands:
        if heard.has_gap:
            return self._hear_with_gap(heard, speech.began, now)
        turn, over_agent = self._turn, self.thinking or speech.is_over_reply
        is_turn = heard.sound in ("words", "lost") or (heard.sound == "backchannel" and not over_agent)
        if heard.sound == "unclear" and self.expect.is_number and not over_agent:
            is_turn = self._requests.is_in_doubt(heard, self.expect)
        is_private = self.entries.private or (turn.wants_private_entry and digits_in(heard.text))
        if is_turn and turn.is_open and (turn.is_keyed or is_private or not self._continuing):
            return self._after_commit(heard)
        commands = self._take_speech(heard, speech.began, now) if is_turn else []
        if heard.sound == "unclear" and not is_turn and (self._continuing or not over_agent):
            self._prompts.owe_repeat(is_tones=bool(self._keypad.keys) or self._keypad.is_warm(now))
        self._caller, self._continuing = None, self._continuing and self._turn.is_keyed
        return [*commands, e.ResumeSpeech()]

    def _hear_with_gap(self, heard: e.SpeechEnded, began: float, now: float) -> Commands:
        """These were words, so they are asked for again even if they were said over the agent."""
        is_private = self.entries.private
        commands: Commands = [e.MuteRecording(began)] * bool(is_private or digits_in(heard.text))  # no guard sees it
        if is_private:
            commands += self._doubt(heard, began, now)
        else:
            self._prompts.owe_repeat(is_tones=False)
        self._caller, self._continuing = None, self._continuing and self._turn.is_keyed
        return [*commands, e.ResumeSpeech()]

    def _take_speech(self, heard: e.SpeechEnded, began: float, now: float) -> Commands:
        ended, lost = now - heard.silence, heard.sound == "lost"
        may_ask = self.expect.is_number or not (self._continuing or self._spill.runs_on(began))
        if may_ask and self._requests.is_in_doubt(heard, self.expect):
            return [e.MuteRecording(began), *self._doubt(heard, began, now)]  # no guard will see if it is a card
        if (private := self.entries.private) and not lost:
            if not (digits := digits_in(heard.text)):
                return self._enter(Entry("", heard.input, began), now)
            if self._spill.runs_on(began):  # more of the last entry, and no second try
                return [e.MuteRecording(began)]
            entry = self.entries.dictate(digits, ended, private)
            return [e.MuteRecording(began), *(self._enter(entry, ended) if entry else [])]
        text = self._spill.mask(heard.text, began)
        muting: Commands = [e.MuteRecording(began)] * (text != heard.text)
        if text == PRIVATE_ENTRY and (self.thinking or self.speaking):
            return muting
        input = Input("spoken", text, heard.input.confidence) if muting else heard.input
        input = replace(input, expected_digits=self.expect.digits)
        continues, number = self._continuing, self._begin_turn(ended)
        answer = e.Answer(number, text, input, continues, not heard.cut_off, heard.silence, lost, self.expect)
        return [*muting, e.Interrupt(), answer, *(self._commit() if heard.cut_off else [])]

    def _doubt(self, heard: e.SpeechEnded, began: float, now: float) -> Commands:
        phrase = None if self._continuing else self._requests.ask_again(heard)
        if self.entries.private:
            self._keypad.take()
        elif not phrase:  # the agent must decide what to do
            return self._take_speech(without_number(heard), began, now)
        asking = [e.SayPhrase(phrase)] if phrase else self._count(failed=True) or [e.SayPhrase("use_keypad")]
        return [*[e.Interrupt()] * (not self.thinking), *asking]

    def _press(self, event: e.KeyPressed, now: float) -> Commands:
        turn, runs_on = self._turn, self._turn.is_open and not self._continuing
        if runs_on and (turn.wants_private_entry or not turn.may_be_continued(now, 0)):
            return self._after_commit(event)
        self._continuing = turn.is_open
        interrupts = runs_on or (self.speaking and not (self.thinking or self._keypad.keys))
        entry = self.entries.press(event.key, now, self.expect.digits)
        return [*[e.Interrupt()] * interrupts, *(self._enter(entry, now) if entry else [])]

    def _enter(self, entry: Entry, now: float) -> Commands:
        if self.entries.private and not digits_in(entry.text):
            return [] if self.thinking or self.speaking else self._count(failed=True) or [e.SayPhrase("use_keypad")]
        entry = self._screen(replace(entry, input=replace(entry.input, expected_digits=self.expect.digits)), now)
        if not self._continuing and (self.thinking or self.entries.waiting):
            self.entries.queue(entry)
            return []
        return [e.Interrupt(), *self._submit(entry, now)]

    def _screen(self, entry: Entry, now: float) -> Entry:
        screened = self.entries.screen(entry, now)
        self.expect = self.expect if screened.private is entry.private else Expect()
        return screened

    def _submit(self, entry: Entry, now: float) -> Commands:
        continues, number = self._continuing, self._begin_turn(now, bool(entry.private))
        self._turn.is_keyed = entry.may_run_on
        return entry.commands(number, continues, self.expect) + ([] if entry.may_run_on else self._commit())

    def _begin_turn(self, since: float, is_private: bool = False) -> int:
        self._turn, self._continuing = TurnStatus(self._turn.number + 1, self.expect, since + CONTINUATION_S), False
        self._prompts.turn_began(since)
        self._requests.clear()
        if not is_private:
            self._spill.moved_on()
        return self._turn.number

    # Waiting and ending

    def _count(self, failed: bool) -> Commands:
        self.ending.count(failed)
        return self._give_up()

    def _give_up(self) -> Commands:
        return [*self._close(last[0]), e.SayPhrase(last[1])] if (last := self.ending.after_failures()) else []

    def _time_passed(self, now: float) -> Commands:
        if now >= self._limit_at:
            return self._cut_short("time limit")
        if now >= self._keys_due:
            return self._enter(Entry.keyed(self._keypad.take()), now)
        if self.thinking and not (self.speaking or self._caller) and now >= self._prompts.holding_at:
            return [e.SayPhrase(self._prompts.holding(now))]
        if self.at_rest and now >= self._prompts.idle_at:
            phrase = self._prompts.idle(now)
            return [e.SayPhrase(phrase)] if phrase else [*self._close(e.End("idle")), e.SayPhrase("goodbye")]
        return []

    def _cut_short(self, reason: str) -> Commands:
        self._turn.settled, self._limit_at = True, NEVER
        return [*self._close(e.End(reason)), e.Interrupt(), e.SayPhrase("goodbye")]

    def _close(self, end: e.End) -> Commands:
        """Stop listening, and end once all has been said."""
        self.ending.due, self._caller, self._held = self.ending.due or end, None, False
        self.entries.clear()
        return [*self._commit(), e.ResumeSpeech()]
