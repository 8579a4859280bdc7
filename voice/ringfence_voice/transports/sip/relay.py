"""With --workers, a connection is held by one server process, and carries the calls of all of them.

The holder passes each message to its call's process over a Unix socket, which stands in for the connection there.
"""

import asyncio
import contextlib
import itertools
import json
from collections.abc import Awaitable, Callable
from pathlib import Path

from ringfence.common.tasks import Tasks

from .flows import call_id_in, process_named_in
from .messages import MAX_BYTES
from .peer import Peer
from .streams import Unframed, messages_in, write

REMEMBERED_CALLS = 1000  # for a CANCEL, which has no tag of ours


def _socket_of(folder: Path, process_index: int) -> Path:
    return folder / f"sip-{process_index}.socket"


async def take_relayed(
    folder: Path, process_index: int, carry: Callable[[asyncio.StreamReader, Peer], Awaitable[None]], tasks: Tasks
) -> None:
    """Until cancelled."""

    async def take(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            if introduction := await reader.readline():
                host, port, transport, name, own_port = json.loads(introduction)
                await carry(reader, Peer((host, port), transport, name, writer, own_port))

    def start(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.start(take(reader, writer))

    server = await asyncio.start_unix_server(start, _socket_of(folder, process_index), limit=MAX_BYTES)
    with contextlib.closing(server):
        await asyncio.Event().wait()


class Relay:
    """For one connection. Its new calls go to each process in turn, beginning with the holder."""

    def __init__(self, folder: Path, process_index: int, processes: int, peer: Peer, tasks: Tasks) -> None:
        self._folder, self._index, self._processes = folder, process_index, processes
        self._peer, self._tasks = peer, tasks
        self._turns = itertools.count(process_index)
        self._calls: dict[bytes | None, int] = {}
        self._links: dict[int, asyncio.StreamWriter] = {}

    async def passes_on(self, data: bytes) -> bool:
        """False if the message is for this process, or for one that has gone."""
        if (index := self._process_for(data)) == self._index or index >= self._processes:
            return False
        if index not in self._links or self._links[index].is_closing():
            try:
                reader, link = await asyncio.open_unix_connection(_socket_of(self._folder, index), limit=MAX_BYTES)
            except OSError:
                return False
            peer, self._links[index] = self._peer, link
            write(link, json.dumps([*peer.address, peer.transport, peer.name, peer.own_port]).encode() + b"\n")
            self._tasks.start(self._pass_back(reader, link))
        write(self._links[index], data)
        return True

    def _process_for(self, data: bytes) -> int:
        if (named := process_named_in(data)) is not None:
            return named
        if (call_id := call_id_in(data)) not in self._calls and data.startswith(b"INVITE"):
            self._calls[call_id] = next(self._turns) % self._processes
            if len(self._calls) > REMEMBERED_CALLS:
                del self._calls[next(iter(self._calls))]
        return self._calls.get(call_id, self._index)

    async def _pass_back(self, reader: asyncio.StreamReader, link: asyncio.StreamWriter) -> None:
        assert self._peer.connection
        with contextlib.closing(link), contextlib.suppress(Unframed):
            async for data in messages_in(reader):  # whole, since the processes' messages must not mix
                write(self._peer.connection, data)

    def close(self) -> None:
        for link in self._links.values():
            link.close()
