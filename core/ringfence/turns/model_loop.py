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
from .jobs import JobRunner
from .turn import Turn

MAX_MODEL_ROUNDS = 8
ALREADY_RAN = (
    "This ran before the caller interrupted, and was not run again. Repeat it only if they asked for it twice."
)


class Answerer:
    def __init__(self, agent: AgentConfig, history: History, jobs: JobRunner, unfinished: Tasks) -> None:
        self.tools_may_start = asyncio.Event()
        self.tools_may_start.set()
        self._agent, self._history, self._jobs, self._unfinished = agent, history, jobs, unfinished
        self._unheard_results: dict[tuple[str, str], object] = {}
        self._interrupted_results: dict[tuple[str, str], object] = {}

    def reply_heard(self) -> None:
        """The caller has heard the tools' results, so asking for the same again is a new request."""
        self._unheard_results.clear()

    async def answer(self, turn: Turn, on_text: Callable[[str], None] | None) -> str:
        """The whole reply. Raises Failure."""
        agent, conversation, reply = self._agent, self._history.conversation(), ""
        schemas = [tool.schema for tool in agent.tools_by_name.values()]
        name = str(getattr(agent.model, "model", None) or getattr(agent.model, "__name__", "model"))[:80]
        total = max(agent.model_timeout, 60 if self._jobs.channel == VOICE else TEXT_TIMEOUT_S)
        self._jobs.acted = False
        self._interrupted_results, self._unheard_results = self._unheard_results, {}
        for _ in range(MAX_MODEL_ROUNDS):
            began, text, calls, verdict = time.perf_counter(), "", [], "failed"
            scope = self._jobs.scope_for_model()
            pieces = stream_reply(agent.model, list(conversation), schemas, scope, agent.model_timeout, total)
            try:
                async with aclosing(pieces):
                    async for piece in pieces:
                        if isinstance(piece, ToolCall):
                            calls.append(piece)
                            continue
                        text += piece
                        if on_text:
                            on_text(piece)
                if not (calls or text.strip() or reply.strip() or self._jobs.acted):
                    raise Failure("its reply was empty")
                verdict = "passed"
            except asyncio.CancelledError:
                verdict = "interrupted"
                raise
            finally:
                turn.add_step("model", name, verdict, began)
            if not calls:
                return (reply + text).strip()
            if text.strip():
                conversation.append({"role": "assistant", "content": text})
                reply += text + "\n"
                if on_text:
                    on_text("\n")
            for call in calls:
                await self.tools_may_start.wait()
                conversation += await self._unfinished.see_through(self._use_tool(turn, call))
        raise Failure(f"it was still calling tools after {MAX_MODEL_ROUNDS} requests")

    async def _use_tool(self, turn: Turn, call: ToolCall) -> Conversation:
        began, key = time.perf_counter(), (call.name, "".join(call.arguments.split()))
        result: object
        failure = None
        if (tool := self._agent.tools_by_name.get(call.name)) is None:
            result = {"error": f"There is no such tool. There are: {list(self._agent.tools_by_name)}"}
            verdict = "failed"
        elif key in self._interrupted_results:
            result, verdict = {"note": ALREADY_RAN, "result": self._interrupted_results.pop(key)}, "repeated"
        else:
            result = await self._jobs.run("tool", tool.name, tool.timeout, arguments=call.arguments)
            verdict = "passed"
            if isinstance(result, Failure):
                failure, verdict = result, "failed"
                result = {"error": "The tool failed. It may or may not have taken effect."}
            self._unheard_results[key] = result
        turn.add_step("tool", tool.name if tool else "unknown", verdict, began, failure=failure)
        entries = tool_use(call, result)
        self._history.add_tool_use(entries)
        return entries
