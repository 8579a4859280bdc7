"""An MCP server on the official SDK: over stdio, or over streamable HTTP if it is given a port."""

import os
import sys
import time

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server, bookings = MCPServer("diary"), []


@server.tool(name="diary.book")
def book(day: str, seats: int = 2) -> str:
    """Books a table."""
    if day == "Sunday":
        print(f"cannot book {day}", file=sys.stderr)
        raise ToolError("We are closed then.")
    bookings.append(day)
    return f"Booked: {', '.join(bookings)}"


@server.tool()
def whoami(context: Context) -> str:
    return f"{os.getpid()} {os.environ.get('DIARY_KEY') or context.headers['x-key']}"


@server.tool()
async def stall() -> str:
    time.sleep(600)


@server.tool()
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
