"""One conversation with one end user: the only place where a turn runs, for every channel."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..api.actions import Effect, EnterPrivately, Say
from ..api.agent import AgentConfig
from ..api.call import PRIVATE_ENTRY, VOICE, Input
from ..api.messages import ChatMessage, TextMessage, text_of
from ..api.normal_form import AnswerReader
from ..common.failure import Failure
from ..common.tasks import Tasks
from ..models.running import RunningModel
from ..versions.processor_chain import POST, PRE, ProcessorChain, ProcessorInfo
from .actions import Actions
from .confirmation import Confirmation
from .handed_history import take_over
from .history import Exchange, History
from .jobs import Job, JobRunner
from .joining import can_be_continued, join_messages, join_words
from .model_loop import ModelLoop
from .piecewise import PiecewiseRewriter, works_piecewise
from .processing import Processing, Withheld
from .record import Record
from .reply_stream import HELD, OnText, ReplyStream
from .report import CAUSES, TurnReport, turn_being_run
from .tool_calls import ToolCalls
from .tool_runs import ToolRuns
from .turn import Turn

log = logging.getLogger("ringfence")
STREAM_WAIT_S = 10.0  # for postprocessors, once a text channel has been shown the model's own words


class Session:
    """`begin` a turn and await `answer`, which may be cancelled. Guards and tools finish, and the next turn waits."""

    def __init__(
        self,
        agent: AgentConfig,
        models: Sequence[RunningModel],
        jobs: JobRunner,
        runs: ToolRuns,
        live_chain: Callable[[], ProcessorChain],
        on_turn: Callable[[TurnReport], None],
    ) -> None:
        self.jobs, self.party, self.channel, self.state = jobs, jobs.party, jobs.channel, jobs.state
        self._agent, self._runs, self._live_chain, self._on_turn = agent, runs, live_chain, on_turn
        self.languages, self._work = jobs.languages, Tasks()
        self._turn: Turn | None = None
        self._chain = self._take_chain()
        self.record = Record(agent, jobs.store, self.party, self.channel, self.languages)
        self.history = History(agent.persona, agent.max_history_chars, self.record.said)
        self.processing = Processing(agent, jobs, self.history)
        self.has_waiting_input: Callable[[], bool] = lambda: False
        self.actions = Actions(
            self.languages, self.channel, self.history, self.processing, runs, self._work, lambda: self._chain
        )
        tools = ToolCalls(agent, self.history, jobs, self.actions, runs, self._work)
        self.model_loop = ModelLoop(agent, models, self.history, jobs, tools)
        jobs.on_action = self.actions.take

    def _take_chain(self) -> ProcessorChain:
        chain = self._live_chain()
        self.jobs.pool.prepare(chain.snapshots | ({None} if self._agent.tools_by_name else set()))
        return chain

    async def open(self, handed: History | None = None) -> None:
        """`handed` is the history of the agent that had the call."""
        self.record.begin()
        self._work.start(self._open(handed))
        await self._work.wait()

    async def _open(self, handed: History | None) -> None:
        await self._run_hook("on_call_start")  # which may set state that the guards need
        if handed:
            at, guards = time.time(), self._chain.of_kind(PRE)
            failure = await take_over(handed, self.history, self._agent, self.jobs, guards)
            self.record.hook_ran("history check", at, failure)
            if failure:
                log.error("call %s: no history was taken over, since %s", self.party.call_id, failure)
                apology = self.languages.phrases(self.languages.current).apology
                self.actions.control.say(Say(apology, interruptible=False), self.record.said)

    async def close(self, reason: str = "ended") -> None:
        ended_at = time.time()
        try:
            if self._turn:
                self._turn.commit()
            await self._work.wait()
            if self._turn:
                self._file(self._turn)
            await self._run_hook("on_call_end", reason, transcript=self.record.transcript)
            await self._work.wait()
        finally:
            self.record.end(reason, ended_at, self.history.recent)
            await self.jobs.pool.close()

    @property
    def lasting_exchanges(self) -> list[Exchange]:
        """The history as the next turn will find it."""
        leaving = self._turn.exchange if self._turn and self._turn.leaves_history else None
        return [each for each in self.history.exchanges if each is not leaving]

    def set_state(self, key: str, value: Any) -> None:
        self.state[key] = value
        if self._turn:
            self._turn.state[key] = value

    def void_confirmation(self) -> None:
        """The tool that has been asked about will not run, unless the model calls it and it is asked about again."""
        self._runs.asked = None
        if self._turn:
            self._turn.answers = None
            if self._turn.asks:
                self._turn.asks.is_void = True

    # Beginning a turn

    def begin(
        self,
        messages: Sequence[ChatMessage],
        input: Input,
        *,
        continues: bool = False,
        lost: Failure | None = None,
        reader: AnswerReader = lambda *_: None,
    ) -> Turn:
        """Start the guards. The turn is open until it is committed, or the next one begins.

        `continues` supersedes the turn before, and includes it. `lost` is why the caller's words could not be had.
        `reader` gives an expected answer its normal form.
        """
        previous, turn = self._turn, Turn(self, messages, input)
        self.jobs.turn_times.append(turn.at)
        if continues and previous and can_be_continued(previous):
            join_words(previous, turn, reader)
            previous.supersede()
        elif answer := reader(turn.transcript):
            turn.transcript, turn.messages = answer.text, [TextMessage(answer.text)]
            turn.input = replace(input, value=answer.value)
        self._start(turn, lambda chain: self._guard(turn, chain, previous, lost, reader))
        return turn

    def begin_private(self, entry: EnterPrivately, digits: str) -> Turn:
        """Hand digits to the user's function, past the chain and the model."""
        turn = Turn(self, [TextMessage(PRIVATE_ENTRY)], Input("keyed"))
        self._start(turn, lambda _: self._enter_privately(turn, entry, digits))
        return turn

    def _start(self, turn: Turn, work: Callable[[ProcessorChain], Awaitable[None]]) -> None:
        if previous := self._turn:
            previous.commit()
        turn.answers, self._runs.asked = previous.answers if previous and turn.joined else self._runs.asked, None
        self._turn, self._chain = turn, self._take_chain()  # a turn keeps the chain that it began with
        earlier, chain = list(self._work), self._chain

        async def run() -> None:
            try:
                with self._apologizing(turn):
                    if earlier:
                        await asyncio.wait(earlier)
                    if previous:
                        self._file(previous)
                    await work(chain)
            finally:
                turn.release()

        turn.hold()
        self._work.start(run())

    def _file(self, previous: Turn) -> None:
        """Settle the last turn's place in the history, now that its guards and tools have finished."""
        if previous.leaves_history:
            self.history.remove(previous.exchange)
        if previous.phase == "committed" and previous.exchange.checked:
            self.history.recent.append(previous.exchange)

    async def _guard(
        self, turn: Turn, chain: ProcessorChain, previous: Turn | None, lost: Failure | None, reader: AnswerReader
    ) -> None:
        if lost:
            turn.add_step("recognizer", "recognizer", "failed", turn.began, failure=lost)
        if previous and previous.owes_apology:
            # These words may be the rest of those that failed, and mean the opposite without them.
            causes = {key: previous.metadata[key] for key in CAUSES if key in previous.metadata}
            turn.fail_as(previous.on_failure, **causes)
        elif lost:
            turn.fail(turn.phrases.apology, failedRecognition=True)
        else:
            if previous and turn.joined:
                join_messages(previous, turn, reader)
            await self.processing.preprocess(chain.of_kind(PRE), turn)

    async def _enter_privately(self, turn: Turn, entry: EnterPrivately, digits: str) -> None:
        self._runs.private_entry_made()
        self.history.add(turn.exchange)
        began, job = time.perf_counter(), Job("private entry", entry.handler, turn, entry.snapshot)
        reply, name = await self.jobs.run(job, self._agent.deadline(VOICE), digits=digits), job.name.partition(":")[2]
        if isinstance(reply, Failure):
            turn.add_step(job.kind, name, "failed", began, failure=reply)
            turn.fail(turn.phrases.apology, failedPrivateEntry=name)
        else:
            turn.add_step(job.kind, name, "passed", began)
            turn.answer(reply)

    # Answering it

    async def answer(self, turn: Turn, on_text: OnText | ReplyStream | None = None) -> None:
        """Settle the outcome. `on_text` gets the model's text as it comes, unless a postprocessor must see it first."""
        stream = ReplyStream(on_text) if callable(on_text) else on_text
        with turn.held(), self._apologizing(turn):
            await self._work.wait()
            if turn.outcome == "pending":
                await self._ask_model(turn, stream)
        turn.delivered = True

    async def take(self, messages: Sequence[ChatMessage], on_text: OnText | ReplyStream | None = None) -> TurnReport:
        """A whole turn on a text channel, where nobody can go on or interrupt."""
        turn = self.begin(messages, Input("typed", text_of(messages)))
        with turn.held():
            turn.commit()
            await self.answer(turn, on_text)
            if turn.outcome == "answered":
                turn.exchange.add_heard(turn.reply)
                turn.heard_out = True
            return turn.report()

    async def _ask_model(self, turn: Turn, stream: ReplyStream | None) -> None:
        rewriters = self._chain.of_kind(POST)
        self.history.add(turn.exchange)
        try:
            if stream and works_piecewise(rewriters):
                rewriter = PiecewiseRewriter(self.processing, rewriters, turn, stream, self.actions.all_said)
                reply = await self._reply_in_pieces(turn, rewriter)
            else:
                reply = await self._reply_at_once(turn, rewriters, stream)
        except Failure as failure:
            log.error("call %s: the model failed: %s", self.party.call_id, failure.describe())
            turn.fail(turn.phrases.apology, failedModel=True)
        except Withheld as withheld:
            turn.fail(turn.phrases.apology, failedPostprocessor=withheld.name)
        else:
            turn.answer(reply)

    async def _reply_at_once(self, turn: Turn, rewriters: list[ProcessorInfo], stream: ReplyStream | None) -> str:
        # Text on a screen can be replaced, and speech cannot.
        stream = None if any(self.channel == VOICE or each.required for each in rewriters) else stream
        reply = await self.model_loop.answer(turn, stream or HELD)
        await self.actions.all_said()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STREAM_WAIT_S if stream and rewriters else None):
                reply = await self.processing.postprocess(rewriters, turn, reply)
        return reply

    async def _reply_in_pieces(self, turn: Turn, rewriter: PiecewiseRewriter) -> str:
        try:
            async with asyncio.TaskGroup() as both:  # so that a failure of either stops the other
                rewriting = both.create_task(rewriter.run())
                await self.model_loop.answer(turn, ReplyStream(rewriter.add, rewriter.take_back, rewriter.silence))
                rewriter.finish()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return rewriting.result()

    @contextlib.contextmanager
    def _apologizing(self, turn: Turn) -> Iterator[None]:
        """A fault of our own must not leave the caller in silence."""
        turn_being_run.set((self.party.call_id, turn.id))
        try:
            yield
        except Exception as error:
            failure = Failure.of(error)
            log.error("call %s: a turn broke down: %s", self.party.call_id, failure.describe())
            turn.add_step("turn", "turn", "failed", turn.began, failure=failure)
            turn.fail(turn.phrases.apology)

    # What a turn tells its owner

    def turn_committed(self, turn: Turn, effects: Sequence[Effect]) -> None:
        self.actions.control.committed(turn, effects)

    def turn_ended(self, turn: Turn) -> None:
        if turn.heard_out and turn.outcome == "answered" and turn.exchange.asked:
            if not turn.asks:
                if not self.has_waiting_input():  # that was sent before this reply was heard
                    self._runs.told(turn.at)
            elif turn is self._turn and turn.phase == "committed" and not turn.asks.is_void:
                self._await_answer(turn.asks, turn.reply)
        self.record.turn_ended(report := turn.report(), turn.input.source, turn.language, self.state)
        self._on_turn(report)

    def _await_answer(self, asked: Confirmation, reply: str) -> None:
        if asked.is_read_out_by(reply):
            self._runs.asked = asked
        else:
            call_id, tool = self.party.call_id, asked.call.name
            log.error("call %s: a postprocessor changed what tool %r asks, so it cannot be confirmed", call_id, tool)

    async def _run_hook(self, name: str, *arguments: str, **more: Any) -> None:
        if getattr(self._agent, name) and self.channel == VOICE:
            at, job = time.time(), Job("hook", name, None)
            failure = await self.jobs.run(job, self._agent.deadline(VOICE), arguments=arguments, **more)
            self.record.hook_ran(name, at, failure)
