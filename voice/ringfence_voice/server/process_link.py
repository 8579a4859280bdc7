"""The link between the supervisor and one server process, over which connections and datagrams are forwarded."""

import asyncio
import contextlib
import json
import os
import shutil
import socket
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ..stt.vosk.host import SharedHost
from ..transports.tickets import Tickets
from .listeners import MAX_DATAGRAM, Listeners, Receiver
from .load_table import LoadTable

VARIABLE = "_RINGFENCE_SERVER_PROCESS"
MAX_LABEL_BYTES = 1000
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


def forward(link: socket.socket, label: object, data: bytes = b"", connection: socket.socket | None = None) -> None:
    """Raises OSError if the server process has gone, or is too far behind."""
    socket.send_fds(link, [json.dumps(label).encode() + b"\n" + data], [connection.fileno()] if connection else [])


@dataclass
class Assignment:
    """What a server process is told when it starts."""

    link: socket.socket
    load_table: LoadTable
    listeners: Listeners
    vosk_host: SharedHost

    @staticmethod
    def describe(descriptors: list[int], processes: int, index: int, listeners: Listeners) -> dict[str, str]:
        """`descriptors` are those of the link, the load table and the Vosk host."""
        udp = {name: each.fileno() for name, each in listeners.udp.items()}
        return {VARIABLE: json.dumps([*descriptors, processes, index, listeners.ports, udp])}

    @classmethod
    def of_this_process(cls) -> Self | None:
        if not (described := os.environ.pop(VARIABLE, None)):
            return None
        link, load_table, vosk_host, processes, index, ports, udp = json.loads(described)
        sockets = {name: socket.socket(fileno=each) for name, each in udp.items()}
        for descriptor in (link, load_table, vosk_host, *udp.values()):
            os.set_inheritable(descriptor, False)
        Tickets.folder = Path(os.environ[SHARED_FOLDER])  # the supervisor's, which no other user can read or write
        return cls(
            socket.socket(fileno=link),
            LoadTable(processes, index, load_table),
            Listeners(ports, {}, sockets),
            SharedHost(socket.socket(fileno=vosk_host), processes),
        )

    @contextlib.contextmanager
    def dispatching(self, receiver: Receiver, on_orphaned: Callable[[], None]) -> Iterator[None]:
        loop, orphaned = asyncio.get_running_loop(), False

        def receive() -> None:
            nonlocal orphaned
            message, descriptors = b"", list[int]()
            with contextlib.suppress(ConnectionError):
                message, descriptors, *_ = socket.recv_fds(self.link, MAX_DATAGRAM + MAX_LABEL_BYTES, 1)
            if not message:
                loop.remove_reader(self.link.fileno())
                orphaned = True
                on_orphaned()
                return
            head, _, data = message.partition(b"\n")
            match json.loads(head), descriptors:
                case str(name), [descriptor]:
                    os.set_inheritable(descriptor, False)
                    (connection := socket.socket(fileno=descriptor)).setblocking(False)
                    receiver.take_connection(name, connection)
                case [name, host, port], _:
                    receiver.take_datagram(name, data, (host, port))

        loop.add_reader(self.link.fileno(), receive)
        try:
            yield
        finally:
            loop.remove_reader(self.link.fileno())
            if orphaned:
                shutil.rmtree(os.environ[SHARED_FOLDER], ignore_errors=True)  # the supervisor no longer can
