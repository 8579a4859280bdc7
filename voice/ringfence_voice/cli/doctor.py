"""`ringfence doctor`: tries each thing that `serve` needs, with the same settings."""

import argparse
import asyncio
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, aclosing
from typing import TextIO

from ringfence import OpenAIModel, RingfenceError
from ringfence.api.agent import AgentConfig
from ringfence.common.tasks import Tasks
from ringfence.models.running import RunningModel, name_of
from ringfence.runtime.runtime import Runtime
from ringfence.store.location import without_password

from ..call.settings import SpeechSettings
from ..common.http_client import HttpFailure, fetch_json
from ..server.listeners import HTTP, Listeners, listen
from ..server.settings import ServerSettings
from ..server.transports import load_transports
from ..transports.protocol import Transport
from ..transports.webrtc.reach import reach_of
from .live_store import existing_store_url, store_url
from .speech_checks import check_speech

ANSWER_WITHIN_S = 5.0
MISSING_DATA = (LookupError, AttributeError, TypeError)  # how a model fails on an empty `call.state` or store


class _Doubt(RingfenceError):
    """A check went wrong in a way that a real call may not."""


class _Report:
    def __init__(self, output: TextIO) -> None:
        self.problems = 0
        self._output = output

    @contextlib.contextmanager
    def check(self, subject: str) -> Iterator[list[str]]:
        """The check adds what it found to the list, or raises an error that names the cure."""
        found: list[str] = []
        try:
            yield found
        except _Doubt as doubt:
            self.say("warn", subject, str(doubt))
        except Exception as error:
            self.problems += 1
            problem = str(error) if isinstance(error, RingfenceError) else f"{type(error).__name__}: {error}"
            self.say("FAIL", subject, problem)
        else:
            self.say("ok", subject, "; ".join(found))

    def say(self, verdict: str, subject: str, text: str) -> None:
        print(f"{verdict:<4} {subject}: {text}", file=self._output, flush=True)


async def run(args: argparse.Namespace) -> int:
    settings, speech = ServerSettings.read(vars(args)), SpeechSettings.read(vars(args))
    report = _Report(args.output)
    await _check_agent(report, args)
    check_speech(report.check, speech, args.agent)
    transports: list[Transport] = []
    with report.check("transports") as found:
        transports = load_transports(settings)
        found.append(", ".join(each.title for each in transports))
    async with AsyncExitStack() as held:
        listeners = None
        with report.check("ports") as found:
            if settings.port and await _health(settings.local_url(settings.port)) == "ok":
                found.append(f"a Ringfence server is already answering on port {settings.port}")
            else:
                listeners = held.enter_context(listen(settings, transports))
                found += (f"{name} {port} is free" for name, port in listeners.ports.items())
        with report.check("public URL") as found:
            found.append(await _check_public_url(settings, transports, listeners))
    with report.check("API key") as found:
        if not (settings.api_key or settings.is_local or any(not each.needs_api_key for each in transports)):
            raise RingfenceError("Off loopback, WebRTC and text need one. Set RINGFENCE_API_KEY.")
        found.append("set" if settings.api_key else "none, so WebRTC and text are for this machine at most")
    _check_webrtc(report, settings)
    return int(report.problems > 0)


def _check_webrtc(report: _Report, settings: ServerSettings) -> None:
    """Only a warning: a server may be meant for one network, or for phone lines alone."""
    with contextlib.suppress(OSError):  # a --host that does not resolve has failed the check of ports
        reach = reach_of(settings)
        report.say("warn" if reach.warning and not settings.is_local else "ok", "WebRTC", str(reach))


async def _check_agent(report: _Report, args: argparse.Namespace) -> None:
    async with AsyncExitStack() as held:
        runtime = None
        with report.check("agent") as found:
            loaded = await held.enter_async_context(aclosing(Runtime.load(args.agent, store_url(args))))
            await loaded.fork_server.ready()
            runtime = loaded
            found += filter(None, [f"{runtime.agent.name!r} loads", runtime.fork_server.warning])
        if runtime is None:
            return
        with report.check("store") as found:
            is_new = existing_store_url(args) is None
            try:
                await runtime.store.run(lambda tables: tables.expire(None))
            except RingfenceError as error:
                raise RingfenceError(f"{error}\n     Start the database, or point --store at another.") from None
            found.append(f"{without_password(store_url(args))} {'was created' if is_new else 'can be written'}")
            await runtime.rollout.refresh()
        with report.check("processors") as found:
            for processor in runtime.rollout.chain.active:
                if problem := await runtime.rollout.fork_server_for(processor.snapshot).loading():
                    raise RingfenceError(f"{processor} will not load. Deploy another version, or mend this:\n{problem}")
            found.append(", ".join(map(str, runtime.rollout.chain.active)) or "none")
        if runtime.agent.mcp_servers:
            with report.check("MCP tools") as found:
                await runtime.ready()
                found.append(", ".join(name for name, tool in runtime.agent.tools_by_name.items() if tool.listed))
        for model in runtime.models:
            with report.check(model.option.replace("_", " ")) as found:
                await _check_model(model, runtime.agent)
                found.append(f"{name_of(model.model)} answers a first turn")


async def _check_model(model: RunningModel, agent: AgentConfig) -> None:
    await model.start()
    try:
        await model.check()
    except RingfenceError as error:
        if not isinstance(model.model, OpenAIModel):
            if isinstance(error.__cause__, MISSING_DATA) and (agent.on_call_start or agent.pre_processors):
                why = "No hook or preprocessor ran first. If they give the model what it lacked, all is well."
                raise _Doubt(f"{error}\n     {why}") from None
            raise
        address = model.model.connect().base_url.copy_with(userinfo=b"")
        cure = "Check that it is running, and OpenAIModel's name, base_url and api_key."
        raise RingfenceError(f"{address} gave no reply: {error}\n     {cure}") from None


async def _check_public_url(settings: ServerSettings, transports: list[Transport], listeners: Listeners | None) -> str:
    url, carriers = settings.public_url.rstrip("/"), [each.title for each in transports if each.needs_public_url]
    if carriers and not url.startswith("https://"):
        raise RingfenceError(
            f"{carriers[0]} needs one with HTTPS. Put a proxy or tunnel in front, and set --public-url."
        )
    if not url:
        return "none, and none is needed"
    async with _standing_in(listeners) as expected:
        status = await _health(url)
    if status != expected:
        cure = f"Check its DNS and certificate, and that the proxy leads to port {settings.port}."
        raise RingfenceError(
            f"{url}/healthz did not lead here: {'another server answered' if status == 'ok' else status}. {cure}"
        )
    return f"{url} leads here"


@contextlib.asynccontextmanager
async def _standing_in(listeners: Listeners | None) -> AsyncIterator[str]:
    """Answers for a server that is not running, with a status that nothing else would give."""
    if listeners is None:
        yield "ok"
        return
    status, loop, answering = secrets.token_hex(8), asyncio.get_running_loop(), Tasks()

    async def answer(listener: socket.socket) -> None:
        while True:
            with (await loop.sock_accept(listener))[0] as connection, contextlib.suppress(OSError):
                await loop.sock_recv(connection, 1 << 16)
                await loop.sock_sendall(connection, f'HTTP/1.0 200 OK\r\n\r\n{{"status": "{status}"}}'.encode())

    answering.start(answer(listeners.tcp[HTTP]))
    try:
        yield status
    finally:
        await answering.cancel()


async def _health(url: str) -> str:
    try:
        return str((await fetch_json("GET", f"{url}/healthz", ANSWER_WITHIN_S)).get("status"))
    except HttpFailure as error:
        return str(error)
