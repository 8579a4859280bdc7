"""SIP messages on a connection: where each ends, and writing to a peer that may not read."""

import asyncio
import re
import socket
import ssl
from collections.abc import AsyncIterator

from .messages import MAX_BYTES, Refusal

MESSAGE_WITHIN_S = 10.0
IDLE_S = 5 * 3600.0  # a quiet connection may carry a long call
MAX_UNSENT_BYTES = 1 << 20
CONTENT_LENGTH = re.compile(rb"\r\n(?:content-length|l)[ \t]*:[ \t]*([0-9]{1,9})[ \t]*\r\n", re.IGNORECASE)


class Unframed(Refusal):
    """A message whose end cannot be found, and so neither can the next."""

    def __init__(self, code: int, head: bytes) -> None:
        super().__init__(code)
        self.head = head


async def accept(
    connection: socket.socket, tls: ssl.SSLContext | None
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """Raises OSError."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_BYTES)
    transport, protocol = await loop.connect_accepted_socket(
        lambda: asyncio.StreamReaderProtocol(reader),
        connection,
        ssl=tls,
        ssl_handshake_timeout=MESSAGE_WITHIN_S if tls else None,
    )
    return reader, asyncio.StreamWriter(transport, protocol, reader, loop)


async def messages_in(reader: asyncio.StreamReader, first_within: float = IDLE_S) -> AsyncIterator[bytes]:
    """Until the connection ends, or is too slow. Raises Unframed."""
    patience = first_within
    try:
        while True:
            head = await asyncio.wait_for(reader.readexactly(1), patience)
            if head in b"\r\n":  # a keep-alive
                continue
            async with asyncio.timeout(MESSAGE_WITHIN_S):
                head += await reader.readuntil(b"\r\n\r\n")
                if not (size := CONTENT_LENGTH.search(head)) or len(head) + int(size[1]) > MAX_BYTES:
                    raise Unframed(513 if size else 400, head)
                body = await reader.readexactly(int(size[1]))
            yield head + body
            patience = IDLE_S
    except (EOFError, OSError, asyncio.LimitOverrunError):
        return


def write(writer: asyncio.StreamWriter, data: bytes) -> None:
    if writer.is_closing():
        return
    if writer.transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
        writer.transport.abort()
    else:
        writer.write(data)
