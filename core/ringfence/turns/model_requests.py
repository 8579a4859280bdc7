"""One request in a turn: to the model, or to the fallback model if that fails before the user has any of it."""

import asyncio
import logging
import re
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from ..api.agent import AgentConfig
from ..api.call import VOICE
from ..api.model import Conversation
from ..api.tools import ToolCall
from ..common.failure import Failure
from ..models.running import RunningModel, name_of
from ..models.signals import CUT_SHORT, WAS_THOUGHT
from .jobs import Job, JobRunner
from .reply_stream import ReplyStream
from .tool_messages import as_sent_to
from .turn import Turn

log = logging.getLogger("ringfence")
_WHOLE_SENTENCES = re.compile(r""".*(?:(?:[!?…।؟]|\.(?<!\d\.$))["'”’)*_]*(?=\s|$)|[\u3002\uff01\uff1f\n])""", re.DOTALL)


@dataclass
class ModelReply:
    by: str  # the agent's option that names the model
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)


class ModelRequests:
    """For one turn. A model that has failed is not asked again in it."""

    def __init__(
        self, agent: AgentConfig, models: Sequence[RunningModel], jobs: JobRunner, turn: Turn, stream: ReplyStream
    ) -> None:
        self._agent, self._models, self._jobs, self._turn, self._stream = agent, list(models), jobs, turn, stream
        self._actions_before = turn.actions_asked
        self._has_spoken = False

    async def ask(self, conversation: Conversation) -> ModelReply:
        """Raises Failure."""
        turn = self._turn
        while True:
            reply, actions = ModelReply(self._models[0].option), turn.actions_asked
            try:
                await self._ask(self._models[0], conversation, reply)
                return reply
            except Failure as failure:
                may_fall_back = len(self._models) > 1 and turn.actions_asked == actions
                if not may_fall_back or (reply.text.strip() and not self._stream.take_back(reply.text)):
                    raise
                call_id = self._jobs.party.call_id
                log.error("call %s: the model failed, so the fallback is asked: %s", call_id, failure.describe())
                del self._models[0]

    async def _ask(self, model: RunningModel, conversation: Conversation, reply: ModelReply) -> None:
        turn, name, began = self._turn, name_of(getattr(self._agent, model.option)), time.perf_counter()
        conversation = self._jobs.languages.instructed(as_sent_to(model.option, conversation), turn.language)
        try:
            with self._jobs.in_process(Job("model", name, turn)) as scope:
                async with aclosing(model.reply(self._agent, conversation, scope)) as pieces:
                    async for piece in pieces:
                        self._take(piece, reply)
                self._check_not_empty(reply)
        except Failure as failure:
            turn.add_step("model", name, "failed", began, failure=failure)
            raise
        except asyncio.CancelledError:
            turn.add_step("model", name, "interrupted", began)
            raise
        turn.add_step("model", name, "passed", began)

    def _take(self, piece: str | ToolCall, reply: ModelReply) -> None:
        if isinstance(piece, ToolCall):
            reply.calls.append(piece)
        elif piece is WAS_THOUGHT:
            if not self._stream.take_back(reply.text):
                self._stream.silence()
            reply.text = ""
        elif piece is not CUT_SHORT:
            reply.text += piece
            self._stream.add(piece)
        elif self._jobs.channel == VOICE:  # a reader sees that a sentence breaks off, and a listener is left waiting
            whole = found[0] if (found := _WHOLE_SENTENCES.match(reply.text)) else ""
            if whole and reply.text[len(whole) :].strip():
                self._stream.take_back(reply.text[len(whole) :])
                reply.text = whole
            elif not whole and not reply.calls:
                raise Failure("its reply was cut short in the first sentence")

    def _check_not_empty(self, reply: ModelReply) -> None:
        """Unless the model has said something earlier in the turn, or has asked the call to do something."""
        is_call = self._jobs.channel == VOICE
        self._has_spoken |= any(map(str.isalnum, reply.text)) if is_call else bool(reply.text.strip())
        if not (reply.calls or self._has_spoken or self._turn.actions_asked > self._actions_before):
            raise Failure("its reply was empty")
