"""Joins the floor's turns to the session's: begins, commits and interrupts them, and passes back what they ask for."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ringfence import TextMessage
from ringfence.api.actions import Effect, Say, Transfer, Withdraw
from ringfence.api.agent import AgentConfig
from ringfence.api.vocabulary import MAX_CALL_PHRASES
from ringfence.common.failure import Failure
from ringfence.common.tasks import Tasks
from ringfence.turns.control import CallControl
from ringfence.turns.failed_transfer import note_failed_transfer
from ringfence.turns.session import Session
from ringfence.turns.turn import Turn

from ..language.sentences import sentences_in
from ..language.speakable.lexicon import Lexicon
from ..language.yes_or_no import read_answer_in
from . import events as e
from .audience import Audience
from .responder import Responder
from .speaker import Sentence

log = logging.getLogger("ringfence")
MAX_SPELLED = 100  # the latest


class TurnDriver(CallControl):
    def __init__(
        self,
        agent: AgentConfig,
        session: Session,
        audience: Audience,
        allow_dial: tuple[str, ...],
        *,
        work: Tasks,
        play: Callable[[list[Sentence]], None],
        silence: Callable[[], object],
        tell: Callable[[e.Event], None],
        on_withdrawal: Callable[[Withdraw], None],
    ) -> None:
        self.work = work
        self.vocabulary: tuple[str, ...] = ()  # that this call has added
        self.spelled: Lexicon | None = None
        self._to_spell: deque[str] = deque(maxlen=MAX_SPELLED)
        self._agent, self._session, self._audience, self._allow_dial = agent, session, audience, allow_dial
        self._play, self._silence, self._tell, self._on_withdrawal = play, silence, tell, on_withdrawal
        self._responder: Responder | None = None
        self._question = ""  # which the latest turn answers
        self._responding: asyncio.Task[None] | None = None
        session.actions.control = self

    @property
    def _language(self) -> str:
        """An open turn may have set one that is not yet the call's."""
        return self._responder.turn.language if self._responder else self._session.languages.current

    # What the floor asks

    def say_phrase(self, name: str) -> None:
        text = getattr(self._session.languages.phrases(self._language), name)
        if name == "transfer_failed":  # the caller must hear it, and will answer it
            self.say(Say(text, interruptible=False), self._session.history.add_heard)
        else:  # on record, "one moment" would stand after the reply that it came before
            self.say(Say(text), None if name == "holding" else self._session.record.said)

    def refuse_transfer(self) -> None:
        note_failed_transfer(self._session, "failed")
        if self._responding and not self._responding.done():  # its reply may yet promise the transfer
            self._responding.add_done_callback(lambda _: self.say_phrase("no_transfer"))
        else:
            self.say_phrase("no_transfer")

    def answer(self, command: e.Answer | e.AnswerPrivately, recognition_s: float, question: str) -> None:
        if isinstance(command, e.AnswerPrivately):
            turn = self._session.begin_private(command.entry, command.digits)
        else:
            lost = Failure("it raised an error, or gave no answer") if command.lost else None
            language, is_typed = self._session.languages.current, command.input.source == "typed"
            self._question = self._question if command.continues else question
            expect = replace(command.expect, question=self._question)
            reader = partial(read_answer_in, language, expect, is_typed=is_typed)
            turn = self._session.begin(
                [TextMessage(command.text)], command.input, continues=command.continues, lost=lost, reader=reader
            )
        self._responder = responder = Responder(
            command.turn,
            turn,
            self._session,
            say=self._play,
            silence=self._silence,
            tell=self._tell,
            show=self._audience.show_turn,
        )
        if isinstance(command, e.Answer) and command.input.source == "spoken":
            responder.interruptible = command.interruptible
            responder.pause_s, responder.recognition_s = command.silence, recognition_s
        text = command.text if isinstance(command, e.Answer) else turn.transcript
        self._audience.show({"type": "transcript", "turn": command.turn, "text": text, "source": turn.input.source})
        self._responding = self.work.start(responder.respond())
        self._responding.add_done_callback(responder.settle)

    def commit(self) -> None:
        if self._responder:
            self._responder.turn.commit()

    def interrupt(self) -> None:
        if self._responding:
            self._responding.cancel()

    # What the session asks

    def say(self, speech: Say, on_heard: Callable[[str], None] | None) -> None:
        def over(sentence: Sentence, heard: str) -> None:
            if heard and on_heard and not sentence.is_apology:
                on_heard(heard)

        if speech.text and not self._audience.has_left:
            self._audience.show({"type": "said", "text": speech.text})
        language = speech.language or self._language
        texts = sentences_in(speech.text, language)
        self._play([Sentence(each, language, speech.interruptible, on_over=over) for each in texts])

    def pending(self, turn: Turn, effect: Effect) -> None:
        if self._responder and self._responder.turn is turn:
            self._tell(e.EffectPending(self._responder.number, effect))

    def committed(self, turn: Turn, effects: Sequence[Effect]) -> None:
        assert self._responder and self._responder.turn is turn  # the session commits a turn before the next begins
        self._responder.protect_apology()
        self._responder.committed.set()
        self._tell(e.Committed(self._responder.number, list(filter(self._permit, effects))))

    async def until_committed(self, turn: Turn) -> None:
        if turn.phase == "open" and (responder := self._responder):
            self._tell(e.CommitAwaited(responder.number))
            await responder.committed.wait()

    def apply(self, effect: Effect) -> None:
        if self._permit(effect):
            self._tell(effect)

    def add_vocabulary(self, phrases: Sequence[str]) -> None:
        self.vocabulary = tuple(dict.fromkeys((*self.vocabulary, *phrases)))[-MAX_CALL_PHRASES:]

    def spell(self, text: str) -> None:
        if text not in self._to_spell:
            self._to_spell.append(text)
            self.spelled = Lexicon({}, self._to_spell)

    def withdraw(self, withdrawal: Withdraw) -> None:
        self._on_withdrawal(withdrawal)
        if self._audience.recording:
            self._audience.recording.withdraw(withdrawal)

    def _permit(self, effect: Effect) -> bool:
        """A caller could talk a model into dialling any number."""
        if not (isinstance(effect, Transfer) and effect.is_models_choice):
            return True
        if effect.number == self._agent.transfer_to or effect.number.startswith(self._allow_dial):
            return True
        call_id = self._session.party.call_id
        log.warning(
            "call %s: refused a %s's transfer to a number that is not in --allow-dial", call_id, effect.asked_by
        )
        self.refuse_transfer()
        return False
