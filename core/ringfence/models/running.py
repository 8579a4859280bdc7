"""One of an agent's models while the agent runs: starting it, keeping it loaded, checking it and closing it."""

import asyncio
import contextlib
import inspect
import logging
import time
from collections.abc import AsyncGenerator

from ..api.agent import TEXT_TIMEOUT_S, AgentConfig
from ..api.call import VOICE, Call
from ..api.model import Conversation, Model, Piece
from ..api.party import Party
from ..api.scope import Scope
from ..api.tools import ToolCall
from ..api.user import User
from ..common.errors import RingfenceError
from ..common.failure import Failure
from ..common.tasks import Tasks
from ..store import Store
from .signals import WAS_THOUGHT
from .streaming import Deadlines, ModelRequest, read_reply
from .thoughts import ThoughtFilter

log = logging.getLogger("ringfence")
MODEL, FALLBACK = "model", "fallback_model"
THINKING_S, REQUEST_S = 30.0, 60.0  # on a call
LOAD_S = 300.0
START_WAIT_S = 20.0  # a model that is slower than this goes on loading while the line opens
CHECK_WAIT_S = 60.0
CLOSE_S = 5.0
KEEP_LOADED_EVERY_S = 240.0  # Ollama unloads after five idle minutes, and ignores `keep_alive` on this API
RETRY_S = 30.0
HELD_REPLIES = 10  # not for ever, or one caller who got the model to say the tag would slow every call
MAX_ERROR_CHARS = 2000
TRIAL_WORDS = "Hello. Reply with one word."


def running_models(agent: AgentConfig) -> list["RunningModel"]:
    return [RunningModel(agent, option) for option in (MODEL, FALLBACK) if getattr(agent, option) is not None]


def name_of(model: Model) -> str:
    name = getattr(model, "model", None)
    return (name if isinstance(name, str) else str(getattr(model, "__name__", "model")))[:80]


