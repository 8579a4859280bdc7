"""Asks the model about a turn that has passed the chain, and runs the tools that it calls."""

import asyncio
import time
from collections.abc import Sequence

from ..api.agent import AgentConfig
from ..api.model import Conversation
from ..api.tools import ToolCall
from ..common.failure import Failure
from ..common.tasks import Tasks
from ..models.running import RunningModel
from .history import History
from .jobs import Job, JobRunner
from .model_requests import ModelRequests
from .reply_stream import ReplyStream
from .tool_messages import tool_use
from .tool_runs import Key, ToolRuns, keys_of
from .turn import Turn

MAX_MODEL_ROUNDS = 8
ALREADY_RAN = "This has already run for this request, and was not run again. Tell the user its result."
TOOL_FAILED = "The tool failed. It may or may not have taken effect."


class ModelLoop:
    def __init__(
        self,
        agent: AgentConfig,
        models: Sequence[RunningModel],
        history: History,
        jobs: JobRunner,
        runs: ToolRuns,
        work: Tasks,
    ) -> None:
        self.tools_may_start = asyncio.Event()
        self.tools_may_start.set()
        self._agent, self._models, self._history = agent, models, history
        self._jobs, self._runs, self._work = jobs, runs, work

    async def answer(self, turn: Turn, stream: ReplyStream) -> str:
        """The whole reply. Raises Failure."""
        requests = ModelRequests(self._agent, self._models, self._jobs, turn, stream)
        conversation, said = self._history.conversation(), ""
        for round in range(MAX_MODEL_ROUNDS):
            reply = await requests.ask(conversation)
            if not reply.calls:
                return (said + reply.text).strip()
            if reply.text.strip():
                conversation.append({"role": "assistant", "content": reply.text})
                said += reply.text + "\n"
                stream.add("\n")
            for call, key in zip(reply.calls, keys_of(reply.calls, self._agent.tools_by_name), strict=True):
                await self.tools_may_start.wait()
                if turn.failed:
                    return ""
                turn.commit()  # what a tool does cannot be taken back
                turn.hold()
                conversation += await self._work.see_through(self._use_tool(turn, call, key, round, reply.by))
        raise Failure(f"it was still calling tools after {MAX_MODEL_ROUNDS} requests")

    async def _use_tool(self, turn: Turn, call: ToolCall, key: Key, round: int, by: str) -> Conversation:
        try:
            began, tools, failure = time.perf_counter(), self._agent.tools_by_name, None
            result: object
            if (tool := tools.get(call.name)) is None:
                result, verdict = {"error": f"There is no such tool. There are: {list(tools)}"}, "failed"
            elif run := self._runs.earlier(key, turn.at, by):
                result, verdict = {"note": ALREADY_RAN, "result": run.result}, "repeated"
            else:
                run = self._runs.begin(key, turn.at, round, by)
                result = await self._jobs.run(Job("tool", tool.name, turn), tool.timeout, arguments=call.arguments)
                verdict = "passed"
                if isinstance(result, Failure):
                    failure, result, verdict = result, {"error": TOOL_FAILED}, "failed"
                run.result = result
            turn.add_step("tool", tool.name if tool else "unknown", verdict, began, failure=failure)
            turn.exchange.answer += tool_use(call, result, by)
            return tool_use(call, result, by)
        finally:
            turn.release()
