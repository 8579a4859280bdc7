"""A client of the Wyoming protocol. An event is a line of JSON, then more of its data, then a payload."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .services import Service

MAX_PART_BYTES = 16 << 20


class Event(NamedTuple):
    type: str
    data: dict[str, Any]
    payload: bytes = b""

    def encode(self) -> bytes:
        data = json.dumps(self.data).encode()
        header = {"type": self.type, "data_length": len(data), "payload_length": len(self.payload)}
        return json.dumps(header).encode() + b"\n" + data + self.payload


class WyomingService(Service):
    schemes = ("tcp",)

    async def exchange(self, request: Iterable[Event]) -> AsyncGenerator[Event, None]:
        """The server's events, until this is closed. Servers hang up after an answer, so no connection is kept."""
        port, writer = self.address.port or urlsplit(self.default_url).port, None
        try:
            reader, writer = await asyncio.open_connection(self.address.hostname, port)
            writer.write(b"".join(event.encode() for event in request))
            while (event := await _read(reader)).type != "error":
                yield event
        except (OSError, EOFError) as error:
            raise self.unreachable(error) from None
        except (ValueError, LookupError, TypeError, AttributeError, asyncio.LimitOverrunError):
            raise self.failure("its answer is not in the Wyoming protocol") from None
        finally:
            if writer:
                writer.transport.abort() if writer.transport.get_write_buffer_size() else writer.close()
        raise self.failure("it reported an error", event.data.get("text", ""))


async def _read(reader: asyncio.StreamReader) -> Event:
    header = json.loads(await reader.readuntil(b"\n"))
    sizes = [header.get(name) or 0 for name in ("data_length", "payload_length")]
    if max(sizes) > MAX_PART_BYTES:
        raise ValueError
    data, payload = [await reader.readexactly(size) for size in sizes]
    return Event(header["type"], (header.get("data") or {}) | json.loads(data or "{}"), payload)
