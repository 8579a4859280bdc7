"""Giving an agent the tools of its MCP servers. A worker asks for them, so this process never loads the SDK."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from ..api.agent import AgentConfig
from ..api.mcp import MCPServer, MCPTool
from ..common.errors import RingfenceError
from ..common.failure import Failure

LIST_WITHIN_S = 60.0  # a command such as npx may first have to download the server


async def add_mcp_tools(agent: AgentConfig, list_tools: Callable[[int], Awaitable[Any]]) -> None:
    """Raises RingfenceError."""
    tools = {name: tool for name, tool in agent.tools_by_name.items() if not tool.listed}
    listings = await asyncio.gather(*map(list_tools, range(len(agent.mcp_servers))))
    for index, (server, listing) in enumerate(zip(agent.mcp_servers, listings, strict=True)):
        if isinstance(listing, Failure) or "error" in listing:
            problem = listing if isinstance(listing, Failure) else listing["error"]
            raise RingfenceError(f"The MCP server {server.name!r} did not list its tools: {problem}")
        for tool in _chosen(server, index, listing["tools"]):
            if tools.setdefault(tool.name, tool) is not tool:
                cure = "Leave one out with MCPServer(tools=[...])."
                raise RingfenceError(f"The MCP server {server.name!r} has a second tool named {tool.name!r}. {cure}")
    agent.tools_by_name.clear()
    agent.tools_by_name.update(tools)


def _chosen(server: MCPServer, index: int, definitions: list[dict[str, Any]]) -> list[MCPTool]:
    names = [each["name"] for each in definitions]
    # A misspelt name in `confirm` would otherwise let the tool run unasked.
    if missing := [name for name in (*(server.tools or ()), *server.confirm) if name not in names]:
        raise RingfenceError(f"The MCP server {server.name!r} has no tool {missing[0]!r}. It has: {', '.join(names)}.")
    try:
        return [
            MCPTool(server, index, each) for each in definitions if server.tools is None or each["name"] in server.tools
        ]
    except (TypeError, ValueError) as error:
        raise RingfenceError(str(error)) from None
