"""An MCP server whose tools the model may call. `workers/mcp_client.py` talks to it."""

import importlib.util
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from os import PathLike, fspath
from typing import Any

from ..common.errors import RingfenceError
from .arguments import checked
from .confirmation import check_question
from .processors import check_seconds
from .tools import TOOL_TIMEOUT_S, BaseTool


@checked
@dataclass(eq=False)
class MCPServer:
    """`address` is a URL, for streamable HTTP, or a command and its arguments, for stdio."""

    address: str | Sequence[str | PathLike[str]] = field(repr=False)
    _: KW_ONLY
    tools: Sequence[str] | None = None  # those that the model is given; by default, all
    confirm: Mapping[str, str] = field(default_factory=dict)  # questions by the tool's name, as for `Tool`
    timeout: float = TOOL_TIMEOUT_S
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # besides PATH, HOME and a few more
    cwd: str | PathLike[str] | None = None

    def __post_init__(self) -> None:
        if importlib.util.find_spec("mcp") is None:
            raise RingfenceError("MCPServer needs the official SDK: pip install 'ringfence[mcp]'")
        check_seconds("timeout", self.timeout)
        if not isinstance(self.address, str):
            self.command, self.url = [fspath(each) for each in self.address], ""
        else:
            self.command, self.url = [], self.address
        host = re.match(r"https?://(?:[^/]*@)?([^/?#]+)", self.url)
        if not (host or self.command):
            raise ValueError("MCPServer takes an http(s) URL, or a command as a list, such as ['python', 'server.py'].")
        if (self.env or self.cwd) if host else self.headers:
            raise ValueError("MCPServer takes `headers` only with a URL, and `env` and `cwd` only with a command.")
        self.name = host[1] if host else self.command[0]  # the rest may hold a secret


class MCPTool(BaseTool):
    def __init__(self, server: MCPServer, index: int, definition: dict[str, Any]) -> None:
        """`index` is the server's place among the agent's, and `definition` is from its list of tools."""
        own_name, parameters = definition["name"], {"properties": {}} | definition["inputSchema"]
        self.name = re.sub(r"[^A-Za-z0-9_-]", "_", own_name)[:64]  # model servers allow less than MCP does
        self.timeout, self.confirm = server.timeout, server.confirm.get(own_name)
        self.listed = {"server": index, "name": own_name, "parameters": parameters}
        self.describe(definition.get("description") or "", parameters)
        check_question(own_name, self.confirm, parameters["properties"])
