"""The link between the supervisor and one worker, over which connections and SIP datagrams are handed."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from .listeners import MAX_DATAGRAM, Door, Listeners
from .load_table import LoadTable

VARIABLE = "_RINGFENCE_WORKER"
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


def hand_over(link: socket.socket, label: object, data: bytes = b"", connection: socket.socket | None = None) -> None:
    """Raises OSError if the worker has gone, or is too far behind."""
    socket.send_fds(link, [json.dumps(label).encode() + b"\n" + data], [connection.fileno()] if connection else [])


@dataclass
class Assignment:
    """What a worker is told when it starts."""

    link: socket.socket
    load_table: LoadTable
    listeners: Listeners

    @staticmethod
    def describe(link: int, load_table: int, workers: int, index: int, listeners: Listeners) -> dict[str, str]:
        udp = listeners.sip_udp and listeners.sip_udp.fileno()
        return {VARIABLE: json.dumps([link, load_table, workers, index, listeners.ports, udp])}

    @classmethod
    def of_this_process(cls) -> Self | None:
        if not (described := os.environ.pop(VARIABLE, None)):
            return None
        link, load_table, workers, index, ports, udp = json.loads(described)
        sip_udp = None if udp is None else socket.socket(fileno=udp)
        for descriptor in filter(None, (link, load_table, udp)):
            os.set_inheritable(descriptor, False)
        return cls(socket.socket(fileno=link), LoadTable(workers, index, load_table), Listeners(ports, {}, sip_udp))

    @contextlib.contextmanager
    def feeding(self, door: Door, on_orphaned: Callable[[], None]) -> Iterator[None]:
        loop, orphaned = asyncio.get_running_loop(), False

        def receive() -> None:
            nonlocal orphaned
            message, descriptors = b"", list[int]()
            with contextlib.suppress(ConnectionError):
                message, descriptors, *_ = socket.recv_fds(self.link, MAX_DATAGRAM + 100, 1)
            if not message:
                loop.remove_reader(self.link.fileno())
                orphaned = True
                on_orphaned()
                return
            head, _, data = message.partition(b"\n")
            match json.loads(head), descriptors:
                case str(kind), [descriptor]:
                    os.set_inheritable(descriptor, False)
                    (connection := socket.socket(fileno=descriptor)).setblocking(False)
                    door.take_connection(kind, connection)
                case [host, port], _:
                    door.take_datagram(data, (host, port))

        loop.add_reader(self.link.fileno(), receive)
        try:
            yield
        finally:
            loop.remove_reader(self.link.fileno())
            if orphaned:
                shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)  # the supervisor no longer can
