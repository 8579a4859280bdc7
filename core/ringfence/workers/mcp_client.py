"""A worker's own connections to MCP servers, made on first use. It is imported only if the agent has one."""

import asyncio
import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
from jsonschema import Draft202012Validator, validators
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from referencing import Registry

from ..api.confirmation import fill_question
from ..api.mcp import MCPServer
from ..api.tools import defaults_in, invalid_arguments
from ..common.failure import shows_messages
from .wire import Message

MAX_PAGES = 100
MAX_ERROR_CHARS = 2000
# The SDK gives a server a session of its own, so killing the worker's group would miss it. This kills the server's
# group once either of them has gone.
WITH_WATCHDOG = '(while kill -0 $PPID && kill -0 $$; do sleep 1; done; kill -KILL 0) <&- >&- 2>&- & exec "$@"'
_tls = httpx2.create_ssl_context()  # here, in the fork server, since it is slow
_connections: dict[MCPServer, "_Connection"] = {}


async def list_tools(server: MCPServer) -> Message:
    """No caller has a part in this, so it can say what went wrong in the server's own words."""
    with tempfile.TemporaryFile("w+", errors="replace") as printed:
        try:
            async with _connect(server, printed) as client:
                tools, cursor = list[types.Tool](), None
                for _ in range(MAX_PAGES):
                    page = await client.list_tools(cursor=cursor)
                    tools += page.tools
                    if not (cursor := page.next_cursor):
                        break
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            printed.seek(0)
            return {"error": f"{type(cause).__name__}: {cause}\n{printed.read()[-MAX_ERROR_CHARS:]}".rstrip()}
    return {"tools": [tool.model_dump(mode="json", by_alias=True) for tool in tools]}


def question(server: MCPServer, tool: Message, arguments: str) -> object:
    if isinstance(checked := _checked(tool, arguments), list):
        return invalid_arguments(checked)
    unset = dict.fromkeys(tool["parameters"]["properties"]) | defaults_in(tool["parameters"])
    return fill_question(server.confirm[tool["name"]], unset | checked)


async def call_tool(server: MCPServer, tool: Message, arguments: str) -> object:
    """Never tried again, since a call whose answer was lost may have taken effect."""
    if isinstance(checked := _checked(tool, arguments), list):
        return invalid_arguments(checked)
    if server not in _connections or _connections[server].has_ended:
        _connections[server] = _Connection(server)
    try:
        result = await (await _connections[server].client).call_tool(tool["name"], checked)
    except BaseException as error:
        if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
            return invalid_arguments([error.message])
        _connections.pop(server).close()
        raise
    parts = [_as_text(each) for each in result.content]
    answer = "\n".join(parts) if parts else result.structured_content
    return {"error": answer} if result.is_error else answer


def _as_text(part: types.ContentBlock) -> str:
    text = getattr(getattr(part, "resource", part), "text", None)
    return text if isinstance(text, str) else f"[{getattr(part, 'uri', part.type)}]"


def _checked(tool: Message, arguments: str) -> Message | list[str]:
    """The arguments, or what is wrong with them."""
    try:
        values = json.loads(arguments or "{}")
    except ValueError:
        values = None
    if not isinstance(values, dict):
        return ["They must be a JSON object."]
    schema = tool["parameters"]
    # With a registry of its own, it fetches no URL that the schema refers to.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    return [f"{each.json_path}: {each.message}" for each in validator.iter_errors(values)] or values


class _Connection:
    """A task holds it open between jobs, since the SDK must leave its context in the task that entered it."""

    def __init__(self, server: MCPServer) -> None:
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._hold(server))

    async def _hold(self, server: MCPServer) -> None:
        try:
            # What a server prints about an error may quote the caller.
            with open(os.devnull, "w") as nowhere:
                async with _connect(server, sys.stderr if shows_messages() else nowhere) as client:
                    self.client.set_result(client)
                    await asyncio.Event().wait()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(error)

    @property
    def has_ended(self) -> bool:
        return self._task.done()

    def close(self) -> None:
        self._task.cancel()


@asynccontextmanager
async def _connect(server: MCPServer, errors: Any) -> AsyncIterator[Client]:
    async with AsyncExitStack() as stack:
        if server.url:
            http = await stack.enter_async_context(
                httpx2.AsyncClient(headers=dict(server.headers), timeout=None, verify=_tls)
            )
            transport = streamable_http_client(server.url, http_client=http, keep_open_on_network_error=True)
        else:
            arguments = ["-c", WITH_WATCHDOG, "sh", *server.command]
            cwd = server.cwd and os.fspath(server.cwd)
            transport = stdio_client(
                StdioServerParameters(command="/bin/sh", args=arguments, env=dict(server.env), cwd=cwd), errors
            )
        yield await stack.enter_async_context(Client(transport, validate_tool_results=False))
