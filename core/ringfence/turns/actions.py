"""Carrying out what user code asks of its call, or keeping it until its turn commits."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from ..api.actions import Action, AddVocabulary, Effect, EnterPrivately, Say, SetLanguage, Spell, Transfer, Withdraw
from ..api.call import VOICE
from ..common.tasks import Tasks
from ..versions.processor_chain import POST, PRE, ProcessorChain, ProcessorInfo
from .control import CallControl
from .history import History
from .jobs import Job
from .languages import Languages
from .processing import Processing, Withheld
from .tool_runs import ToolRuns


class Actions:
    def __init__(
        self,
        languages: Languages,
        channel: str,
        history: History,
        processing: Processing,
        runs: ToolRuns,
        work: Tasks,
        chain: Callable[[], ProcessorChain],
    ) -> None:
        self.control = CallControl()
        self._languages, self._is_call = languages, channel == VOICE
        self._history, self._processing = history, processing
        self._runs, self._work, self._chain = runs, work, chain
        self._in_order = asyncio.Lock()
        self._saying: asyncio.Task[None] | None = None
        self._held: dict[str, list[tuple[Job, Action]]] = {}

    def hold(self, hook: str) -> None:
        """Keep back this hook's speech and effects, until `release`."""
        self._held.setdefault(hook, [])

    def release(self, hook: str) -> list[tuple[Job, Action]]:
        """What was kept back, to be taken or dropped."""
        return self._held.pop(hook, [])

    def take(self, job: Job, action: Action) -> None:
        if isinstance(action, Say):
            language = job.turn.language if job.turn else self._languages.current
            action = replace(action, language=action.language or language)
        if job.kind == "hook" and job.name in self._held and isinstance(action, Say | Effect):
            self._held[job.name].append((job, action))
            return
        if job.turn and not isinstance(action, Spell | SetLanguage):  # which are no answer
            job.turn.actions_asked += 1
        match action:
            case Withdraw():
                self._withdraw(job, action)
            case AddVocabulary(phrases):
                self.control.add_vocabulary(phrases)
            case Spell(text):
                self.control.spell(text)
            case SetLanguage(language):
                (job.turn.set_language if job.turn else self._languages.switch_to)(language)
            case Say():
                self._say(job, action)
            case EnterPrivately():
                if job.kind == "tool":
                    self._runs.note_private_entry()
                self._apply(job, replace(action, snapshot=job.snapshot))
            case Transfer():
                self._apply(job, replace(action, asked_by=job.kind))
            case _:
                self._apply(job, action)

    async def all_said(self) -> None:
        """So that a reply comes after what was asked to be said before it."""
        if self._saying and not self._saying.done():
            await asyncio.wait([self._saying])

    async def postprocessed(self, text: str, by_model: bool) -> str:
        """For words that belong to no turn. The model's pass every postprocessor, and others the required ones.

        Raises Withheld.
        """
        rewriters = [each for each in self._chain().of_kind(POST) if by_model or each.required]
        return await self._processing.postprocess(rewriters, None, text)

    def _apply(self, job: Job, effect: Effect) -> None:
        if job.turn is None or job.turn.phase == "committed":
            self.control.apply(effect)
        elif job.turn.phase == "open":
            job.turn.defer(effect)
            self.control.pending(job.turn, effect)

    def _withdraw(self, job: Job, withdrawal: Withdraw) -> None:
        """At once, since this turn's own request to the model must not hold the text."""
        for exchange in list(self._history.recent)[::-1][: withdrawal.turns]:
            exchange.rewrite(withdrawal.apply)
            if job.turn:
                job.turn.withdrawn_from.append(exchange)
        self.control.withdraw(withdrawal)

    def _say(self, job: Job, speech: Say) -> None:
        redactors = [each for each in self._chain().of_kind(POST) if each.required]
        if redactors and self._is_call and job.kind != POST:
            if job.turn:
                job.turn.hold()
            self._saying = self._work.start(self._say_checked(job, speech, redactors))
        else:
            self._speak(job, speech)

    async def _say_checked(self, job: Job, speech: Say, redactors: list[ProcessorInfo]) -> None:
        turn, apology = job.turn, self._languages.phrases(speech.language).apology
        try:
            async with self._in_order:
                self._speak(job, replace(speech, text=await self._processing.postprocess(redactors, turn, speech.text)))
        except Withheld as withheld:
            if turn and not turn.delivered:
                turn.fail(apology, failedPostprocessor=withheld.name)
            else:
                self.control.say(Say(apology, language=speech.language), None)
        finally:
            if turn:
                turn.release()

    def _speak(self, job: Job, speech: Say) -> None:
        if job.turn is None:
            self.control.say(speech, self._history.add_heard)
        elif job.turn.phase != "superseded":
            # A preprocessor's words may quote what it has not passed, so the model is not told of them.
            self.control.say(speech, None if job.kind == PRE else job.turn.exchange.add_heard)
