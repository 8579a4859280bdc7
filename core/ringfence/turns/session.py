"""One conversation with one end user: the only place where a turn runs, for every channel."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from typing import Any

from ..api.agent import AgentConfig
from ..api.call import VOICE, Input
from ..api.messages import TextMessage, text_of
from ..common.failure import Failure
from ..common.tasks import Tasks
from ..versions.processor_chain import POST, PRE, ProcessorChain, ProcessorInfo
from .history import History
from .jobs import JobRunner
from .model_loop import Answerer
from .processing import postprocess, preprocess
from .turn import Turn, turn_being_run

log = logging.getLogger("ringfence")
MAX_JOINED_CHARS = 4000
STREAM_WAIT_S = 10.0  # for postprocessors, once a text channel has been shown the model's own words


class Session:
    """Cancel a turn at any time. Its guards and tools still finish, and the next turn waits for them."""

    def __init__(
        self, agent: AgentConfig, jobs: JobRunner, chain: Callable[[], ProcessorChain], on_turn: Callable[[Turn], None]
    ) -> None:
        self.history = History(agent.persona, agent.max_history_chars)
        self.jobs = jobs
        self._agent, self._chain, self._on_turn = agent, chain, on_turn
        self._is_call = jobs.channel == VOICE
        self._unfinished = Tasks()
        self.answerer = Answerer(agent, self.history, jobs, self._unfinished)
        self._previous: Turn | None = None
        self._previous_in_history = False
        self._take_chain()

    def _take_chain(self) -> ProcessorChain:
        """A turn keeps the chain that it began with."""
        chain = self._chain()
        self.jobs.pool.prepare(chain.snapshots | ({None} if self._agent.tools_by_name else set()))
        return chain

    async def open(self) -> None:
        if self._agent.on_call_start and self._is_call:
            await self._unfinished.see_through(self._run_hook("on_call_start"))

    async def close(self, reason: str = "ended") -> None:
        try:
            await self._unfinished.wait()
            if self._agent.on_call_end and self._is_call:
                await self._run_hook("on_call_end", reason)
        finally:
            await self.jobs.pool.close()

    async def run(self, turn: Turn, on_text: Callable[[str], None] | None = None, *, continues: bool = False) -> Turn:
        """Guard the turn, ask the model and rewrite its reply.

        `on_text` gets the model's text as it arrives, unless a postprocessor must see it first.
        `continues` joins the turn to the one before, whose answer the caller cut short.
        """
        turn_being_run.set((self.jobs.party.call_id, turn.id))
        self.jobs.turn_times.append(turn.at)
        chain = self._take_chain()
        guarding = self._unfinished.start(self._guard(turn, chain, list(self._unfinished), continues))
        try:
            await asyncio.shield(guarding)
        except asyncio.CancelledError:
            turn.abandoned = True
            guarding.add_done_callback(lambda _: self._on_turn(turn))
            raise
        try:
            if turn.outcome == "pending":
                await self._answer(turn, chain.of_kind(POST), on_text)
        finally:
            self._on_turn(turn)
        return turn

    async def _answer(self, turn: Turn, rewriters: list[ProcessorInfo], on_text: Callable[[str], None] | None) -> None:
        self.history.add_user(turn.passed)
        self._previous_in_history = True
        # Text on a screen can be replaced, and speech cannot.
        on_text = None if any(self._is_call or each.required for each in rewriters) else on_text
        try:
            reply = await self.answerer.answer(turn, on_text)
        except Failure as failure:
            log.error("call %s: the model failed: %s", self.jobs.party.call_id, failure.describe())
            turn.fail(self._agent.phrases.apology, failedModel=True)
        else:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(STREAM_WAIT_S if on_text and rewriters else None):
                    await postprocess(self._agent, rewriters, turn, reply, self.jobs)
            if turn.outcome == "pending":
                turn.outcome, turn.reply = "answered", reply
        if turn.failed and not turn.ran_tool:
            self._withdraw_previous()  # the caller is asked to say it again
        if not (self._is_call or turn.failed):
            self.history.add_heard(turn.reply)
            self.answerer.reply_heard()

    async def run_private(self, turn: Turn, handler: str, digits: str) -> Turn:
        """Hand digits to the user's function, past the chain, the model and the history."""
        turn_being_run.set((self.jobs.party.call_id, turn.id))
        await self._unfinished.wait()
        self._previous, began, jobs = None, time.perf_counter(), self.jobs
        seconds, name = self._agent.deadline(jobs.channel), handler.partition(":")[2]
        job = jobs.run("private entry", handler, seconds, jobs.private_entry_snapshot, digits=digits)
        if isinstance(reply := await self._unfinished.see_through(job), Failure):
            turn.add_step("private entry", name, "failed", began, failure=reply)
            turn.fail(self._agent.phrases.apology, failedPrivateEntry=name)
        else:
            turn.add_step("private entry", name, "passed", began)
            turn.outcome, turn.reply = "answered", reply
        self._on_turn(turn)
        return turn

    async def _guard(
        self, turn: Turn, chain: ProcessorChain, earlier: list[asyncio.Task[Any]], continues: bool
    ) -> None:
        if earlier:
            await asyncio.wait(earlier)
        previous = self._previous
        if continues and previous and not previous.ran_tool:
            self._join(previous, turn)
        self._previous, self._previous_in_history = turn, False
        if turn.outcome == "pending":
            await preprocess(self._agent, chain.of_kind(PRE), turn, self.jobs)

    def _join(self, first: Turn, turn: Turn) -> None:
        if first.failed:
            # Failed text goes no further. If no apology was made for it, the whole sentence gets one now.
            if first.abandoned:
                turn.outcome, turn.reply, turn.metadata = first.outcome, first.reply, dict(first.metadata)
            return
        # What a guard replaced stays replaced: in the joined text it might no longer be recognized.
        opening = first.transcript if first.blocked_by else text_of(first.passed)
        if len(opening) > MAX_JOINED_CHARS:
            return
        self._withdraw_previous()
        glue = "" if opening[-1:].isdigit() and turn.transcript[:1].isdigit() else " "
        turn.replaces, turn.messages = first.id, [TextMessage(f"{opening}{glue}{turn.transcript}".strip())]
        confidence = min(first.input.confidence, turn.input.confidence)
        turn.input = Input(turn.input.source, f"{first.input.words} {turn.input.words}", confidence)

    def _withdraw_previous(self) -> None:
        if self._previous_in_history:
            self.history.withdraw_last_turn()
            self._previous_in_history = False

    async def _run_hook(self, name: str, *arguments: str) -> None:
        await self.jobs.run("hook", name, self._agent.deadline(self.jobs.channel), arguments=arguments)
