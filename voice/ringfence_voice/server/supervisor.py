"""`--workers`: holds the ports, gives each connection to the least busy server process, and replaces any that dies."""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import sys
import tempfile
import time
from collections import OrderedDict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from ringfence import RingfenceError
from ringfence.common.tasks import Tasks

from ..stt.vosk.host import start_host, stop_host
from ..transports.protocol import Flow, Transport
from .listeners import Listeners
from .load_table import LoadTable, Row
from .process_link import SHARED_FOLDER, Assignment, forward
from .settings import ServerSettings

log = logging.getLogger("ringfence")
PROGRAM = "import sys; from ringfence_voice.cli import main; sys.exit(main())"
REMEMBERED_FLOWS = 200_000
UNCOUNTED_S = 0.1  # for which a connection that was forwarded may be a call that is not yet in the load table
STALLED_S, HUNG_S = 2.0, 30.0
RESTART_AFTER_S = (0.2, 10.0)


@dataclass(eq=False)
class _ServerProcess:
    index: int
    process: asyncio.subprocess.Process | None = None
    link: socket.socket | None = None  # once it is ready
    forwarded_at: deque[float] = field(default_factory=lambda: deque([0.0], maxlen=64))


class Supervisor:
    def __init__(
        self,
        settings: ServerSettings,
        transports: list[Transport],
        listeners: Listeners,
        arguments: Sequence[str],
        variables: dict[str, str],
    ) -> None:
        self._settings, self._listeners, self._arguments, self._variables = settings, listeners, arguments, variables
        self._servers = [_ServerProcess(index) for index in range(settings.workers)]
        self._transports = {each.name: each for each in transports}
        self._flows: OrderedDict[tuple[str, Hashable], _ServerProcess] = OrderedDict()
        self._stopping = False
        self.exit_status = 0
        self._supervising = Tasks()
        # In memory where that is possible: a mapped file on a full disk kills the process that writes to it.
        self._folder = tempfile.TemporaryDirectory(
            prefix="ringfence-", dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        )
        self._load_table_file = tempfile.TemporaryFile(dir=self._folder.name)  # noqa: SIM115
        self._load_table = LoadTable(settings.workers, 0, self._load_table_file.fileno())
        self._vosk_requests, self._vosk_host_end = socket.socketpair()
        self._vosk_host = start_host(self._vosk_host_end)
        self._keeping_vosk_host = asyncio.create_task(self._keep_vosk_host())

    async def _keep_vosk_host(self) -> None:
        """One for all the server processes, which so share its model. It loads nothing unless they ask."""
        while True:
            await asyncio.sleep(RESTART_AFTER_S[0])
            if (status := self._vosk_host.poll()) is not None:
                log.error("the Vosk host ended with status %d, and is being replaced", status)
                with contextlib.suppress(OSError):
                    self._vosk_host = start_host(self._vosk_host_end)

    async def start(self) -> str:
        """Returns the banner. The first starts alone, so that a mistake is reported, or a model fetched, once."""
        first, *others = self._servers
        banners = [await self._launch(first)]
        banners += await asyncio.gather(*map(self._launch, others if banners[0] else ()))
        if not (all(banners) or self._stopping):
            raise RingfenceError("A server process could not start.")
        for server in self._servers:
            self._supervising.start(self._supervise(server))
        return banners[0]

    async def _launch(self, server: _ServerProcess) -> str:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            shared = [theirs.fileno(), self._load_table_file.fileno(), self._vosk_requests.fileno()]
            assignment = Assignment.describe(shared, len(self._servers), server.index, self._listeners)
            server.process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", PROGRAM, *self._arguments),
                pass_fds=shared + [each.fileno() for each in self._listeners.udp.values()],
                env=os.environ | self._variables | assignment | {SHARED_FOLDER: self._folder.name},
                start_new_session=True,  # Ctrl-C is ours to pass on
            )
        if self._stopping:
            server.process.kill()
        ours.setblocking(False)
        with contextlib.suppress(OSError):
            if banner := await asyncio.get_running_loop().sock_recv(ours, 1 << 16):
                server.link = ours
                return banner.decode()
        ours.close()
        return ""

    async def _supervise(self, server: _ServerProcess) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        pause = RESTART_AFTER_S[0]
        while process := server.process:
            while process.returncode is None:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), STALLED_S)
                beat = self._load_table.rows()[server.index].alive_at
                if process.returncode is None and not self._stopping and 0 < beat < time.monotonic() - HUNG_S:
                    process.kill()
            if server.link:
                server.link.close()
                if self._stopping and process.returncode:  # it may have lost turns
                    self.exit_status = 1
            server.link = None
            self._load_table.post(Row(), server.index)
            mark_process_dead(process.pid, self._folder.name)  # type: ignore[no-untyped-call]
            if not self._stopping:
                log.error(
                    "server process %d ended with status %d, and is being replaced", server.index, process.returncode
                )
                await asyncio.sleep(pause)
            if self._stopping:
                return
            pause = RESTART_AFTER_S[0] if await self._launch(server) else min(2 * pause, RESTART_AFTER_S[1])

    def _by_preference(self) -> list[_ServerProcess]:
        rows, now = self._load_table.rows(), time.monotonic()

        def busyness(server: _ServerProcess) -> tuple[bool, float, float]:
            row, uncounted = rows[server.index], sum(at > now - UNCOUNTED_S for at in server.forwarded_at)
            return row.alive_at < now - STALLED_S, row.calls + uncounted, server.forwarded_at[-1]

        return sorted((server for server in self._servers if server.link), key=busyness)

    def take_connection(self, name: str, connection: socket.socket) -> None:
        with connection:
            for server in self._by_preference():
                with contextlib.suppress(OSError):
                    assert server.link
                    forward(server.link, name, connection=connection)
                    server.forwarded_at.append(time.monotonic())
                    return

    def take_datagram(self, name: str, data: bytes, source: tuple[str, int]) -> None:
        server = self._server_for(name, self._transports[name].flow_of(data, source))
        if server and server.link:
            with contextlib.suppress(OSError):
                forward(server.link, [name, *source], data)

    def _server_for(self, name: str, flow: Flow | None) -> _ServerProcess | None:
        if flow and flow.process_index is not None and flow.process_index < len(self._servers):
            return self._servers[flow.process_index]
        if flow and (known := self._flows.get((name, flow.key))) and known.link:
            return known
        server = next(iter(self._by_preference()), None)
        if server and flow and flow.opens:
            self._flows[name, flow.key] = server
            server.forwarded_at.append(time.monotonic())
            if len(self._flows) > REMEMBERED_FLOWS:
                self._flows.popitem(last=False)
        return server

    def signal(self, number: signal.Signals) -> None:
        self._stopping = True
        for server in self._servers:
            if server.process and server.process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    server.process.send_signal(number)

    async def wait(self) -> None:
        await self._supervising.wait()

    async def aclose(self) -> None:
        self.signal(signal.SIGINT)
        await asyncio.gather(*(server.process.wait() for server in self._servers if server.process))
        self._keeping_vosk_host.cancel()
        stop_host(self._vosk_host, self._vosk_requests)
        self._vosk_host_end.close()
        self._load_table_file.close()
        self._folder.cleanup()
