"""The server's hold on the fork server, which it starts again if it dies."""

import asyncio
import contextlib
import logging
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ..common.errors import RingfenceError
from ..common.tasks import Tasks
from . import wire
from .output_relay import OutputRelay
from .store_link import Serve, StoreServer
from .worker import Worker

log = logging.getLogger("ringfence")
DEFAULT_MAIN = "ringfence.workers.fork_server_main"
IMPORT_TIMEOUT_S = 120.0
GRACE_S = 2.0
MAX_RETIRING = 100


class Process(Protocol):
    def poll(self) -> int | None: ...

    def wait(self, timeout: float | None = None) -> object: ...

    def kill(self) -> None: ...


class ForkServer:
    def __init__(self, reference: str, entry: str = DEFAULT_MAIN, frozen: Sequence[Path] = ()) -> None:
        """`frozen` is the folders of an unpacked snapshot, which stand in for the project's own."""
        self._reference, self._entry, self._frozen = reference, entry, frozen
        self.processors: list[list[str]] = []  # the kind and name of each, once loaded
        self.warning = ""  # of what the import began that workers cannot use
        self._relays: list[OutputRelay] = []
        self._folder = os.getcwd()
        self._process: Process | None = None
        self._control: socket.socket | None = None
        self._workers = Tasks()  # one for each, which ends when it dies
        self._retiring = Tasks()
        self._loading: asyncio.Task[str] | None = None

    @property
    def idle(self) -> bool:
        return not self._workers and (self._loading is None or self._loading.done())

    def launch(self) -> None:
        """Begin importing the agent. This needs no event loop, so the import can overlap the server's own."""
        self.close()
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self._process = self._start(theirs)
            finally:
                for relay in self._relays:
                    relay.start()

    def _relay_to(self, destination: int) -> int:
        self._relays.append(relay := OutputRelay(destination))
        return relay.write_end

    def _start(self, control: socket.socket) -> Process:
        # A snapshot is not given the working copy's folder, so a module that it lacks is not taken from there.
        path = [*map(str, self._frozen), *filter(None, [os.environ.get("PYTHONPATH")])] if self._frozen else sys.path
        program = [sys.executable, "-u", "-P", "-c", f"import {self._entry} as entry; entry.main()"]
        printed = self._relay_to(2)
        return subprocess.Popen(
            [*program, str(control.fileno()), self._reference, *self._frozen[:1]],
            pass_fds=[control.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=printed,  # a handler's print() must not land in the command's own output
            stderr=printed,
            cwd=self._folder,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
            process_group=0,  # Ctrl-C is for the server to act on
        )

    def loading(self, retry: bool = True) -> asyncio.Task[str]:
        """Ends when the agent has been imported, or with the reason why it could not be."""
        dead = self._process and self._loading and self._loading.done() and self._process.poll() is not None
        if self._process is None or (dead and retry) or (self._loading and self._loading.cancelled()):
            self.launch()
        self._loading = self._loading or asyncio.create_task(self._await_import())
        return self._loading

    async def ready(self) -> None:
        loading = self.loading()
        if problem := loading.result() if loading.done() else await asyncio.shield(loading):
            raise RingfenceError(problem)

    async def _await_import(self) -> str:
        assert self._control and self._process
        process = self._process
        reader, writer = await asyncio.open_unix_connection(sock=self._control.dup())
        try:
            async with asyncio.timeout(IMPORT_TIMEOUT_S):
                report = await wire.receive(reader)
            error, self.processors = str(report.get("error", "")), report.get("processors", [])
            if unusable := report.get("unusable"):
                self.warning = (
                    f"processors, tools and hooks run in forks, and cannot use {', '.join(unusable)}, from before the "
                    "fork. If they need that, start it on first use and not at import"
                )
                log.warning("%s: %s", self._reference, self.warning)
        except (EOFError, OSError):
            error = f"Importing {self._reference} in a worker process crashed, or took over {IMPORT_TIMEOUT_S:g} s."
        finally:
            writer.close()
        if error:
            process.kill()
            process.wait()
        return error

    async def spawn(self, serve: Serve) -> Worker:
        await self.ready()
        assert self._control
        (ours, theirs), (our_store, their_store) = socket.socketpair(), socket.socketpair()
        store = StoreServer(serve)
        self._workers.start(store.run(our_store))
        with ours, theirs, their_store:
            socket.send_fds(self._control, [b"f"], [theirs.fileno(), their_store.fileno()])
            link = ours.dup()
        return await Worker.connect(link, store)

    def retire(self, worker: Worker) -> None:
        """Kill a finished call's worker, after a moment for any background work that its handlers began."""
        grace = GRACE_S if len(self._retiring) < MAX_RETIRING else 0
        self._retiring.start(asyncio.sleep(grace)).add_done_callback(lambda _: worker.kill())

    async def aclose(self) -> None:
        await self._retiring.cancel()
        await self._workers.cancel()
        self.close()

    def close(self) -> None:
        """Closing the socket tells the fork server to kill its workers and leave."""
        if self._loading and not self._loading.done():
            self._loading.cancel()
        if self._control and self._process:
            with self._control, contextlib.suppress(OSError):
                self._control.shutdown(socket.SHUT_RDWR)  # a fork of this process may hold a copy
            try:
                self._process.wait(0.5)
            except subprocess.TimeoutExpired:
                self._process.kill()
                self._process.wait()
        while self._relays:
            self._relays.pop().finish()
        self._process = self._control = self._loading = None
