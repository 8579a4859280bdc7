"""Carrying out a model's tool calls: once each, and some only after the user has said yes."""

import asyncio
import time
from dataclasses import replace

from ..api.actions import Expect
from ..api.agent import AgentConfig
from ..api.model import Conversation
from ..api.tools import BaseTool, ToolCall
from ..common.failure import Failure
from ..common.tasks import Tasks
from .actions import Actions
from .confirmation import Confirmation
from .consent import echoes_of, yes_and_no
from .history import History
from .jobs import Job, JobRunner
from .joining import without_additions
from .model_requests import ModelReply
from .tool_messages import tool_use
from .tool_runs import Key, ToolRuns, keys_of
from .turn import Turn

ALREADY_RAN = "This has already run for this request, and was not run again. Tell the user its result."
TOOL_FAILED = "The tool failed. It may or may not have taken effect."
ASKING = (
    "Not run yet: the user is being asked to confirm, in words or with 1 for yes on a keypad. It has run only if "
    "another result follows their answer. If none does and they still want it, call it again, with any changes."
)
HELD_UP = "Not run, since an earlier call is waiting for the user to confirm. Call it again if it is still needed."


class ToolCalls:
    def __init__(
        self, agent: AgentConfig, history: History, jobs: JobRunner, actions: Actions, runs: ToolRuns, work: Tasks
    ) -> None:
        self.may_start = asyncio.Event()  # not while the caller is speaking
        self.may_start.set()
        self._tools, self._history, self._jobs, self._actions = agent.tools_by_name, history, jobs, actions
        self._runs, self._work = runs, work

    async def carry_out(self, turn: Turn, reply: ModelReply, round: int) -> Conversation:
        """The calls with their results. One that must be confirmed is left in `turn.asks`, and holds up the rest."""
        messages: Conversation = []
        for call, key in zip(reply.calls, keys_of(reply.calls, self._tools), strict=True):
            tool = self._tools.get(call.name)
            if turn.asks:
                messages += _record(turn, call, {"note": HELD_UP}, reply.by)
            elif tool and tool.confirm and not self._runs.earlier(key, turn.at, reply.by):
                messages += _record(turn, call, await self._ask(turn, tool, call, reply), reply.by)
            else:
                await self.may_start.wait()
                if turn.failed:
                    break
                messages += await self._start(turn, call, key, round, reply.by)
        return messages

    async def run_if_confirmed(self, turn: Turn) -> None:
        """For a turn that has passed the chain."""
        if not self._is_confirmed(turn):
            return
        await self._actions.control.until_committed(turn)  # "yes" may yet become "yes, no, wait"
        await self.may_start.wait()
        if (confirmed := turn.answers) and not turn.failed:
            await self._start(turn, confirmed.call, keys_of([confirmed.call], self._tools)[0], -1, confirmed.by)

    def _is_confirmed(self, turn: Turn) -> bool:
        asked, recent = turn.answers, self._history.recent
        # On text, another server may have taken a turn since, and a guard that fails may be skipped.
        if not (asked and recent and recent[-1].turn_id == asked.turn_id) or turn.report().skipped:
            return False
        if any(part.type != "text" for part in turn.messages):
            return False
        passed = without_additions(turn.exchange.checked.values())
        return asked.is_given_by(turn.transcript, passed, turn.input, turn.language)

    async def _ask(self, turn: Turn, tool: BaseTool, call: ToolCall, reply: ModelReply) -> object:
        """What the model is told. The arguments are checked in the worker, since their types are the user's code."""
        began, job = time.perf_counter(), Job("confirmation", tool.name, turn)
        question = await self._jobs.run(job, tool.timeout, arguments=call.arguments, listed=tool.listed)
        failure = question if isinstance(question, Failure) else None
        turn.add_step(
            job.kind, tool.name, "failed" if failure or "error" in question else "passed", began, None, failure
        )
        if failure or "error" in question:
            return {"error": "Not run: the question to confirm it could not be made."} if failure else question
        echoes = echoes_of(str(tool.confirm).partition("{")[0], turn.language)
        # It will be sent back alone, and only the first call of a reply is signed.
        signed = replace(reply.calls[0], name=call.name, arguments=call.arguments, id=ToolCall(call.name).id)
        turn.asks = Confirmation(signed, reply.by, question, echoes, turn.id)
        self._actions.take(job, Expect(choices=yes_and_no(turn.language)))
        return {"note": ASKING}

    async def _start(self, turn: Turn, call: ToolCall, key: Key, round: int, by: str) -> Conversation:
        turn.commit()  # what a tool does cannot be taken back
        turn.hold()
        return await self._work.see_through(self._run(turn, call, key, round, by))

    async def _run(self, turn: Turn, call: ToolCall, key: Key, round: int, by: str) -> Conversation:
        try:
            began, failure = time.perf_counter(), None
            result: object
            if (tool := self._tools.get(call.name)) is None:
                result, verdict = {"error": f"There is no such tool. There are: {list(self._tools)}"}, "failed"
            elif run := self._runs.earlier(key, turn.at, by):
                result, verdict = {"note": ALREADY_RAN, "result": run.result}, "repeated"
            else:
                run, job = self._runs.begin(key, turn.at, round, by), Job("tool", tool.name, turn)
                result = await self._jobs.run(job, tool.timeout, arguments=call.arguments, listed=tool.listed)
                verdict = "passed"
                if isinstance(result, Failure):
                    failure, result, verdict = result, {"error": TOOL_FAILED}, "failed"
                run.result = result
            turn.add_step("tool", tool.name if tool else "unknown", verdict, began, failure=failure)
            return _record(turn, call, result, by)
        finally:
            turn.release()


def _record(turn: Turn, call: ToolCall, result: object, by: str) -> Conversation:
    turn.exchange.answer += tool_use(call, result, by)
    return tool_use(call, result, by)
