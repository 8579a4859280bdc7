"""Asks the model about a turn that has passed the chain, and again after each round of tool calls."""

from collections.abc import Sequence

from ..api.agent import AgentConfig
from ..common.failure import Failure
from ..models.running import RunningModel
from .history import History
from .jobs import JobRunner
from .model_requests import ModelRequests
from .reply_stream import ReplyStream
from .tool_calls import ToolCalls
from .turn import Turn

MAX_MODEL_ROUNDS = 8


class ModelLoop:
    def __init__(
        self, agent: AgentConfig, models: Sequence[RunningModel], history: History, jobs: JobRunner, tools: ToolCalls
    ) -> None:
        self.tools_may_start = tools.may_start
        self._agent, self._models, self._history, self._jobs, self._tools = agent, models, history, jobs, tools

    async def answer(self, turn: Turn, stream: ReplyStream) -> str:
        """The whole reply. Raises Failure."""
        await self._tools.run_if_confirmed(turn)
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
            conversation += await self._tools.carry_out(turn, reply, round)
            if turn.failed:
                return ""
            if turn.asks:
                stream.add(turn.asks.question["text"])
                return (said + turn.asks.question["text"]).strip()
        raise Failure(f"it was still calling tools after {MAX_MODEL_ROUNDS} requests")
