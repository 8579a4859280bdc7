"""Opening an agent's store, and using it from the event loop."""

import asyncio
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from ..api.party import Party
from ..common.errors import StoreError
from .attempt import Attempt
from .write_queue import WriteQueue

if TYPE_CHECKING:
    from .tables import Tables

T = TypeVar("T")
THREADS, WRITER_THREADS = 32, 8
WRITING_OPERATIONS = ("change_user", "create", "change", "delete")
TURN_PATIENCE_S = 3.0  # for what a turn can do without
HISTORY_PATIENCE_S = 1.0  # for the latest turns to be written, before a history is read without them


class Store:
    """One agent's part of a database. With no URL it is a sandbox: empty, and thrown away when closed."""

    def __init__(self, url: str | None, agent: str) -> None:
        self.url = url
        self.unwritten = WriteQueue(lambda records: self.open().add(records))
        self.live_calls: set[str] = set()  # the keys of those in this process
        self._agent = agent
        self._tables: Tables | None = None
        self._opened = ExitStack()
        self._opening = threading.Lock()
        self._threads = ThreadPoolExecutor(THREADS, "store")
        # Apart, so that however many of them wait for a lock, reads go on.
        self._writer_threads = ThreadPoolExecutor(WRITER_THREADS, "store writer")

    def open(self) -> "Tables":
        with self._opening:
            if self._tables is None:
                from .database import Database
                from .tables import Tables

                url = self.url or self._opened.enter_context(tempfile.TemporaryDirectory()) + "/sandbox.db"
                database = Database(url)
                self._opened.callback(database.close)
                self._tables = Tables(database, self._agent)
            return self._tables

    async def run(self, work: Callable[["Tables"], T], patience: float | None = None) -> T:
        """Use the database from the event loop without holding it up. Raises StoreError.

        If this runs out of patience or is cancelled, a write that is still waiting never lands.
        """
        return await self._run_on(self._threads, work, patience)

    async def _run_on(self, threads: ThreadPoolExecutor, work: Callable[["Tables"], T], patience: float | None) -> T:
        attempt = Attempt()

        def run() -> T:
            tables = self.open()
            with attempt.running():
                return work(tables)

        running = asyncio.get_running_loop().run_in_executor(threads, run)
        try:
            await asyncio.wait([running], timeout=patience)
            if not running.done() and not attempt.abandon():
                await asyncio.wait([running], timeout=TURN_PATIENCE_S)  # for the outcome of its commit
            if not running.done():
                raise StoreError(f"The store did not answer in {patience} s.")
            return running.result()
        finally:
            attempt.abandon()
            running.cancel()

    def ask(self, operation: str, arguments: dict[str, Any]) -> Any:
        """Carry out a request from `User` or `Data`. This blocks."""
        if operation == "history":
            self.unwritten.flush(HISTORY_PATIENCE_S)
        return self.open().operations[operation](**arguments)

    async def serve(self, operation: str, arguments: dict[str, Any], patience: float | None = None) -> Any:
        threads = self._writer_threads if operation in WRITING_OPERATIONS else self._threads
        return await self._run_on(threads, lambda _: self.ask(operation, arguments), patience)

    async def write_now(self, party: Party) -> None:
        """For a user who may come straight back, perhaps to another server."""
        if party.user_id and self.unwritten:
            with suppress(StoreError):
                flush = self.unwritten.flush
                await self._run_on(self._writer_threads, lambda _: flush(TURN_PATIENCE_S), TURN_PATIENCE_S)

    def record(self, record: dict[str, Any]) -> None:
        """Have a finished turn, or news of a call, written shortly."""
        self.unwritten.add(record)

    def flush(self) -> bool:
        return self.unwritten.flush()

    def close(self) -> None:
        if self.url is None:
            self.unwritten.discard()
        self.unwritten.close()
        for threads in (self._threads, self._writer_threads):
            threads.shutdown(cancel_futures=True)
        self._opened.close()
