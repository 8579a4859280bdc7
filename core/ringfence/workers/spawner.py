"""The server's hold on the nursery, which it starts again if it dies."""

import asyncio
import os
import socket
import subprocess
import sys

from ..errors import RingfenceError
from . import wire
from .worker import Worker

IMPORT_TIMEOUT_S = 120.0
GRACE_S = 2.0


class Spawner:
    def __init__(self, reference: str, entry: str = "ringfence.workers.nursery") -> None:
        self._command = [sys.executable, "-u", "-P", "-c", f"import {entry} as nursery; nursery.main()"]
        self._reference = reference
        self._folder = os.getcwd()
        self._process: subprocess.Popen[bytes] | None = None
        self._control: socket.socket | None = None
        self._retiring: set[Worker] = set()
        self._ready: asyncio.Task[None] | None = None

    def launch(self) -> None:
        """Begin importing the agent. This needs no event loop, so the import can overlap the server's own."""
        self.close()
        self._control, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [*self._command, str(theirs.fileno()), self._reference],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,  # a handler's print() must not land in the command's own output
                cwd=self._folder,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Ctrl-C is for the server to act on
            )

    async def ready(self) -> None:
        if self._process is None or (self._ready and self._ready.done() and self._process.poll() is not None):
            self.launch()
        self._ready = self._ready or asyncio.create_task(self._await_import())
        await asyncio.shield(self._ready)

    async def _await_import(self) -> None:
        assert self._control and self._process
        process = self._process
        reader, writer = await asyncio.open_unix_connection(sock=self._control.dup())
        try:
            async with asyncio.timeout(IMPORT_TIMEOUT_S):
                error = (await wire.receive(reader)).get("error")
        except (EOFError, OSError):
            error = f"Importing {self._reference} in a worker process crashed, or took over {IMPORT_TIMEOUT_S:g} s."
        finally:
            writer.close()
        if error:
            process.kill()
            process.wait()
            raise RingfenceError(error)

    async def spawn(self) -> Worker:
        await self.ready()
        assert self._control
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self._control, [b"f"], [theirs.fileno()])
            link = ours.dup()
        return await Worker.connect(link)

    def retire(self, worker: Worker) -> None:
        """Kill a finished call's worker, after a moment for any background work that its handlers began."""
        self._retiring.add(worker)
        asyncio.get_running_loop().call_later(GRACE_S, self._kill, worker)

    def _kill(self, worker: Worker) -> None:
        self._retiring.discard(worker)
        worker.kill()

    def close(self) -> None:
        """Closing the socket tells the nursery to kill its workers and leave."""
        for worker in list(self._retiring):
            self._kill(worker)
        if self._ready:
            self._ready.cancel()
        if self._control and self._process:
            self._control.close()
            try:
                self._process.wait(0.5)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        self._process = self._control = self._ready = None
