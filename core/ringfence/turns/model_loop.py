"""Asks the model about a turn that has passed the chain, and runs the tools that it calls."""

import asyncio
import time
from collections.abc import Callable
from contextlib import aclosing

from ..api.agent import TEXT_TIMEOUT_S, AgentConfig
from ..api.call import VOICE
from ..api.model import Conversation
from ..api.tools import ToolCall
from ..common.failure import Failure
from ..common.tasks import Tasks
from ..models.streaming import stream_reply
from .history import History, tool_use
from .jobs import Job, JobRunner
from .tool_runs import Key, ToolRuns, keys_of
from .turn import Turn

MAX_MODEL_ROUNDS = 8
ALREADY_RAN = "This has already run for this request, and was not run again. Tell the user its result."
TOOL_FAILED = "The tool failed. It may or may not have taken effect."
OnText = Callable[[str], None]


class ModelLoop:
    def __init__(self, agent: AgentConfig, history: History, jobs: JobRunner, runs: ToolRuns, work: Tasks) -> None:
        self.tools_may_start = asyncio.Event()
        self.tools_may_start.set()
        self._agent, self._history, self._jobs, self._runs, self._work = agent, history, jobs, runs, work

    async def answer(self, turn: Turn, on_text: OnText | None) -> str:
        """The whole reply. Raises Failure."""
        conversation, reply, actions_before = self._history.conversation(), "", turn.actions_asked
        for round in range(MAX_MODEL_ROUNDS):
            text, calls = await self._ask(turn, conversation, on_text, None if reply else actions_before)
            if not calls:
                return (reply + text).strip()
            if text.strip():
                conversation.append({"role": "assistant", "content": text})
                reply += text + "\n"
                if on_text:
                    on_text("\n")
            for call, key in zip(calls, keys_of(calls, self._agent.tools_by_name), strict=True):
                await self.tools_may_start.wait()
                if turn.failed:
                    return ""
                turn.commit()  # what a tool does cannot be taken back
                turn.hold()
                conversation += await self._work.see_through(self._use_tool(turn, call, key, round))
        raise Failure(f"it was still calling tools after {MAX_MODEL_ROUNDS} requests")

    async def _ask(
        self, turn: Turn, conversation: Conversation, on_text: OnText | None, actions_before: int | None
    ) -> tuple[str, list[ToolCall]]:
        """An empty reply is a failure if the turn has made no more than `actions_before` actions."""
        agent, began, text, calls = self._agent, time.perf_counter(), "", []
        schemas = [tool.schema for tool in agent.tools_by_name.values()]
        name = str(getattr(agent.model, "model", None) or getattr(agent.model, "__name__", "model"))[:80]
        conversation = self._jobs.languages.instructed(conversation, turn.language)
        total = max(agent.model_timeout, 60 if self._jobs.channel == VOICE else TEXT_TIMEOUT_S)
        try:
            with self._jobs.in_process(Job("model", name, turn)) as scope:
                pieces = stream_reply(agent.model, list(conversation), schemas, scope, agent.model_timeout, total)
                async with aclosing(pieces):
                    async for piece in pieces:
                        if isinstance(piece, ToolCall):
                            calls.append(piece)
                            continue
                        text += piece
                        if on_text:
                            on_text(piece)
                if not (calls or text.strip()) and turn.actions_asked == actions_before:
                    raise Failure("its reply was empty")
        except Failure as failure:
            turn.add_step("model", name, "failed", began, failure=failure)
            raise
        except asyncio.CancelledError:
            turn.add_step("model", name, "interrupted", began)
            raise
        turn.add_step("model", name, "passed", began)
        return text, calls

    async def _use_tool(self, turn: Turn, call: ToolCall, key: Key, round: int) -> Conversation:
        try:
            began, tools, failure = time.perf_counter(), self._agent.tools_by_name, None
            result: object
            if (tool := tools.get(call.name)) is None:
                result, verdict = {"error": f"There is no such tool. There are: {list(tools)}"}, "failed"
            elif run := self._runs.earlier(key, turn.at):
                result, verdict = {"note": ALREADY_RAN, "result": run.result}, "repeated"
            else:
                run = self._runs.begin(key, turn.at, round)
                result = await self._jobs.run(Job("tool", tool.name, turn), tool.timeout, arguments=call.arguments)
                verdict = "passed"
                if isinstance(result, Failure):
                    failure, result, verdict = result, {"error": TOOL_FAILED}, "failed"
                run.result = result
            turn.add_step("tool", tool.name if tool else "unknown", verdict, began, failure=failure)
            turn.exchange.answer += tool_use(call, result)
            return tool_use(call, result)
        finally:
            turn.release()
