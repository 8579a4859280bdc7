"""`--workers`: holds the ports, gives each new connection to the least busy worker, and replaces any that dies."""

import asyncio
import contextlib
import logging
import os
import re
import signal
import socket
import sys
import tempfile
import time
from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from ringfence import RingfenceError
from ringfence.common.tasks import Tasks

from .listeners import Listeners
from .load_table import LoadTable, Row
from .process_link import SHARED_FOLDER, Assignment, hand_over
from .settings import ServerSettings

log = logging.getLogger("ringfence")
PROGRAM = "import sys; from ringfence_voice.cli import main; sys.exit(main())"
CALL_ID = re.compile(rb"\n(?:call-id|i)[ \t]*:[ \t]*(ringfence-([0-9]{1,3})-)?(\S{1,200})", re.IGNORECASE)
REMEMBERED_CALLS = 200_000
UNCOUNTED_S = 0.1  # for which a connection that was handed over may be a call that is not yet on the load_table
STALLED_S, HUNG_S = 2.0, 30.0
RESTART_AFTER_S = (0.2, 10.0)


@dataclass(eq=False)
class _Worker:
    index: int
    process: asyncio.subprocess.Process | None = None
    link: socket.socket | None = None  # once it is ready
    handed_at: deque[float] = field(default_factory=lambda: deque([0.0], maxlen=64))


class Supervisor:
    def __init__(self, settings: ServerSettings, listeners: Listeners, arguments: Sequence[str]) -> None:
        self._settings, self._listeners, self._arguments = settings, listeners, arguments
        self._workers = [_Worker(index) for index in range(settings.workers)]
        self._sip_calls: OrderedDict[bytes, _Worker] = OrderedDict()
        self._stopping = False
        self._minding = Tasks()
        # In memory where that is possible: a mapped file on a full disk kills the process that writes to it.
        self._folder = tempfile.TemporaryDirectory(
            prefix="ringfence-", dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        )
        self._load_table_file = tempfile.TemporaryFile(dir=self._folder.name)  # noqa: SIM115
        self._load_table = LoadTable(settings.workers, 0, self._load_table_file.fileno())

    async def start(self) -> str:
        """Returns the banner. The first starts alone, so that a mistake is reported, or a model fetched, once."""
        first, *others = self._workers
        banners = [await self._launch(first)]
        banners += await asyncio.gather(*map(self._launch, others if banners[0] else ()))
        if not (all(banners) or self._stopping):
            raise RingfenceError("A worker could not start.")
        for worker in self._workers:
            self._minding.start(self._mind(worker))
        return banners[0]

    async def _launch(self, worker: _Worker) -> str:
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            shared = [theirs.fileno(), self._load_table_file.fileno()]
            assignment = Assignment.describe(shared[0], shared[1], len(self._workers), worker.index, self._listeners)
            worker.process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-c", PROGRAM, *self._arguments),
                pass_fds=shared + ([udp.fileno()] if (udp := self._listeners.sip_udp) else []),
                env=os.environ | assignment | {SHARED_FOLDER: self._folder.name},
                start_new_session=True,  # Ctrl-C is ours to pass on
            )
        if self._stopping:
            worker.process.kill()
        ours.setblocking(False)
        with contextlib.suppress(OSError):
            if banner := await asyncio.get_running_loop().sock_recv(ours, 1 << 16):
                worker.link = ours
                return banner.decode()
        ours.close()
        return ""

    async def _mind(self, worker: _Worker) -> None:
        from prometheus_client.multiprocess import mark_process_dead

        pause = RESTART_AFTER_S[0]
        while process := worker.process:
            while process.returncode is None:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(process.wait(), STALLED_S)
                beat = self._load_table.rows()[worker.index].alive_at
                if process.returncode is None and not self._stopping and 0 < beat < time.monotonic() - HUNG_S:
                    process.kill()
            if worker.link:
                worker.link.close()
            worker.link = None
            self._load_table.post(Row(), worker.index)
            mark_process_dead(process.pid, self._folder.name)  # type: ignore[no-untyped-call]
            if not self._stopping:
                log.error("worker %d ended with status %d, and is being replaced", worker.index, process.returncode)
                await asyncio.sleep(pause)
            if self._stopping:
                return
            pause = RESTART_AFTER_S[0] if await self._launch(worker) else min(2 * pause, RESTART_AFTER_S[1])

    def _by_preference(self) -> list[_Worker]:
        rows, now = self._load_table.rows(), time.monotonic()

        def busyness(worker: _Worker) -> tuple[bool, float, float]:
            row, uncounted = rows[worker.index], sum(at > now - UNCOUNTED_S for at in worker.handed_at)
            return row.alive_at < now - STALLED_S, row.calls + uncounted, worker.handed_at[-1]

        return sorted((worker for worker in self._workers if worker.link), key=busyness)

    def take_connection(self, kind: str, connection: socket.socket) -> None:
        with connection:
            for worker in self._by_preference():
                with contextlib.suppress(OSError):
                    assert worker.link
                    hand_over(worker.link, kind, connection=connection)
                    worker.handed_at.append(time.monotonic())
                    return

    def take_datagram(self, data: bytes, source: tuple[str, int]) -> None:
        """All the messages of one SIP call go to one worker."""
        found, calls = CALL_ID.search(data), self._sip_calls
        if found and found[2] and int(found[2]) < len(self._workers):
            worker: _Worker | None = self._workers[int(found[2])]
        elif not (found and (worker := calls.get(found[3])) and worker.link):
            worker = next(iter(self._by_preference()), None)
            if found and worker and data.startswith(b"INVITE"):
                calls[found[3]] = worker
                worker.handed_at.append(time.monotonic())
                if len(calls) > REMEMBERED_CALLS:
                    calls.popitem(last=False)
        if worker and worker.link:
            with contextlib.suppress(OSError):
                hand_over(worker.link, source, data)

    def signal(self, number: signal.Signals) -> None:
        self._stopping = True
        for worker in self._workers:
            if worker.process and worker.process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    worker.process.send_signal(number)

    async def wait(self) -> None:
        await self._minding.wait()

    async def aclose(self) -> None:
        self.signal(signal.SIGINT)
        await asyncio.gather(*(worker.process.wait() for worker in self._workers if worker.process))
        self._load_table_file.close()
        self._folder.cleanup()
