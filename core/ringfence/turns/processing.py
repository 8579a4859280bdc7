"""Running a turn's processors, in order. This is where a turn fails closed."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any

from ..api.agent import AgentConfig
from ..api.call import VOICE
from ..api.messages import ChatMessage, dump_message, text_of
from ..api.on_failure import OnFailure
from ..api.results import Block, parse_verdict
from ..common.failure import Failure
from ..versions.processor_chain import ProcessorInfo
from ..workers.pool import NoWorker
from .history import History
from .jobs import Job, JobRunner
from .turn import Turn


class Withheld(Exception):
    """A required postprocessor failed, so the text must not be sent."""

    def __init__(self, name: str) -> None:
        self.name = name


class Processing:
    def __init__(self, agent: AgentConfig, jobs: JobRunner, history: History) -> None:
        self._agent, self._jobs, self._history = agent, jobs, history
        self.has_lost_the_past = False  # the user's state and earlier turns, by which a guard may decide

    async def preprocess(self, guards: Sequence[ProcessorInfo], turn: Turn) -> None:
        """Blocks the turn, fails it, or puts in its exchange what the model may be asked."""
        messages: Sequence[ChatMessage] = turn.messages
        turn.exchange.checked[""], prompt = text_of(messages), self._history.prompt()
        for index, guard in enumerate(guards):
            began, before = time.perf_counter(), {"prompt": prompt, "earlier": self._history.earlier(guard.name)}
            if guard.required and self.has_lost_the_past:
                result: Any = Failure("the store could not be read")
            else:
                result = await self.run(guard, turn, messages, input=vars(turn.input) | before)
            if isinstance(result, Failure):
                _note(turn, guard, "failed", began, result)
                if guard.required or self._jobs.channel == VOICE:
                    return turn.fail_as(_on_failure(guards[index:], result), failedPreprocessor=guard.name)
                continue
            verdict = parse_verdict(result)
            turn.add_metadata(verdict.metadata)
            if isinstance(verdict, Block):
                _note(turn, guard, "blocked", began)
                return turn.block(verdict.response, guard.name)
            _note(turn, guard, "passed" if verdict.modified_message is None else "replaced", began)
            messages = messages if verdict.modified_message is None else verdict.modified_message
            turn.exchange.checked[guard.name] = text_of(messages)
        turn.exchange.asked = list(messages)
        return None if messages else turn.block("", None)  # replaced with nothing, so there is nothing to ask

    async def postprocess(self, rewriters: Sequence[ProcessorInfo], turn: Turn | None, text: str) -> str:
        """The rewritten text. Raises Withheld."""
        for rewriter in rewriters if text else ():
            text = await self._rewrite(rewriter, turn, text, may_wait=False) or text
        return text

    async def postprocess_piece(self, rewriters: Sequence[ProcessorInfo], turn: Turn, text: str) -> str | None:
        """None if one of them must see more of the reply first."""
        for rewriter in rewriters:
            if (result := await self._rewrite(rewriter, turn, text, may_wait=True)) is None:
                return None
            text = result or text
        return text

    async def _rewrite(self, rewriter: ProcessorInfo, turn: Turn | None, text: str, may_wait: bool) -> str | None:
        """Empty for no change."""
        began, asked = time.perf_counter(), turn.exchange.asked if turn else []
        try:
            result: str | Failure | None = await self.run(rewriter, turn, asked, response=text, may_wait=may_wait)
        except asyncio.CancelledError:
            _note(turn, rewriter, "interrupted", began)
            raise
        if isinstance(result, Failure):
            _note(turn, rewriter, "failed", began, result)
            if rewriter.required:
                raise Withheld(rewriter.name)
            return ""
        _note(turn, rewriter, "passed" if result in (None, "", text) else "replaced", began)
        return result

    async def run(self, info: ProcessorInfo, turn: Turn | None, messages: Sequence[ChatMessage], **more: Any) -> Any:
        job, seconds = (
            Job(info.kind, info.name, turn, info.snapshot),
            self._agent.deadline(self._jobs.channel, info.timeout),
        )
        return await self._jobs.run(job, seconds, messages=list(map(dump_message, messages)), **more)


def _on_failure(guards: Sequence[ProcessorInfo], failure: Failure) -> OnFailure | None:
    """That of the first guard, which failed. If it could not even start, the later ones in its code are down too."""
    down = [each for each in guards if each.snapshot == guards[0].snapshot] if isinstance(failure, NoWorker) else []
    return next((each.on_failure for each in (guards[0], *down) if each.on_failure), None)


def _note(turn: Turn | None, info: ProcessorInfo, verdict: str, began: float, failure: Failure | None = None) -> None:
    if turn:
        turn.add_step(info.kind, info.name, verdict, began, info.version, failure)
