"""One conversation with one end user: the only place where a turn runs, for every channel."""

import asyncio
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import uuid4

from .actions import Action
from .agent import TEXT_TIMEOUT_S, Agent
from .chain import FAILED, postprocess, preprocess
from .context import VOICE, Call, Input
from .errors import Failure
from .history import History, tool_use
from .messages import TextMessage, text_of
from .models import Conversation
from .models.streaming import stream_reply
from .tasks import Tasks
from .tools import ToolCall
from .turn import Turn
from .workers.crew import Crew

T = TypeVar("T")
log = logging.getLogger("ringfence")
MAX_MODEL_ROUNDS = 8
MAX_JOINED_CHARS = 4000
ALREADY_RAN = (
    "This ran before the caller interrupted, and was not run again. Repeat it only if they asked for it twice."
)


@dataclass(frozen=True)
class Party:
    """Who is on the other end, as far as the line can tell."""

    call_id: str = field(default_factory=lambda: uuid4().hex)
    caller: str | None = None
    called: str | None = None
    user_id: str | None = None

    @property
    def identity(self) -> str:
        return self.user_id or self.caller or f"anonymous-{self.call_id}"


class Session:
    """Cancel a turn at any time. Its guards and tools still finish, and the next turn waits for them."""

    def __init__(self, agent: Agent, crew: Crew, channel: str, party: Party, turn_times: deque[float]) -> None:
        self.history = History(agent.persona, agent.max_history_chars)
        # The flag says whether the model may know of the action, which it may not if a preprocessor asked.
        self.on_action: Callable[[Action, bool], None] = lambda action, checked: None
        self.tools_may_start = asyncio.Event()
        self.tools_may_start.set()
        self._agent = agent
        self._crew = crew
        self._channel = channel
        self._party = party
        self._turn_times = turn_times
        self.state: dict[str, Any] = {}
        self._unfinished = Tasks()
        self._previous: Turn | None = None
        self._previous_in_history = False
        self._unheard_results: dict[tuple[str, str], object] = {}
        self._interrupted_results: dict[tuple[str, str], object] = {}
        self._acted = False
        if agent.pre_processors or agent.post_processors or agent.tools_by_name:
            crew.warm()

    async def open(self) -> None:
        if self._agent.on_call_start:
            await self._see_through(self._run_hook("on_call_start"))

    async def close(self, reason: str = "ended") -> None:
        await self._unfinished.wait()
        if self._agent.on_call_end:
            await self._run_hook("on_call_end", reason)
        await self._crew.close()

    async def run(self, turn: Turn, on_text: Callable[[str], None] | None = None, *, continues: bool = False) -> Turn:
        """Guard the turn, ask the model and rewrite its reply.

        `on_text` gets the model's text as it arrives, but only if there is no postprocessor to wait for.
        `continues` joins the turn to the one before, whose answer the caller cut short.
        """
        self._turn_times.append(round(time.time(), 2))
        try:
            await self._see_through(self._guard(turn, list(self._unfinished), continues))
        except asyncio.CancelledError:
            turn.abandoned = True
            raise
        if turn.outcome != "pending":
            return turn
        self.history.add_user(turn.passed)
        self._previous_in_history = True
        try:
            reply = await self._ask_model(turn, None if self._agent.post_processors else on_text)
        except Failure as failure:
            private = [str(entry["content"]) for entry in self.history.conversation() if entry["role"] == "user"]
            log.error("call %s: the model failed: %s", self._party.call_id, failure.describe(private))
            turn.fail(self._agent.phrases.apology, failedModel=True)
        else:
            await postprocess(self._agent, self._channel, turn, reply, self._run_job)
        if turn.failed and not turn.ran_tool:
            self._withdraw_previous()  # the caller is asked to say it again
        if self._channel != VOICE and not turn.failed:
            self.history.add_heard(turn.reply)
            self.reply_heard()
        return turn

    def reply_heard(self) -> None:
        """The caller has heard the tools' results, so asking for the same again is a new request."""
        self._unheard_results.clear()

    async def run_private(self, turn: Turn, handler: str, digits: str) -> Turn:
        """Hand digits to the user's function, past the chain, the model and the history."""
        await self._unfinished.wait()
        self._previous, began = None, time.perf_counter()
        seconds = self._agent.deadline(self._channel)
        reply = await self._see_through(self._run_job("private entry", handler, seconds, [digits], digits=digits))
        name = handler.partition(":")[2]
        turn.add_step("private entry", name, "failed" if reply is FAILED else "passed", began)
        if reply is FAILED:
            turn.fail(self._agent.phrases.apology, failedPrivateEntry=name)
        else:
            turn.outcome, turn.reply = "answered", reply
        return turn

    async def _guard(self, turn: Turn, earlier: list[asyncio.Task[Any]], continues: bool) -> None:
        if earlier:
            await asyncio.wait(earlier)
        previous = self._previous
        if continues and previous and not previous.ran_tool:
            self._join(previous, turn)
        self._previous, self._previous_in_history = turn, False
        if turn.outcome == "pending":
            await preprocess(self._agent, self._channel, turn, self._run_job)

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
        turn.joined, turn.messages = True, [TextMessage(f"{opening}{glue}{turn.transcript}".strip())]
        confidence = min(first.input.confidence, turn.input.confidence)
        turn.input = Input(turn.input.source, f"{first.input.words} {turn.input.words}", confidence)

    def _withdraw_previous(self) -> None:
        if self._previous_in_history:
            self.history.withdraw_last_turn()
            self._previous_in_history = False

    async def _ask_model(self, turn: Turn, on_text: Callable[[str], None] | None) -> str:
        agent, conversation, reply = self._agent, self.history.conversation(), ""
        schemas = [tool.schema for tool in agent.tools_by_name.values()]
        name = str(getattr(agent.model, "model", None) or getattr(agent.model, "__name__", "model"))[:80]
        total = max(agent.model_timeout, 60 if self._channel == VOICE else TEXT_TIMEOUT_S)
        self._acted = False
        self._interrupted_results, self._unheard_results = self._unheard_results, {}
        for _ in range(MAX_MODEL_ROUNDS):
            began, text, calls, verdict = time.perf_counter(), "", [], "failed"
            pieces = stream_reply(agent.model, list(conversation), schemas, self._call(), agent.model_timeout, total)
            try:
                async with aclosing(pieces):
                    async for piece in pieces:
                        if isinstance(piece, ToolCall):
                            calls.append(piece)
                            continue
                        text += piece
                        if on_text:
                            on_text(piece)
                if not (calls or text.strip() or reply.strip() or self._acted):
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
                conversation += await self._see_through(self._use_tool(turn, call))
        raise Failure(f"it was still calling tools after {MAX_MODEL_ROUNDS} requests")

    async def _use_tool(self, turn: Turn, call: ToolCall) -> Conversation:
        began, key = time.perf_counter(), (call.name, "".join(call.arguments.split()))
        result: object
        if (tool := self._agent.tools_by_name.get(call.name)) is None:
            result, verdict = (
                {"error": f"There is no such tool. There are: {list(self._agent.tools_by_name)}"},
                "failed",
            )
        elif key in self._interrupted_results:
            result, verdict = {"note": ALREADY_RAN, "result": self._interrupted_results.pop(key)}, "repeated"
        else:
            private = [text_of(turn.passed), call.arguments]
            result = await self._run_job("tool", tool.name, tool.timeout, private, arguments=call.arguments)
            verdict = "failed" if result is FAILED else "passed"
            if result is FAILED:
                result = {"error": "The tool failed. It may or may not have taken effect."}
            self._unheard_results[key] = result
        turn.add_step("tool", call.name, verdict, began)
        entries = tool_use(call, result)
        self.history.add_tool_use(entries)
        return entries

    async def _run_hook(self, name: str, *arguments: str) -> None:
        await self._run_job("hook", name, self._agent.deadline(self._channel), [], arguments=arguments)

    async def _see_through(self, work: Coroutine[Any, Any, T]) -> T:
        return await asyncio.shield(self._unfinished.start(work))

    async def _run_job(self, kind: str, name: str, seconds: float, private: Sequence[str], **arguments: Any) -> Any:
        party = self._party
        job = arguments | {
            "kind": kind,
            "name": name,
            "channel": self._channel,
            "user": {"id": party.identity, "phone": party.caller, "recent_turns": list(self._turn_times)},
            "call": {"id": party.call_id, "caller": party.caller, "called": party.called, "state": self.state},
        }
        checked = kind != "preprocessor"
        answer = await self._crew.run(job, seconds, lambda action: self._act(action, checked), private)
        if answer is None:
            return FAILED
        if "state" in answer:
            self.state.clear()
            self.state.update(answer["state"])
        return answer["result"]

    def _act(self, action: Action, checked: bool) -> None:
        self._acted = True
        self.on_action(action, checked)

    def _call(self) -> Call:
        """The handle for a model, which runs in this process and perhaps on another thread."""
        loop, home = asyncio.get_running_loop(), threading.get_ident()

        def request(action: Action) -> None:
            if threading.get_ident() == home:
                self._act(action, True)
            else:
                loop.call_soon_threadsafe(self._act, action, True)

        party = self._party
        return Call(party.call_id, party.caller, party.called, self.state, request)