class RunningModel:
    def __init__(self, agent: AgentConfig, option: str) -> None:
        self.option, self._agent = option, agent
        self._started, self._starting = False, asyncio.Lock()
        self._upkeep_due = 0.0
        self._replies_to_hold = 0
        self._upkeep, self._loading = Tasks(), Tasks()

    @property
    def model(self) -> Model:
        model: Model = getattr(self._agent, self.option)
        return model

    @property
    def _stays_loaded(self) -> bool:
        return getattr(self.model, "keep_loaded", False) is True

    async def reply(
        self, agent: AgentConfig, conversation: Conversation, scope: Scope, deadlines: Deadlines | None = None
    ) -> AsyncGenerator[Piece, None]:
        """Raises Failure. `agent` is the conversation's, in which a test may have replaced the model."""
        thoughts = ThoughtFilter(holds=self._replies_to_hold > 0)
        schemas = [tool.schema for tool in agent.tools_by_name.values()]
        request = ModelRequest(getattr(agent, self.option), conversation, schemas, scope)
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(request.abandon)
            try:
                async for piece in read_reply(request, thoughts, deadlines or _deadlines(agent, scope.channel)):
                    yield piece
            except Failure:
                if self._stays_loaded and not (request.has_answered or self._loading):
                    self._loading.start(_outlast_load(request)).add_done_callback(lambda _: request.abandon())
                    cleanup.pop_all()
                raise
            finally:
                if thoughts.began_in_thought:
                    self._replies_to_hold = HELD_REPLIES
        self._replies_to_hold -= self._replies_to_hold > 0 and not thoughts.began_in_thought
        self._put_off_upkeep(KEEP_LOADED_EVERY_S)

    def expect_request(self) -> None:
        """Somebody is on the line. A trial turn would queue ahead of theirs, and push their prompt out of the cache."""
        self._put_off_upkeep(RETRY_S)

    def _put_off_upkeep(self, seconds: float) -> None:
        self._upkeep_due = max(self._upkeep_due, time.monotonic() + seconds)

    async def start(self) -> None:
        """Raises RingfenceError."""
        async with self._starting:
            if not self._started:
                await self._call_method("start", LOAD_S)
                self._started = True

    async def load(self) -> None:
        """Have a model that is to be kept loaded answer once, and again whenever it has been idle."""
        if self._stays_loaded and not self._upkeep:
            tried = asyncio.Event()
            self._upkeep.start(self._keep_loaded(tried))
            try:
                await asyncio.wait_for(tried.wait(), START_WAIT_S)
            except TimeoutError:
                log.warning("the %s has not answered in %g s, and may still be loading", self.option, START_WAIT_S)

    async def _keep_loaded(self, tried: asyncio.Event) -> None:
        problem = ""
        while True:
            if time.monotonic() >= self._upkeep_due:
                try:
                    await self._try_first_turn(Deadlines(LOAD_S, LOAD_S, LOAD_S))
                    problem = ""
                except RingfenceError as error:
                    if str(error) != problem:
                        log.warning("the %s is not ready: %s", self.option, problem := str(error))
                    self._put_off_upkeep(RETRY_S)
            tried.set()
            await asyncio.sleep(self._upkeep_due - time.monotonic())

    async def check(self) -> None:
        """Raises RingfenceError, with the model's own error, unless a first turn would be answered."""
        try:
            await self._try_first_turn()
        except RingfenceError:
            if not self._loading or (await asyncio.wait(list(self._loading), timeout=CHECK_WAIT_S))[1]:
                raise
            await self._try_first_turn()

    async def _try_first_turn(self, deadlines: Deadlines | None = None) -> None:
        """With no caller, so an error's message can be shown. No tool runs, and the store is a throwaway."""
        agent, party, answered = self._agent, Party(), False
        said = {"system": agent.persona, "assistant": agent.greeting, "user": TRIAL_WORDS}
        conversation = [{"role": role, "content": text} for role, text in said.items() if text]
        call = Call(party.call_id, None, None, {}, lambda _: None, language=agent.language or "en")
        with contextlib.closing(Store(None, agent.name)) as store:
            scope = Scope(store.ask, VOICE, User(party.identity, None, []), call)
            try:
                async for piece in self.reply(agent, conversation, scope, deadlines):
                    answered = piece is not WAS_THOUGHT and (answered or isinstance(piece, ToolCall) or bool(piece))
            except Failure as failure:
                raise RingfenceError(_in_its_own_words(failure.__cause__) or str(failure)) from failure.__cause__
        if not answered:
            raise RingfenceError("its reply was empty")

    async def close(self) -> None:
        await self._upkeep.cancel()
        await self._loading.cancel()
        if self._started:
            self._started = False
            try:
                await self._call_method("aclose" if hasattr(self.model, "aclose") else "close", CLOSE_S)
            except RingfenceError as error:
                log.error("the %s did not close: %s", self.option, Failure.of(error.__cause__ or error).describe())

    async def _call_method(self, name: str, seconds: float) -> None:
        if not callable(method := getattr(self.model, name, None)):
            return
        try:
            async with asyncio.timeout(seconds):
                if inspect.isawaitable(result := method()):
                    await result
        except RingfenceError:
            raise
        except Exception as error:
            raise RingfenceError(f"The {self.option}'s {name}() failed: {_in_its_own_words(error)}") from error


def _deadlines(agent: AgentConfig, channel: str) -> Deadlines:
    thinking, total = (THINKING_S, REQUEST_S) if channel == VOICE else (TEXT_TIMEOUT_S, TEXT_TIMEOUT_S)
    return Deadlines(agent.model_timeout, max(agent.model_timeout, thinking), max(agent.model_timeout, total))


async def _outlast_load(request: ModelRequest) -> None:
    """Ollama stops loading a model when the client leaves, so a slow one would never load."""
    with contextlib.suppress(Failure, TimeoutError):
        await asyncio.wait_for(request.next_piece(), LOAD_S)


def _in_its_own_words(error: BaseException | None) -> str:
    if error is None:
        return ""
    # The OpenAI client's message leaves out an answer of another shape than OpenAI's, such as a proxy's.
    body = getattr(error, "body", None) or ""
    detail = "" if isinstance(body, dict) and body.get("message") else body
    return " ".join(f"{type(error).__name__}: {error} {detail}".split()).removesuffix(":")[:MAX_ERROR_CHARS]
